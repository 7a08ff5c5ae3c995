//! Reading the numbers and times that filters and commands take. An error completes "column 2 ...".

use super::output::Problem;
use crate::base::units::{Duration, Moment};
use crate::data::lifetime::Lifetime;
use crate::format::integer::canonical;
use crate::format::stream;
use jiff::civil::{self, DateTime, Time};
use jiff::fmt::temporal::Pieces;

/// The furthest that an expiry may lie, in milliseconds. A server has about twice the range.
const MAX_MILLIS: i64 = 1 << 62;

/// How a command gives an expiry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TimeUnit {
    Seconds,
    Milliseconds,
    UnixSeconds,
    UnixMilliseconds,
}

impl TimeUnit {
    /// In the order of their declaration, each with its option of `SET` and its command.
    const ALL: [(Self, &str, &str); 4] = [
        (Self::Seconds, "EX", "EXPIRE"),
        (Self::Milliseconds, "PX", "PEXPIRE"),
        (Self::UnixSeconds, "EXAT", "EXPIREAT"),
        (Self::UnixMilliseconds, "PXAT", "PEXPIREAT"),
    ];

    pub(super) fn of_option(word: &str) -> Option<Self> {
        Self::ALL.iter().find(|(_, option, _)| word.eq_ignore_ascii_case(option)).map(|(unit, ..)| *unit)
    }

    pub(super) fn of_command(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|(.., command)| name == *command).map(|(unit, ..)| *unit)
    }

    pub(super) fn option(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub(super) fn command(self) -> &'static str {
        Self::ALL[self as usize].2
    }

    pub fn is_relative(self) -> bool {
        matches!(self, Self::Seconds | Self::Milliseconds)
    }
}

/// `SET` refuses a time of zero or less, while `EXPIRE` takes it for one that has passed.
#[inline(always)]
pub(super) fn lifetime(text: &[u8], unit: TimeUnit, is_in_set: bool) -> Result<Lifetime, Problem> {
    let time = canonical(text).ok_or(Problem::Hinted(
        "is not a whole number, as an expiry must be",
        "for a date, use EXAT or EXPIREAT with {until|epoch}; for 60.0, write {ttl|integer}; if it may be empty, {ttl?}",
    ))?;
    if time <= 0 && is_in_set {
        return Err(Problem::Hinted(
            "is not above zero, so a server would refuse this SET",
            "if such keys have expired, set the time with a second layout, as in 'EXPIRE KEY {ttl}', which drops them",
        ));
    }
    let scale = if matches!(unit, TimeUnit::Seconds | TimeUnit::UnixSeconds) { 1000 } else { 1 };
    let millis = time.checked_mul(scale).filter(|&millis| millis < MAX_MILLIS).ok_or("is too large for an expiry")?;
    let millis = millis.max(0) as u64;
    Ok(if unit.is_relative() { Lifetime::For(Duration(millis)) } else { Lifetime::Until(Moment(millis)) })
}

/// Milliseconds from 1970 to an ISO 8601 date or time, rounded down.
pub(super) fn unix_millis(text: &[u8]) -> Result<i64, Problem> {
    const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);
    let unfit = Problem::Hinted(
        "is not an ISO 8601 date or time",
        "export it like 2031-03-19, 2031-03-19 08:00:00 or 2031-03-19T08:00:00+08:00",
    );
    let pieces = Pieces::parse(text.strip_suffix(b" UTC").unwrap_or(text)).map_err(|_| unfit)?;
    let offset = pieces.to_numeric_offset().map(|offset| i64::from(offset.seconds()));
    if offset.is_none() && pieces.time_zone_annotation().is_some() {
        return Err("names a time zone without its offset".into());
    }
    let time = pieces.time().unwrap_or(Time::midnight());
    let whole = DateTime::from_parts(pieces.date(), civil::time(time.hour(), time.minute(), time.second(), 0));
    Ok((whole.duration_since(EPOCH).as_secs() - offset.unwrap_or(0)) * 1000 + i64::from(time.millisecond()))
}

/// The digits before a fraction of zeros.
pub(super) fn whole_part(text: &[u8]) -> Result<&[u8], &'static str> {
    let (whole, fraction) = text.split_at(text.iter().position(|&byte| byte == b'.').unwrap_or(text.len()));
    let digits = whole.strip_prefix(b"-").unwrap_or(whole);
    let is_whole = digits.iter().all(u8::is_ascii_digit) && fraction.iter().skip(1).all(|&digit| digit == b'0');
    if is_whole && !digits.is_empty() { Ok(whole) } else { Err("is not a whole number in plain digits") }
}

pub(super) fn increment(text: &[u8]) -> Result<i64, Problem> {
    canonical(text).ok_or(Problem::Hinted(
        "is not an increment, which is a whole number of 64 bits without a plus sign or leading zeros",
        "for 17.0, write {n|integer}; if it may be empty, {n?}; only ZINCRBY adds fractions",
    ))
}

/// Degrees within `limit` either way.
pub(super) fn degrees(text: &[u8], limit: f64) -> Option<f64> {
    score(text).ok().filter(|degrees| degrees.abs() <= limit)
}

/// `ms`, `ms-seq` or `ms-*`, as the start of a message.
pub(super) fn stream_id(text: &[u8]) -> Result<[u8; stream::ID_SIZE], Problem> {
    let hint = "take the id from the record, as in {time|epoch_ms}-*";
    if text == b"*" {
        return Err(Problem::Hinted("would make the ids, and so the output, depend on the clock", hint));
    }
    let mut halves = text.splitn(2, |&byte| byte == b'-');
    let (millis, sequence) = (halves.next().unwrap_or_default(), halves.next().unwrap_or(b"0"));
    let is_open = sequence == b"*";
    match (unsigned(millis), if is_open { Ok(0) } else { unsigned(sequence) }) {
        (Ok(0), Ok(0)) if !is_open => Err("is the stream id 0-0, and ids must be greater".into()),
        (Ok(millis), Ok(sequence)) => Ok(stream::Id { millis, sequence }.pack(is_open)),
        _ => Err(Problem::Hinted("is not a stream id, which is milliseconds, a dash, and a number or *", hint)),
    }
}

pub(super) fn signed_big_endian(bytes: &[u8]) -> Result<i64, &'static str> {
    let number = big_endian(bytes).map_err(|_| "is not 1 to 8 bytes long, as int needs")?;
    let unused = 64 - 8 * bytes.len();
    Ok((number << unused) as i64 >> unused)
}

pub(super) fn uuid(text: &[u8]) -> Option<[u8; 16]> {
    let mut digits = [0; 32];
    match text.len() {
        32 => digits.copy_from_slice(text),
        36 if [8, 13, 18, 23].iter().all(|&at| text[at] == b'-') => {
            for (dashes, group) in [0..8, 8..12, 12..16, 16..20, 20..32].into_iter().enumerate() {
                digits[group.clone()].copy_from_slice(&text[group.start + dashes..group.end + dashes]);
            }
        }
        _ => return None,
    }
    hex_simd::decode_inplace(&mut digits).ok()?.try_into().ok()
}

#[inline]
pub(super) fn big_endian(bytes: &[u8]) -> Result<u64, &'static str> {
    let word = |four: &[u8; 4]| u64::from(u32::from_be_bytes(*four));
    match (bytes.len(), bytes.first_chunk().zip(bytes.last_chunk())) {
        // Where the two words overlap, they agree.
        (len @ ..=8, Some((first, last))) => Ok(word(first) << (8 * (len - 4)) | word(last)),
        (1..=3, _) => Ok(bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))),
        _ => Err("is not 1 to 8 bytes long, as uint needs"),
    }
}

#[inline]
pub(super) fn unsigned(text: &[u8]) -> Result<u64, &'static str> {
    let add = |number: u64, digit: &u8| number.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into());
    text.iter().try_fold(0, add).filter(|_| !text.is_empty()).ok_or("is not a whole number from 0 to 2^64 - 1")
}

/// Decimal scores that every target's `ZADD` takes: no NaN, and nothing that overflows to infinity
/// or underflows to zero.
pub(super) fn score(text: &[u8]) -> Result<f64, &'static str> {
    let score: f64 = str::from_utf8(text)
        .ok()
        .and_then(|text| text.parse().ok())
        .filter(|score: &f64| !score.is_nan())
        .ok_or("is not a score")?;
    let has_significant_digit =
        || text.iter().take_while(|byte| !matches!(byte, b'e' | b'E')).any(|byte| matches!(byte, b'1'..=b'9'));
    if (score.is_infinite() || score == 0.0) && has_significant_digit() {
        Err("is out of range for a score")
    } else {
        Ok(score)
    }
}

pub(super) fn offset(text: &[u8]) -> Result<u32, &'static str> {
    let offset = canonical(text).and_then(|offset| offset.try_into().ok());
    offset.ok_or("is not a bit offset from 0 to 4294967295 without leading zeros")
}

pub(super) fn bit(text: &[u8]) -> Result<u8, &'static str> {
    match text {
        [bit @ (b'0' | b'1')] => Ok(bit - b'0'),
        _ => Err("is not 0 or 1"),
    }
}
