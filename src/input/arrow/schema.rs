//! What each of Arrow's types means, and how its columns nest.

use crate::input::columnar::form::{Form, HALF_PRECISION, INTERVALS, MICROS, MILLIS, NANOS, UNKNOWN};
use crate::input::columnar::nest::{Holds, Levels, Nest};
use crate::input::columnar::select::Stored;
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use std::sync::Arc;

/// A column that holds values.
pub struct StoredLeaf {
    /// Its place among the stream's columns, and then among the fields of each struct on the way to it.
    pub route: Vec<usize>,
    pub about: Stored,
}

/// A stream's columns.
pub struct Columns {
    /// The stream's schema with only the types that values are stored as. So text is not checked twice, and what is
    /// not UTF-8 is a bad record, as it is in Parquet.
    pub as_stored: SchemaRef,
    pub roots: Vec<Nest>,
    pub leaves: Vec<StoredLeaf>,
}

impl Columns {
    pub fn of(schema: &Schema) -> Self {
        let mut walk = Walk::default();
        let (fields, roots) = walk.fields(schema.fields(), Levels::default());
        Self { as_stored: Arc::new(Schema::new(fields)), roots, leaves: walk.leaves }
    }
}

#[derive(Default)]
struct Walk {
    leaves: Vec<StoredLeaf>,
    /// What leads to the field at hand.
    route: Vec<usize>,
    names: Vec<String>,
}

impl Walk {
    /// Each of these gives the fields as they are stored, and how they nest.
    fn fields(&mut self, fields: &Fields, above: Levels) -> (Fields, Vec<Nest>) {
        let each = fields.iter().enumerate().map(|(place, field)| {
            self.route.push(place);
            let found = self.field(field, above);
            self.route.pop();
            found
        });
        let (stored, mut nests): (Vec<_>, Vec<Nest>) = each.unzip();
        nests.retain(|nest| nest.width > 0);
        (stored.into(), nests)
    }

    /// Every field counts as optional, whatever the schema promises.
    fn field(&mut self, field: &Field, above: Levels) -> (FieldRef, Nest) {
        self.names.push(field.name().clone());
        let (stored, nest) = self.contents(field, field.data_type(), above.optional());
        self.names.pop();
        (Arc::new(field.clone().with_data_type(stored)), nest)
    }

    fn contents(&mut self, field: &Field, kind: &DataType, levels: Levels) -> (DataType, Nest) {
        use DataType::*;
        let (name, extension) = (field.name(), field.extension_type_name().unwrap_or_default());
        let mut list = |element: &Field, is_map: bool, stored: &dyn Fn(FieldRef) -> DataType| {
            let (element, nest) = self.field(element, levels.repeated());
            let is_map = is_map && matches!(&nest.holds, Holds::Struct(parts) if Nest::are_key_and_value(parts));
            (stored(element), Nest::list(name, levels, nest, is_map))
        };
        match kind {
            List(element) => list(element, false, &List),
            LargeList(element) => list(element, false, &LargeList),
            ListView(element) => list(element, false, &ListView),
            LargeListView(element) => list(element, false, &LargeListView),
            FixedSizeList(element, len) => list(element, false, &|element| FixedSizeList(element, *len)),
            Map(entry, is_sorted) => list(entry, true, &|entry| Map(entry, *is_sorted)),
            Dictionary(keys, values) => {
                let (values, nest) = self.contents(field, values, levels);
                (Dictionary(keys.clone(), Box::new(values)), nest)
            }
            RunEndEncoded(ends, values) => {
                let (stored, nest) = self.contents(field, values.data_type(), levels);
                (RunEndEncoded(ends.clone(), Arc::new((**values).clone().with_data_type(stored))), nest)
            }
            Struct(fields) if !extension.ends_with("parquet.variant") => {
                let (fields, nests) = self.fields(fields, levels);
                (Struct(fields), Nest::new(name, levels, Holds::Struct(nests)))
            }
            Struct(_) | Union(..) => (kind.clone(), Nest::new(name, levels, Holds::Opaque)),
            _ => {
                let (stored, form) = meaning(kind, extension);
                let is_bytes = matches!(stored, Binary | LargeBinary | BinaryView | FixedSizeBinary(_));
                let is_float = stored.is_floating();
                let about = Stored { path: self.names.join("."), form, is_bytes, is_float, present: levels.present };
                self.leaves.push(StoredLeaf { route: self.route.clone(), about });
                (stored, Nest::new(name, levels, Holds::Leaf(self.leaves.len() - 1)))
            }
        }
    }
}

/// What the values of a type are stored as, and their form: that of the Parquet type which Arrow writes for it.
fn meaning(kind: &DataType, extension: &str) -> (DataType, Result<Form, &'static str>) {
    use DataType::*;
    let per_second = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => MILLIS,
        TimeUnit::Microsecond => MICROS,
        TimeUnit::Nanosecond => NANOS,
    };
    let unsigned = |stored, mask| (stored, Ok(Form::Unsigned { mask }));
    let decimal = |stored, digits: &u8, scale: &i8| (stored, Form::decimal((*digits).into(), (*scale).into(), true));
    match kind {
        _ if extension == "pandas.period" => (kind.clone(), Err(INTERVALS)),
        _ if extension == "arrow.opaque" || extension.starts_with("geoarrow.") => (kind.clone(), Err(UNKNOWN)),
        FixedSizeBinary(16) if extension == "arrow.uuid" => (kind.clone(), Ok(Form::Uuid)),
        Null | Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Binary | LargeBinary | BinaryView
        | FixedSizeBinary(_) => (kind.clone(), Ok(Form::Plain)),
        UInt8 => unsigned(Int8, u8::MAX.into()),
        UInt16 => unsigned(Int16, u16::MAX.into()),
        UInt32 => unsigned(Int32, u32::MAX.into()),
        UInt64 => unsigned(Int64, u64::MAX),
        Utf8 => (Binary, Ok(Form::Text)),
        LargeUtf8 => (LargeBinary, Ok(Form::Text)),
        Utf8View => (BinaryView, Ok(Form::Text)),
        Decimal32(digits, scale) => decimal(Int32, digits, scale),
        Decimal64(digits, scale) => decimal(Int64, digits, scale),
        Decimal128(digits, scale) => decimal(FixedSizeBinary(16), digits, scale),
        Decimal256(digits, scale) => decimal(FixedSizeBinary(32), digits, scale),
        Date32 => (Int32, Ok(Form::Date { legacy: false })),
        Date64 => (Int64, Ok(Form::Midnight)),
        Time32(unit) => (Int32, Ok(Form::Time { per_second: per_second(unit) })),
        Time64(unit) => (Int64, Ok(Form::Time { per_second: per_second(unit) })),
        Timestamp(unit, zone) => {
            let utc = zone.as_ref().is_some_and(|zone| !zone.is_empty());
            (Int64, Ok(Form::Timestamp { per_second: per_second(unit), utc, legacy: false }))
        }
        Duration(_) | Interval(_) => (kind.clone(), Err(INTERVALS)),
        Float16 => (Float16, Err(HALF_PRECISION)),
        _ => (kind.clone(), Err(UNKNOWN)),
    }
}
