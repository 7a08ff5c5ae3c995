//! The reader against dumps that are written here from the format, since no server at hand writes the old forms.

mod allocations;
mod bytes;
mod fuzz;
mod samples;

use super::{Bytes, Decoded, Decoder, Reader, Window};
use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::base::units::Moment;
use crate::data::shape::Shape;
use crate::data::value::{Entry, ValueType};
use crate::format::rdb::MAGIC_SIZE;
use crate::format::stream::Message;
use bytes::bytes_of;
use samples::{preludes, samples};
use std::io::{Cursor, Read};
use std::sync::Arc;

const NOW: Moment = Moment(1000);

/// Each key's database, name, expiry and value. With `batch_size`, the dump is read as a stream.
fn read(dump: &[u8], batch_size: Option<usize>) -> Result<Vec<String>> {
    let mut stream = Cursor::new(dump.to_vec());
    let bytes = match batch_size {
        None => Bytes::Whole(Arc::new(Window::Read(stream.into_inner()))),
        // A whole head would hold all of a small dump.
        Some(_) => Bytes::Stream(Box::new(move |to, len| {
            let len = if stream.position() == 0 { MAGIC_SIZE } else { len };
            stream.by_ref().take(len as u64).read_to_end(to).unwrap();
            Ok(())
        })),
    };
    let mut reader = Reader::new("dump".into(), bytes, batch_size.unwrap_or(1 << 20), std::env::temp_dir())?;
    let (mut keys, mut decoder, mut room) = (Vec::new(), Decoder::new(NOW), Buffer::default());
    while let Some(batch) = reader.next_batch()? {
        for index in 0..batch.keys() {
            keys.push(batch.with_key(index, &mut room, |found| {
                let expiry = found.expiry.map(|at| format!("@{}", at.0)).unwrap_or_default();
                let value = decoder.decode(found.value, |decoded| Ok(describe(decoded)))?;
                Ok(format!("{} {}{expiry} {value}", found.db, shown(found.name)))
            })?);
        }
    }
    Ok(keys)
}

fn shown(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// Panics unless the entries of a value that was found good can be read again, and have its shape.
fn describe(decoded: Option<Decoded<'_>>) -> String {
    let Some(Decoded { shape, entries, extras: Some(extras), .. }) = decoded else { return "nothing".into() };
    if let Some(type_name) = extras.opaque {
        return type_name.into();
    }
    let (mut expiries, mut again, mut text) =
        (Vec::new(), Shape::new(shape.value_type), shape.value_type.name().to_owned());
    if let Some(found) = extras.field_expiries {
        let mut note = |_: Entry<'_>, expiry| {
            expiries.push(expiry);
            Ok(())
        };
        found.fields.each(&mut note).unwrap();
        let times = expiries.iter().flatten().copied();
        assert_eq!((expiries.len() as u64, times.clone().count() as u64), (shape.entries, found.count));
        assert_eq!((times.clone().min(), times.max()), (Some(found.earliest), Some(found.latest)));
    }
    let add = |_, entry: Entry<'_>| {
        text.push(' ');
        text += &describe_entry(shape.value_type, entry);
        text.extend(expiries.get(again.entries as usize).copied().flatten().map(|at| format!("@{}", at.0)));
        again.add(entry);
        Ok(())
    };
    entries.each(add).unwrap();
    assert_eq!(again, *shape);
    if let Some(state) = extras.stream {
        text += &format!(", last {}, added {}", state.last_id, state.entries_added);
        for group in &state.groups {
            text += &format!(", read {:?}", group.entries_read);
            for consumer in &group.consumers {
                let pending = Vec::from_iter(consumer.pending.iter().map(|id| id.to_string())).join(" ");
                text += &format!(", {}/{} [{pending}]", shown(&group.name), shown(&consumer.name));
            }
        }
    }
    text
}

fn describe_entry(value_type: ValueType, entry: Entry<'_>) -> String {
    let pair = |(field, value)| format!("{}={}", shown(field), shown(value));
    match value_type {
        ValueType::Hash => pair((entry.field, entry.value)),
        ValueType::Set => shown(entry.field).into(),
        ValueType::Zset => format!("{}={}", shown(entry.field), entry.score()),
        ValueType::Stream => {
            let message = Message::read(entry.value);
            format!("{}({})", message.id, Vec::from_iter(message.fields().map(pair)).join(","))
        }
        _ => shown(entry.value).into(),
    }
}

#[test]
fn every_form_gives_its_entries() {
    for sample in samples() {
        let dump = bytes_of(&sample.in_dump(Vec::new()));
        for batch_size in [None, Some(1), Some(16), Some(4096)] {
            let found = read(&dump, batch_size).map_err(|error| error.to_string());
            assert_eq!(found, Ok(vec![format!("0 k {}", sample.holds)]), "type {}", sample.type_id);
        }
    }
}

#[test]
fn every_type_that_is_read_has_a_sample() {
    for type_id in (0..=u8::MAX).filter(|id| super::Form::of(*id, false).is_ok()) {
        assert!(samples().iter().any(|sample| sample.type_id == type_id), "type {type_id}");
    }
}

#[test]
fn the_records_before_a_key_give_its_database_and_expiry_or_are_passed_over() {
    for is_valkey in [false, true] {
        let sample = samples::Sample { is_valkey, ..samples().remove(0) };
        let keys = ["3 k", "0 k@7000", "0 k@4102444800000"].into_iter().chain(std::iter::repeat("0 k"));
        for (prelude, key) in preludes(is_valkey).into_iter().zip(keys) {
            assert_eq!(read(&bytes_of(&sample.in_dump(prelude)), None).unwrap(), [format!("{key} string word")]);
        }
    }
}

#[test]
fn a_dump_that_ends_anywhere_before_its_end_is_cut_off() {
    for sample in samples() {
        let dump = bytes_of(&sample.in_dump(Vec::new()));
        for len in MAGIC_SIZE..dump.len() {
            let error = read(&dump[..len], None).unwrap_err().to_string();
            assert!(error.starts_with("dump is cut off at offset"), "type {}, {len} bytes: {error}", sample.type_id);
        }
    }
}
