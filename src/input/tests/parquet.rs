use super::{check, read};
use parquet::basic::Compression;
use parquet::column::writer::ColumnWriter;
use parquet::data_type::{ByteArray, Int96};
use parquet::file::properties::{WriterProperties, WriterVersion};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use std::sync::Arc;

/// A file with the `fields` and one row group for each of `groups`. Values are text, and `~` is a null.
fn write(fields: &str, groups: &[Vec<Vec<&str>>], properties: WriterProperties) -> Vec<u8> {
    let schema = Arc::new(parse_message_type(&format!("message m {{ {fields} }}")).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::new(properties)).unwrap();
    for columns in groups {
        let mut group = writer.next_row_group().unwrap();
        for values in columns {
            let mut column = group.next_column().unwrap().unwrap();
            write_column(column.untyped(), values);
            column.close().unwrap();
        }
        group.close().unwrap();
    }
    writer.into_inner().unwrap()
}

fn write_column(column: &mut ColumnWriter<'_>, values: &[&str]) {
    macro_rules! put {
        ($writer:ident, $parse:expr) => {{
            let present = $writer.get_descriptor().max_def_level();
            let levels: Vec<_> = values.iter().map(|&value| if value == "~" { 0 } else { present }).collect();
            let parsed: Vec<_> = values.iter().copied().filter(|&value| value != "~").map($parse).collect();
            $writer.write_batch(&parsed, Some(&levels), Some(&vec![0; values.len()])).unwrap();
        }};
    }
    let bytes = |value: &str| match value.strip_prefix("0x") {
        Some(hex) => ByteArray::from(hex_simd::decode_to_vec(hex).unwrap()),
        None => value.into(),
    };
    let julian = |value: &str| Int96::from(vec![1_500_000_000, 0, value.parse().unwrap()]);
    match column {
        ColumnWriter::BoolColumnWriter(writer) => put!(writer, |value| value.parse().unwrap()),
        ColumnWriter::Int32ColumnWriter(writer) => put!(writer, |value| value.parse().unwrap()),
        ColumnWriter::Int64ColumnWriter(writer) => put!(writer, |value| value.parse().unwrap()),
        ColumnWriter::Int96ColumnWriter(writer) => put!(writer, julian),
        ColumnWriter::FloatColumnWriter(writer) => put!(writer, |value| value.parse().unwrap()),
        ColumnWriter::DoubleColumnWriter(writer) => put!(writer, |value| value.parse().unwrap()),
        ColumnWriter::ByteArrayColumnWriter(writer) => put!(writer, bytes),
        ColumnWriter::FixedLenByteArrayColumnWriter(writer) => put!(writer, |value| bytes(value).into()),
    }
}

#[test]
fn each_type_has_its_documented_form() {
    for (field, stored, expected) in [
        ("boolean v", "true", "true"),
        ("int32 v", "-7", "-7"),
        ("int32 v (INTEGER(32,false))", "-1", "4294967295"),
        ("int64 v (UINT_64)", "-1", "18446744073709551615"),
        ("float v", "1.1", "1.1"),
        ("double v", "2", "2.0"),
        ("double v", "1e300", "1e300"),
        ("int64 v (DECIMAL(10,2))", "-5", "-0.05"),
        ("fixed_len_byte_array(2) v (DECIMAL(4,1))", "0xff38", "-20.0"),
        ("int32 v (DATE)", "-1", "1969-12-31"),
        ("int32 v (DATE)", "2000000000", "!1: out of range"),
        ("int32 v (TIME(MILLIS,true))", "3600500", "01:00:00.5"),
        ("int64 v (TIME(NANOS,false))", "1", "00:00:00.000000001"),
        ("int64 v (TIMESTAMP(MICROS,true))", "86400000001", "1970-01-02T00:00:00.000001Z"),
        ("int64 v (TIMESTAMP(MILLIS,false))", "-1000", "1969-12-31T23:59:59"),
        ("int96 v", "2440589", "1970-01-02T00:00:01.5"),
        ("binary v (STRING)", "é", "é"),
        ("binary v (STRING)", "0xe9", "!1: not valid UTF-8"),
        ("binary v", "0xe9", "\\xe9"),
        (
            "fixed_len_byte_array(16) v (UUID)",
            "0x023e4567e89b12d3a456426614174000",
            "023e4567-e89b-12d3-a456-426614174000",
        ),
        ("fixed_len_byte_array(12) v (INTERVAL)", "abcdefghijkl", "? intervals"),
        ("int32 v", "~", "!1: column v is null"),
    ] {
        let file = write(&format!("optional {field};"), &[vec![vec![stored]]], WriterProperties::new());
        check(&[(file, "v", "", &[expected])]);
    }
}

#[test]
fn columns_are_chosen_by_name_or_number() {
    let fields = "required int32 ID; optional group user { optional binary name (STRING); }";
    let groups = [vec![vec!["1"], vec!["a"]], vec![vec!["2"], vec!["~"]]];
    let file = write(fields, &groups, WriterProperties::new());
    let with_list =
        write("repeated int32 tags; required int32 id;", &[vec![vec!["1"], vec!["2"]]], WriterProperties::new());
    check(&[
        (&file, "user.name,id", "", &["a|1", "!2: column user.name is null"]),
        (&file, "1,*", "", &["1|ID=1|user.name=a", "2|ID=2"]),
        (&file, "user", "", &["? its columns are \"ID\", \"user.name\""]),
        (&file, "3", "", &["? no column 3"]),
        (&zstd::encode_all(&file[..], 1).unwrap(), "id", "", &["1", "2"]),
        (&file[..file.len() - 9].to_vec(), "id", "", &["? cut off"]),
        (&with_list, "id", "", &["2"]),
        (&with_list, "tags", "", &["? lists or maps"]),
    ]);
}

#[test]
fn every_codec_reads_across_pages_and_row_groups() {
    let numbers: Vec<String> = (0..3000).map(|n| if n % 7 == 3 { "~".into() } else { n.to_string() }).collect();
    let group = |part: &[String]| vec![part.iter().map(|n| String::leak(n.clone()) as &str).collect(); 2];
    let groups: Vec<_> = numbers.chunks(1300).map(group).collect();
    let row = |n: &String| if n == "~" { String::new() } else { format!("a={n}|b={n}") };
    let expected: Vec<_> = numbers.iter().map(row).collect();
    let codecs = ["uncompressed", "snappy", "gzip(1)", "zstd(1)", "lz4_raw", "lz4", "brotli(1)"];
    for (index, codec) in codecs.into_iter().enumerate() {
        let properties = WriterProperties::builder()
            .set_compression(codec.parse::<Compression>().unwrap())
            .set_writer_version([WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0][index % 2])
            .set_dictionary_enabled(index % 4 < 2)
            .set_write_batch_size(100)
            .set_data_page_row_count_limit(100);
        let file = write("optional int64 a; optional binary b (STRING);", &groups, properties.build());
        assert!(read(file, "*", "") == expected, "{codec}");
    }
}
