//! How a value of each type becomes bytes.

use crate::data::batch::Fault;
use jiff::SignedDuration;
use jiff::civil::{self, DateTime};
use jiff::fmt::temporal::DateTimePrinter;
use std::fmt::Debug;
use std::io::Write;

const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);
const EPOCH_JULIAN_DAY: i64 = 2_440_588;
const DAY: i64 = 86_400;
pub const MILLIS: i64 = 1_000;
pub const MICROS: i64 = 1_000_000;
pub const NANOS: i64 = 1_000_000_000;
/// Spark's legacy calendar agrees with today's from this day on, 1582-10-15, and its time zones from
/// this second on, the start of 1900.
const GREGORIAN_DAY: i64 = -141_427;
const STANDARD_ZONES_SECOND: i64 = -2_208_988_800;
/// What 128 bits hold.
const MAX_DIGITS: i32 = 38;

/// What a column may hold that has no form.
pub const INTERVALS: &str = "intervals";
pub const HALF_PRECISION: &str = "half-precision numbers";
pub const UNKNOWN: &str = "shapes or values of an unknown type";

/// A value as it is stored.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Boolean(bool),
    Integer(i64),
    /// INT96, the timestamp of Hive, Impala and Spark.
    Julian {
        day: i32,
        nanoseconds: i64,
    },
    Float(f32),
    Double(f64),
    Bytes(&'a [u8]),
}

/// Why a value has no bytes.
pub enum Flaw {
    OutOfRange,
    LegacyCalendar,
}

impl Flaw {
    #[cold]
    pub fn fault(self, row: usize, column: &str) -> Fault {
        let fault = |what| Fault::new(row, format!("column {} {what}", column.escape_debug()));
        match self {
            Self::OutOfRange => fault("is out of range for its type"),
            Self::LegacyCalendar => fault("is an early date in Spark's legacy calendar, and would be shifted").with_hint(
                "export it again with spark.sql.parquet.datetimeRebaseModeInWrite and int96RebaseModeInWrite set to CORRECTED",
            ),
        }
    }
}

/// What a column's stored values mean. `legacy` is for Spark's legacy calendar.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Just what is stored.
    Plain,
    Text,
    Unsigned {
        mask: u64,
    },
    Decimal {
        scale: usize,
        /// The order of a value that is stored as bytes.
        little_endian: bool,
    },
    Date {
        legacy: bool,
    },
    /// A date that is stored as its first millisecond.
    #[cfg(feature = "arrow")]
    Midnight,
    Time {
        per_second: i64,
    },
    Timestamp {
        per_second: i64,
        utc: bool,
        legacy: bool,
    },
    Uuid,
}

impl Form {
    /// The error names what the column holds.
    pub fn decimal(digits: i32, scale: i32, little_endian: bool) -> Result<Self, &'static str> {
        if scale < 0 {
            Err("decimals with a negative scale")
        } else if digits.max(scale) > MAX_DIGITS {
            Err("decimals of more than 38 digits")
        } else {
            Ok(Self::Decimal { scale: scale as usize, little_endian })
        }
    }

    /// Appends the value's bytes.
    #[inline(always)]
    pub fn write(self, value: Value<'_>, out: &mut Vec<u8>) -> Result<(), Flaw> {
        let printer = DateTimePrinter::new();
        match (self, value) {
            (Self::Unsigned { mask }, Value::Integer(n)) => {
                out.extend(itoa::Buffer::new().format(n as u64 & mask).as_bytes())
            }
            (Self::Decimal { scale, .. }, Value::Integer(n)) => decimal(n.into(), scale, out),
            (Self::Decimal { scale, little_endian }, Value::Bytes(bytes)) => {
                let unscaled = if little_endian { signed(bytes.iter().rev()) } else { signed(bytes.iter()) };
                decimal(unscaled.ok_or(Flaw::OutOfRange)?, scale, out)
            }
            (Self::Date { legacy: true }, Value::Integer(..GREGORIAN_DAY)) => return Err(Flaw::LegacyCalendar),
            (Self::Date { .. }, Value::Integer(days)) => {
                _ = printer.print_date(&moment(duration(days.saturating_mul(DAY), 1))?.date(), out);
            }
            #[cfg(feature = "arrow")]
            (Self::Midnight, Value::Integer(n)) => _ = printer.print_date(&moment(duration(n, MILLIS))?.date(), out),
            (Self::Time { per_second }, Value::Integer(n)) if (0..DAY * per_second).contains(&n) => {
                _ = printer.print_time(&moment(duration(n, per_second))?.time(), out);
            }
            (Self::Time { .. }, _) => return Err(Flaw::OutOfRange),
            (Self::Timestamp { per_second, utc, legacy }, Value::Integer(n)) => {
                timestamp(duration(n, per_second), utc, legacy, out)?;
            }
            (Self::Timestamp { utc, legacy, .. }, Value::Julian { day, nanoseconds }) => {
                let midnight = duration((i64::from(day) - EPOCH_JULIAN_DAY) * DAY, 1);
                timestamp(midnight + duration(nanoseconds, NANOS), utc, legacy, out)?;
            }
            (_, Value::Julian { .. }) => unreachable!("INT96 is always a timestamp"),
            (Self::Uuid, Value::Bytes(bytes)) if bytes.len() == 16 => {
                let hex = hex_simd::encode_to_string(bytes, hex_simd::AsciiCase::Lower);
                out.extend([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").as_bytes());
            }
            (_, Value::Boolean(truth)) => out.extend(if truth { &b"true"[..] } else { b"false" }),
            (_, Value::Integer(n)) => out.extend(itoa::Buffer::new().format(n).as_bytes()),
            (_, Value::Float(n)) => float(n, f32::DIGITS, out),
            (_, Value::Double(n)) => float(n, f64::DIGITS, out),
            (_, Value::Bytes(bytes)) => out.extend(bytes),
        }
        Ok(())
    }
}

#[inline]
fn duration(count: i64, per_second: i64) -> SignedDuration {
    SignedDuration::new(count / per_second, (count % per_second * (NANOS / per_second)) as i32)
}

/// The date and time that long after 1970 began, within the years -9999 to 9999.
#[inline]
fn moment(since: SignedDuration) -> Result<DateTime, Flaw> {
    EPOCH.checked_add(since).map_err(|_| Flaw::OutOfRange)
}

#[inline]
fn timestamp(since: SignedDuration, utc: bool, legacy: bool, out: &mut Vec<u8>) -> Result<(), Flaw> {
    if legacy && since < SignedDuration::from_secs(STANDARD_ZONES_SECOND) {
        return Err(Flaw::LegacyCalendar);
    }
    _ = DateTimePrinter::new().print_datetime(&moment(since)?, &mut *out);
    out.extend(utc.then_some(b'Z'));
    Ok(())
}

/// Writes what `{n:?}` does. zmij is several times as fast, but spells exponents otherwise, and rounds a tie
/// between two shortest texts to even. A tie takes more than `sure_digits`, and a short binary fraction.
#[inline]
fn float<F: zmij::Float + Debug + Into<f64> + Copy>(n: F, sure_digits: u32, out: &mut Vec<u8>) {
    let (mut buffer, size) = (zmij::Buffer::new(), n.into().abs());
    let text = buffer.format(n);
    let may_tie = || text.len() > sure_digits as usize + 1 && (size * f64::from(1 << 24)).fract() == 0.0;
    if size == 0.0 || (1e-4..1e13).contains(&size) && !may_tie() {
        out.extend(text.as_bytes());
    } else {
        _ = write!(out, "{n:?}");
    }
}

/// A two's-complement number of any length, if it fits. Its most significant byte comes first.
fn signed<'a>(mut bytes: impl Iterator<Item = &'a u8>) -> Option<i128> {
    let first = i128::from(*bytes.next()? as i8);
    bytes.try_fold(first, |n, &byte| n.checked_mul(256)?.checked_add(byte.into()))
}

fn decimal(unscaled: i128, scale: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(unscaled.unsigned_abs()).as_bytes();
    out.extend((unscaled < 0).then_some(b'-'));
    out.resize(out.len() + (scale + 1).saturating_sub(digits.len()), b'0');
    out.extend(digits);
    if scale > 0 {
        out.insert(out.len() - scale, b'.');
    }
}
