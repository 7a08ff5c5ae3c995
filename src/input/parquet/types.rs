//! What each of Parquet's types means.

use crate::input::columnar::form::{Form, HALF_PRECISION, INTERVALS, MICROS, MILLIS, NANOS, UNKNOWN};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::ColumnDescriptor;

/// The error names what the column holds.
pub fn form_of(column: &ColumnDescriptor) -> Result<Form, &'static str> {
    let per_second = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => MILLIS,
        TimeUnit::MICROS => MICROS,
        TimeUnit::NANOS => NANOS,
    };
    match column.logical_type_ref() {
        Some(LogicalType::Time(time)) => Ok(Form::Time { per_second: per_second(&time.unit) }),
        Some(LogicalType::Timestamp(stamp)) => {
            Ok(Form::Timestamp { per_second: per_second(&stamp.unit), utc: stamp.is_adjusted_to_u_t_c, legacy: false })
        }
        Some(LogicalType::Uuid) => Ok(Form::Uuid),
        Some(LogicalType::Float16) => Err(HALF_PRECISION),
        // This is the type of a column that has only nulls.
        Some(LogicalType::Unknown) => Ok(Form::Plain),
        Some(_) if column.converted_type() == ConvertedType::NONE => Err(UNKNOWN),
        _ => of_converted(column),
    }
}

/// By the older kind of annotation, which the library also derives from the newer.
fn of_converted(column: &ColumnDescriptor) -> Result<Form, &'static str> {
    use ConvertedType::*;
    Ok(match column.converted_type() {
        NONE | INT_8 | INT_16 | INT_32 | INT_64 => Form::Plain,
        UTF8 | ENUM | JSON => Form::Text,
        UINT_8 | UINT_16 | UINT_32 | UINT_64 => {
            Form::Unsigned { mask: if column.physical_type() == Physical::INT32 { u32::MAX.into() } else { u64::MAX } }
        }
        DECIMAL => Form::decimal(column.type_precision(), column.type_scale(), false)?,
        DATE => Form::Date { legacy: false },
        TIME_MILLIS => Form::Time { per_second: MILLIS },
        TIME_MICROS => Form::Time { per_second: MICROS },
        TIMESTAMP_MILLIS => Form::Timestamp { per_second: MILLIS, utc: true, legacy: false },
        TIMESTAMP_MICROS => Form::Timestamp { per_second: MICROS, utc: true, legacy: false },
        INTERVAL => return Err(INTERVALS),
        BSON => return Err("BSON documents"),
        LIST | MAP | MAP_KEY_VALUE => return Err("values of an unknown type"),
    })
}
