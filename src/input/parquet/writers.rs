//! What Spark and pandas note in a footer, where Parquet's own types do not say enough.

use crate::input::columnar::form::{Form, INTERVALS};
use parquet::basic::Type as Physical;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::ColumnDescriptor;
use serde_json::Value as Json;

pub struct WriterNotes {
    /// The paths of the columns of integers that count time in some unit, and of the lists that hold such.
    intervals: Vec<String>,
    is_spark: bool,
    /// Whether Spark used its legacy calendar: for dates and timestamps, and for INT96.
    legacy: bool,
    legacy_int96: bool,
}

impl WriterNotes {
    pub fn of(about: &FileMetaData) -> Self {
        let find = |key: &str| about.key_value_metadata()?.iter().find(|pair| pair.key == key);
        let text = |key| find(key)?.value.as_deref();
        let json = |key| text(key).and_then(|text| serde_json::from_str::<Json>(text).ok()).unwrap_or_default();
        let (spark, pandas) = (json("org.apache.spark.sql.parquet.row.metadata"), json("pandas"));
        let mut intervals = spark_intervals(&spark);
        for column in pandas["columns"].as_array().into_iter().flatten() {
            let kind = column["numpy_type"].as_str().unwrap_or_default();
            let is_list = column["pandas_type"]
                .as_str()
                .is_some_and(|kind| kind.contains("[timedelta") || kind.contains("[duration"));
            if is_list || ["timedelta", "duration", "period"].iter().any(|prefix| kind.starts_with(prefix)) {
                intervals.extend(column["field_name"].as_str().map(str::to_owned));
            }
        }
        // Spark has noted its version since 2.4, and the calendar since it has had two.
        let is_spark = !spark.is_null();
        let before = |version| is_spark && text("org.apache.spark.version").unwrap_or_default() < version;
        let legacy = before("3.0") || find("org.apache.spark.legacyDateTime").is_some();
        let legacy_int96 = before("3.1") || find("org.apache.spark.legacyINT96").is_some();
        Self { intervals, is_spark, legacy, legacy_int96 }
    }

    /// The error names what the column holds.
    pub fn refine(&self, form: Form, column: &ColumnDescriptor) -> Result<Form, &'static str> {
        let path = column.path().string();
        let holds_it = |outer: &String| match path.strip_prefix(outer) {
            Some(rest) => rest.is_empty() || column.max_rep_level() > 0 && rest.starts_with('.'),
            None => false,
        };
        Ok(match form {
            _ if self.intervals.iter().any(holds_it) => return Err(INTERVALS),
            // Spark's INT96 is always in UTC. Other writers put local times there too.
            _ if column.physical_type() == Physical::INT96 => {
                Form::Timestamp { per_second: 1, utc: self.is_spark, legacy: self.legacy_int96 }
            }
            Form::Timestamp { per_second, utc, .. } => Form::Timestamp { per_second, utc, legacy: utc && self.legacy },
            Form::Date { .. } => Form::Date { legacy: self.legacy },
            _ => form,
        })
    }
}

/// The paths of the intervals within a struct type.
fn spark_intervals(of: &Json) -> Vec<String> {
    let within = |field: &Json| {
        let name = field["name"].as_str().unwrap_or_default();
        match &field["type"] {
            kind if kind["fields"].is_array() => {
                spark_intervals(kind).iter().map(|inner| format!("{name}.{inner}")).collect()
            }
            kind => Vec::from_iter(has_interval(kind).then(|| name.to_owned())),
        }
    };
    of["fields"].as_array().into_iter().flatten().flat_map(within).collect()
}

fn has_interval(kind: &Json) -> bool {
    let fields = kind["fields"].as_array().into_iter().flatten().map(|field| &field["type"]);
    let parts = ["elementType", "keyType", "valueType"].into_iter().filter_map(|part| kind.get(part));
    kind.as_str().is_some_and(|name| name.starts_with("interval")) || fields.chain(parts).any(has_interval)
}
