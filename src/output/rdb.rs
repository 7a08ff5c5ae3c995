//! Keys as RDB entries, each in the form that loads fastest.
//!
//! Hashes and sets that the server would pack are written packed, which loads three times faster.
//! Everything else is written plain, and the server packs what it would have packed: that leaves
//! ziplists, the printing of scores and the cutting of lists into nodes to each server version.

use super::stream;
use super::writer::{Blocks, Encoder};
use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::base::units::Moment;
use crate::data::extras::{Extras, FieldExpiries};
use crate::data::key::Key;
use crate::data::shape::Shape;
use crate::data::value::ValueType;
use crate::format::listpack::{self, BackLengths, Element};
use crate::format::rdb::{self, Type};
use crate::format::stream_state::StreamState;
use crate::format::{crc64, integer, intset};
use crate::target::{Encoding, Limits, Server, Target};

/// How much of a saved value is copied at once.
const COPY_BYTES: usize = 1 << 20;

pub struct RdbEncoder {
    target: Target,
    limits: Limits,
    /// `None` if the job is for any server.
    back_lengths: Option<BackLengths>,
    /// From when lifetimes count.
    started: Moment,
}

impl Encoder for RdbEncoder {
    #[inline(always)]
    fn encode(&self, key: &Key<'_>, out: &mut Blocks<'_>) -> Result<()> {
        if let Some(expiry) = key.expiry {
            rdb::write_expiry(out.bytes(), expiry.end(self.started).0);
        }
        let rdb_type = self.rdb_type(key);
        out.bytes().put_byte(rdb_type as u8);
        rdb::write_string(out.bytes(), key.name);
        self.write_value(rdb_type, key, out)
    }
}

impl RdbEncoder {
    pub fn new(server: &Server, started: Moment) -> Self {
        let back_lengths = server.target.map(Target::back_lengths);
        Self { target: server.file_target(), limits: server.config.limits, back_lengths, started }
    }

    /// Appends the key's value as `DUMP` gives it: type, value, version and checksum.
    pub fn write_payload(&self, key: &Key<'_>, out: &mut Blocks<'_>) -> Result<()> {
        let (start, rdb_type) = (out.bytes().len(), self.rdb_type(key));
        out.bytes().put_byte(rdb_type as u8);
        self.write_value(rdb_type, key, &mut out.held())?;
        out.bytes().put(&self.target.rdb_version().max(rdb_type.first_version()).to_le_bytes());
        let checksum = crc64::checksum(&out.bytes()[start..]);
        out.bytes().put(&checksum.to_le_bytes());
        Ok(())
    }

    #[inline(always)]
    fn rdb_type(&self, key: &Key<'_>) -> Type {
        match key.extras {
            Some(Extras { opaque: Some(_), saved, .. }) => {
                if saved.is_some_and(|saved| saved.type_id == Type::Array as u8) { Type::Array } else { Type::Module }
            }
            Some(Extras { stream: Some(state), .. }) => Type::stream(self.stream_version(state)),
            Some(Extras { field_expiries: Some(_), .. }) if self.target.is_valkey() => Type::ValkeyExpiringHash,
            Some(Extras { field_expiries: Some(_), .. }) => Type::ExpiringHash,
            Some(Extras { has_packed_negative_zero: true, saved: Some(saved), .. })
                if self.can_pack(key.shape) && self.limits.encoding(self.target, key.shape) == Encoding::Listpack =>
            {
                if saved.type_id == Type::ZiplistZset as u8 {
                    Type::ZiplistZset
                } else {
                    Type::ListpackZset
                }
            }
            _ => self.type_for(key.shape),
        }
    }

    fn stream_version(&self, state: &StreamState) -> u8 {
        state.saved_version.min(self.target.stream_version())
    }

    #[inline(always)]
    fn can_pack(&self, shape: &Shape) -> bool {
        self.target.has_listpacks() && shape.fields.longest.max(shape.values.longest) <= listpack::MAX_PORTABLE_STRING
    }

    #[inline(always)]
    fn type_for(&self, shape: &Shape) -> Type {
        let can_pack = self.can_pack(shape);
        match (shape.value_type, self.limits.encoding(self.target, shape)) {
            (ValueType::String | ValueType::Bitmap | ValueType::HyperLogLog, _) => Type::String,
            (ValueType::Stream, _) => Type::Stream,
            (ValueType::Hash, Encoding::Listpack) if can_pack => Type::ListpackHash,
            (ValueType::Hash, _) => Type::Hash,
            (ValueType::Set, Encoding::Intset) => Type::Intset,
            (ValueType::Set, Encoding::Listpack) if can_pack => Type::ListpackSet,
            (ValueType::Set, _) => Type::Set,
            (ValueType::Zset, _) => Type::Zset,
            (ValueType::List, _) => Type::List,
        }
    }

    #[inline(always)]
    fn write_value(&self, rdb_type: Type, key: &Key<'_>, out: &mut Blocks<'_>) -> Result<()> {
        let shape = key.shape;
        if let Some(extras) = key.extras
            && self.write_saved(rdb_type, key, extras, out)?
        {
            return Ok(());
        }
        match rdb_type {
            Type::String if shape.value_type == ValueType::Bitmap => {
                rdb::write_length(out.bytes(), shape.values.bytes);
                key.each_bitmap_block(|block| {
                    out.bytes().put(block);
                    out.make_room()
                })
            }
            Type::String => key.each(
                #[inline(always)]
                |entry| {
                    rdb::write_string_value(out.bytes(), entry.value);
                    Ok(())
                },
            ),
            Type::Stream => stream::write(key, self.limits.stream_node, self.back_lengths, 1, out),
            Type::ListpackHash => write_listpack::<true>(key, out.bytes()),
            Type::ListpackSet => write_listpack::<false>(key, out.bytes()),
            Type::Intset => {
                let mut members = Vec::with_capacity(shape.entries as usize);
                key.each(|entry| {
                    members.extend(integer::canonical(entry.field));
                    Ok(())
                })?;
                rdb::write_length(out.bytes(), intset::size(shape.entries, shape.fields.integer_width));
                intset::write(out.bytes(), &mut members, shape.fields.integer_width);
                Ok(())
            }
            Type::List | Type::Set | Type::Hash | Type::Zset => {
                rdb::write_length(out.bytes(), shape.entries);
                key.each(
                    #[inline(always)]
                    |entry| {
                        if rdb_type != Type::List {
                            rdb::write_string(out.bytes(), entry.field);
                        }
                        match rdb_type {
                            Type::List | Type::Hash => rdb::write_string(out.bytes(), entry.value),
                            Type::Zset => out.bytes().put(&entry.score().to_le_bytes()),
                            _ => {}
                        }
                        out.make_room()
                    },
                )
            }
            _ => unreachable!("only a key from a dump has the type {rdb_type:?}"),
        }
    }

    /// Writes a value from a dump, if it has more than its entries or can be copied as it is. That keeps it compressed.
    #[inline(never)]
    fn write_saved(&self, rdb_type: Type, key: &Key<'_>, extras: &Extras<'_>, out: &mut Blocks<'_>) -> Result<bool> {
        if let Some(state) = extras.stream {
            stream::write(key, self.limits.stream_node, self.back_lengths, self.stream_version(state), out)?;
        } else if let Some(expiries) = extras.field_expiries {
            write_expiring_hash(rdb_type, key.shape.entries, expiries, out)?;
        } else if let Some(saved) = extras.saved.filter(|saved| saved.type_id == rdb_type as u8) {
            for block in saved.bytes.chunks(COPY_BYTES) {
                out.bytes().put(block);
                if saved.bytes.len() > COPY_BYTES {
                    extras.release.inspect(|release| release(block));
                    out.make_room()?;
                }
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

fn write_expiring_hash(rdb_type: Type, fields: u64, expiries: FieldExpiries<'_>, out: &mut Blocks<'_>) -> Result<()> {
    let (earliest, is_valkey) = (expiries.earliest.0, rdb_type == Type::ValkeyExpiringHash);
    if !is_valkey {
        out.bytes().put(&earliest.to_le_bytes());
    }
    rdb::write_length(out.bytes(), fields);
    expiries.fields.each(&mut |entry, expiry| {
        if !is_valkey {
            rdb::write_length(out.bytes(), expiry.map_or(0, |expiry| expiry.0 - earliest + 1));
        }
        rdb::write_string(out.bytes(), entry.field);
        rdb::write_string(out.bytes(), entry.value);
        if is_valkey {
            out.bytes().put(&expiry.map_or(-1, |expiry| expiry.0 as i64).to_le_bytes());
        }
        out.make_room()
    })
}

/// The thresholds keep a listpack small, so it is made whole in memory.
#[inline(always)]
fn write_listpack<const HAS_VALUES: bool>(key: &Key<'_>, out: &mut Buffer) -> Result<()> {
    let shape = key.shape;
    rdb::write_length(out, shape.listpack_size());
    let mut listpack =
        listpack::Builder::new(out, shape.listpack_size() as usize, shape.entries << u8::from(HAS_VALUES));
    let has_integer_fields = shape.fields.integers > 0;
    key.each(
        #[inline(always)]
        |entry| {
            listpack.push(if has_integer_fields { Element::of(entry.field) } else { Element::String(entry.field) });
            if HAS_VALUES {
                listpack.push(Element::of(entry.value));
            }
            Ok(())
        },
    )?;
    listpack.finish();
    Ok(())
}
