//! What each filter and conversion does to a column of values.

use super::elements;
use super::filter::Filter;
use super::frame;
use super::numbers::{self, TimeUnit, big_endian, unsigned};
use super::output::{Output, Problem, Run, expandable, put_hex};
use crate::data::column::{Column, Even};
use crate::format::geohash::{MAX_LATITUDE, MAX_LONGITUDE};
use crate::format::hyperloglog;
use hex_simd::AsOut;
use sha2::Digest;

const NO_LONGITUDE: Problem = Problem::Hinted("is not a longitude from -180 to 180", LONGITUDE_FIRST);
const NO_LATITUDE: Problem = Problem::Hinted("is not a latitude from -85.05112878 to 85.05112878", LONGITUDE_FIRST);
const LONGITUDE_FIRST: &str = "check that the longitude comes first; --max-errors leaves such records out";

/// An operation on one value: a filter, or the conversion of a number that a command needs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Filter(Filter),
    /// `uint|mod:N` and `crc32|mod:N`, the usual ways to pick a bucket, without the decimal in between.
    UintMod(u64),
    Crc32Mod(u64),
    /// `sha256|unhex`, which fingerprints are cut from, without the hex in between.
    Sha256Bytes,
    /// To a little-endian `f64`.
    Score,
    /// To a big-endian `u32`.
    Offset,
    /// To one byte.
    Bit,
    /// The decimal of `--shard-by`, to a little-endian `u64`.
    ShardValue,
    /// Checks the decimal, and leaves it as it is.
    Increment,
    /// To a packed [`Lifetime`](crate::data::lifetime::Lifetime).
    Lifetime {
        unit: TimeUnit,
        is_in_set: bool,
    },
    /// Each to a little-endian `f64`.
    Longitude,
    Latitude,
    /// To the start of a stream's message.
    StreamId,
    /// To what a HyperLogLog keeps of an element.
    Observe,
}

impl Step {
    /// Whether this one value would go through.
    pub fn check(&self, value: &[u8]) -> Result<(), Problem> {
        let mut bad = Vec::new();
        self.apply(Column::Even(Even::constant(value, 1)), None, &mut Output::default(), &mut bad);
        bad.pop().map_or(Ok(()), |(_, problem)| Err(problem))
    }

    /// The step for the start of `filters`, and the filters that are left.
    pub fn first_of(filters: &[Filter]) -> Option<(Self, &[Filter])> {
        match filters {
            [Filter::Uint, Filter::Mod(n), rest @ ..] => Some((Self::UintMod(*n), rest)),
            [Filter::Crc32, Filter::Mod(n), rest @ ..] => Some((Self::Crc32Mod(*n), rest)),
            [Filter::Sha256, Filter::Unhex, rest @ ..] => Some((Self::Sha256Bytes, rest)),
            [filter, rest @ ..] => Some((Self::Filter(filter.clone()), rest)),
            [] => None,
        }
    }

    /// Makes a column in the empty `out`. A row with a problem is listed in `bad`, and its value means
    /// nothing. `width` is the number of digits that `unhex` insists on.
    pub fn apply<'a>(
        &self,
        input: Column<'a>,
        width: Option<usize>,
        out: &'a mut Output,
        bad: &mut Vec<(usize, Problem)>,
    ) -> Column<'a> {
        let run = Run { input, out, bad };
        let filter = match *self {
            Self::Filter(ref filter) => filter,
            Self::UintMod(n) => return run.decimal(|value| big_endian(value).map(|number| number % n)),
            Self::Crc32Mod(n) => return run.decimal(|value| crc32(value).map(|sum| sum % n)),
            Self::Sha256Bytes => return run.map_to(|value| Ok(<[u8; 32]>::from(sha2::Sha256::digest(value)))),
            Self::Score => return run.map_to(|value| Ok(numbers::score(value)?.to_le_bytes())),
            Self::Offset => return run.map_to(|value| Ok(numbers::offset(value)?.to_be_bytes())),
            Self::Bit => return run.map_to(|value| Ok([numbers::bit(value)?])),
            Self::ShardValue => return run.map_to(|value| Ok(unsigned(value)?.to_le_bytes())),
            Self::Increment => return run.check(|value| numbers::increment(value).map(drop)),
            Self::Lifetime { unit, is_in_set } => {
                return run.map_to(|value| Ok(numbers::lifetime(value, unit, is_in_set)?.pack()));
            }
            Self::Longitude => {
                return run
                    .map_to(|value| Ok(numbers::degrees(value, MAX_LONGITUDE).ok_or(NO_LONGITUDE)?.to_le_bytes()));
            }
            Self::Latitude => {
                return run.map_to(|value| Ok(numbers::degrees(value, MAX_LATITUDE).ok_or(NO_LATITUDE)?.to_le_bytes()));
            }
            Self::StreamId => return run.map_to(numbers::stream_id),
            Self::Observe => return run.map_to(|value| Ok(hyperloglog::observe(value))),
        };
        match *filter {
            Filter::Elements | Filter::Optional | Filter::Default(_) | Filter::Split(_) | Filter::Json => {
                unreachable!("{filter} has an operation of its own")
            }
            Filter::Frame => run.map(|value, out| {
                frame::put(value, out);
                Ok(())
            }),
            Filter::F32 => run.map(elements::put_floats),
            Filter::Epoch => run.decimal(|value| numbers::unix_millis(value).map(|millis| millis.div_euclid(1000))),
            Filter::EpochMs => run.decimal(numbers::unix_millis),
            Filter::Integer => run.map(|value, out| Ok(numbers::whole_part(value).map(|whole| out.put(whole))?)),
            Filter::Trim => run.map(|value, out| {
                out.put(str::from_utf8(value).map_or(value.trim_ascii(), |text| text.trim().as_bytes()));
                Ok(())
            }),
            Filter::Int => run.decimal(numbers::signed_big_endian),
            Filter::Lower => run.recase(<[u8]>::make_ascii_lowercase),
            Filter::Upper => run.recase(<[u8]>::make_ascii_uppercase),
            Filter::First(n) => run.slice(n, |_| 0..n),
            Filter::Last(n) => run.slice(n, |len| len - n..len),
            Filter::Skip(n) => run.slice(n, |len| n..len),
            Filter::Drop(n) => run.slice(n, |len| 0..len - n),
            Filter::Width(n) => run.check(|value| if value.len() == n { Ok(()) } else { Err(Problem::Length(n)) }),
            Filter::Canonical => run.check(|value| match value {
                [b'0', _, ..] => Err("has a leading zero, which the layout would lose".into()),
                _ => Ok(unsigned(value).map(drop)?),
            }),
            Filter::Unhex => run.unhex(width),
            Filter::UnhexAny => run.unhex(None),
            Filter::Hex => run.map(|value, out| expandable(value).map(|value| put_hex(out, value))),
            Filter::Base64 => run.map(|value, out| {
                let encoded = out.extend(base64_simd::STANDARD.encoded_length(expandable(value)?.len()));
                let _ = base64_simd::STANDARD.encode(value, encoded.as_out());
                Ok(())
            }),
            Filter::Uuid => run.map_to(|value| numbers::uuid(value).ok_or("is not a UUID".into())),
            Filter::Md5 => run.digest::<md5::Md5>(),
            Filter::Sha1 => run.digest::<sha1::Sha1>(),
            Filter::Sha256 => run.digest::<sha2::Sha256>(),
            Filter::Crc32 => run.decimal(crc32),
            Filter::Div(n) => run.decimal(|value| unsigned(value).map(|number| number / n)),
            Filter::Mod(n) => run.decimal(|value| unsigned(value).map(|number| number % n)),
            Filter::Uint => run.decimal(big_endian),
            Filter::Pack(n) => run.map(|value, out| {
                let bytes = unsigned(value)?.to_be_bytes();
                let (high, low) = bytes.split_at(8 - n);
                out.put(low);
                if high.iter().all(|&byte| byte == 0) {
                    Ok(())
                } else {
                    Err("is too large for the bytes that pack has".into())
                }
            }),
        }
    }
}

fn crc32(value: &[u8]) -> Result<u64, Problem> {
    Ok(crc_fast::crc32_iso_hdlc(value).into())
}
