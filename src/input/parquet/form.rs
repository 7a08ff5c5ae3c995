//! How a value of each Parquet type becomes bytes.

use jiff::SignedDuration;
use jiff::civil::{self, DateTime};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::{ColumnDescriptor, Type};
use std::io::Write;

const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);
const EPOCH_JULIAN_DAY: i128 = 2_440_588;
const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;
const MILLISECOND: i128 = 1_000_000;
const MICROSECOND: i128 = 1_000;
/// What 128 bits hold.
const MAX_DIGITS: i32 = 38;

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

impl Value<'_> {
    /// Bytes of a value that may be long.
    pub fn len(self) -> usize {
        if let Self::Bytes(bytes) = self { bytes.len() } else { 0 }
    }
}

/// What a column's stored values mean. A `unit` is in nanoseconds.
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
    },
    Date,
    Time {
        unit: i128,
    },
    Timestamp {
        unit: i128,
        utc: bool,
    },
    Uuid,
}

impl Form {
    /// `root` is the top-level field that holds the column. The error names what the column holds.
    pub fn of(column: &ColumnDescriptor, root: &Type) -> Result<Self, &'static str> {
        if column.max_rep_level() > 0 {
            return Err("lists or maps");
        } else if root.is_group() && root.get_basic_info().logical_type_ref().is_some() {
            return Err("variants or other compound values");
        }
        let nanoseconds = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => MILLISECOND,
            TimeUnit::MICROS => MICROSECOND,
            TimeUnit::NANOS => 1,
        };
        match column.logical_type_ref() {
            Some(LogicalType::Time(time)) => Ok(Self::Time { unit: nanoseconds(&time.unit) }),
            Some(LogicalType::Timestamp(stamp)) => {
                Ok(Self::Timestamp { unit: nanoseconds(&stamp.unit), utc: stamp.is_adjusted_to_u_t_c })
            }
            Some(LogicalType::Uuid) => Ok(Self::Uuid),
            Some(LogicalType::Float16) => Err("half-precision numbers"),
            // This is the type of a column that has only nulls.
            Some(LogicalType::Unknown) => Ok(Self::Plain),
            Some(_) if column.converted_type() == ConvertedType::NONE => Err("shapes or values of an unknown type"),
            _ => Self::of_converted(column),
        }
    }

    /// By the older kind of annotation, which the library also derives from the newer.
    fn of_converted(column: &ColumnDescriptor) -> Result<Self, &'static str> {
        use ConvertedType::*;
        Ok(match column.converted_type() {
            NONE | INT_8 | INT_16 | INT_32 | INT_64 => Self::Plain,
            UTF8 | ENUM | JSON => Self::Text,
            UINT_8 | UINT_16 | UINT_32 | UINT_64 => Self::Unsigned {
                mask: if column.physical_type() == Physical::INT32 { u32::MAX.into() } else { u64::MAX },
            },
            DECIMAL if column.type_precision() > MAX_DIGITS || !(0..=MAX_DIGITS).contains(&column.type_scale()) => {
                return Err("decimals of more than 38 digits");
            }
            DECIMAL => Self::Decimal { scale: column.type_scale() as usize },
            DATE => Self::Date,
            TIME_MILLIS => Self::Time { unit: MILLISECOND },
            TIME_MICROS => Self::Time { unit: MICROSECOND },
            TIMESTAMP_MILLIS => Self::Timestamp { unit: MILLISECOND, utc: true },
            TIMESTAMP_MICROS => Self::Timestamp { unit: MICROSECOND, utc: true },
            INTERVAL => return Err("intervals"),
            BSON => return Err("BSON documents"),
            LIST | MAP | MAP_KEY_VALUE => return Err("lists or maps"),
        })
    }

    /// Appends the value's bytes. `None` if it is out of range for its type.
    #[inline]
    pub fn write(self, value: Value<'_>, out: &mut Vec<u8>) -> Option<()> {
        match (self, value) {
            (Self::Unsigned { mask }, Value::Integer(n)) => {
                out.extend(itoa::Buffer::new().format(n as u64 & mask).bytes())
            }
            (Self::Decimal { scale }, Value::Integer(n)) => decimal(n.into(), scale, out),
            (Self::Decimal { scale }, Value::Bytes(bytes)) => decimal(big_endian(bytes)?, scale, out),
            (Self::Date, Value::Integer(days)) => write!(out, "{}", moment(i128::from(days) * DAY)?.date()).ok()?,
            (Self::Time { unit }, Value::Integer(n)) => {
                let time = Some(i128::from(n) * unit).filter(|time| (0..DAY).contains(time))?;
                write!(out, "{}", moment(time)?.time()).ok()?;
            }
            (Self::Timestamp { unit, utc }, Value::Integer(n)) => {
                write!(out, "{}{}", moment(i128::from(n) * unit)?, if utc { "Z" } else { "" }).ok()?;
            }
            (Self::Uuid, Value::Bytes(bytes)) => {
                let hex = format!("{:032x}", u128::from_be_bytes(bytes.try_into().ok()?));
                write!(out, "{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]).ok()?;
            }
            (_, Value::Julian { day, nanoseconds }) => {
                write!(out, "{}", moment((i128::from(day) - EPOCH_JULIAN_DAY) * DAY + i128::from(nanoseconds))?)
                    .ok()?;
            }
            (_, Value::Boolean(truth)) => write!(out, "{truth}").ok()?,
            (_, Value::Integer(n)) => out.extend_from_slice(itoa::Buffer::new().format(n).as_bytes()),
            (_, Value::Float(n)) => write!(out, "{n:?}").ok()?,
            (_, Value::Double(n)) => write!(out, "{n:?}").ok()?,
            (_, Value::Bytes(bytes)) => out.extend_from_slice(bytes),
        }
        Some(())
    }
}

/// The date and time that many nanoseconds after 1970 began, within the years -9999 to 9999.
fn moment(nanoseconds: i128) -> Option<DateTime> {
    let seconds = i64::try_from(nanoseconds / SECOND).ok()?;
    EPOCH.checked_add(SignedDuration::new(seconds, (nanoseconds % SECOND) as i32)).ok()
}

/// A two's-complement number of any length, if it fits.
fn big_endian(bytes: &[u8]) -> Option<i128> {
    let (first, rest) = bytes.split_first()?;
    rest.iter().try_fold(i128::from(*first as i8), |n, &byte| n.checked_mul(256)?.checked_add(byte.into()))
}

fn decimal(unscaled: i128, scale: usize, out: &mut Vec<u8>) {
    let digits = format!("{:0width$}", unscaled.unsigned_abs(), width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    let parts = [if unscaled < 0 { "-" } else { "" }, whole, if scale > 0 { "." } else { "" }, fraction];
    parts.iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
}
