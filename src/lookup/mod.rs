//! Where one record is on the server, and code that works it out in an application.

mod address;
mod code;
mod digests;
mod values;

pub use code::{Code, Language, code};

use crate::base::error::Result;
use crate::data::value::ValueType;
use crate::format::{slot::slot, words::escape};
use crate::job::{Job, deployment};
use crate::shard::{Lanes, Sharding};
use address::{Locator, Read, value_of};
use serde::ser::{Serialize, SerializeMap, Serializer};
use std::fmt;

/// Where one record is. Serialises as `--json` prints it, and displays as the command prints it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lookup {
    /// One for each layout that writes something for the record, and one more for each optional field that it
    /// has beside others. Never empty.
    pub queries: Vec<Query>,
}

/// Where one layout puts a record, and how to read it back.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Query {
    /// The key.
    pub key: Vec<u8>,
    /// The hash fields, members or bit offset. None where the query reads the whole key.
    pub fields: Vec<Vec<u8>>,
    /// If the key is a bucket of appended entries: what the record's entry starts with, and the width of each.
    /// Of several that match, the last counts.
    pub entry: Option<(Vec<u8>, usize)>,
    /// The key's cluster slot.
    pub slot: u16,
    /// The shard, counted from 0, if the job has a shard option.
    pub shard: Option<usize>,
    /// A `redis-cli` command line that a POSIX shell passes on unchanged, whatever the bytes.
    pub command: String,
    kind: ValueType,
}

/// Finds the record whose columns are `values` in the job's layouts and shards.
///
/// With numbered columns, the values are the record's columns in order. With named columns they are
/// `name=value`, or else stand in the order in which the layouts first use them. Columns that no
/// key, field or member needs may be left out, and so may optional ones. A list is given as one element.
///
/// Input is read only where `unhex` has no `width`: the first good record of local files then gives it, as in a build.
///
/// Of a job's [`sources`](Job::sources), each that has a place for the values gives its queries. To ask one alone,
/// pass its job from [`Job::one_source`].
pub fn lookup(job: &Job, values: &[impl AsRef<[u8]>]) -> Result<Lookup> {
    let (mut queries, mut misfit) = (Vec::new(), None);
    let sources = job.each_source()?.into_iter().map(|job| Ok((Locator::of(&job)?, job)));
    let mut sources = sources.collect::<Result<Vec<_>>>()?;
    // Another source would take `id=7` for a value as it stands.
    if sources.iter().any(|(address, _)| values::are_labelled(address, values)) {
        sources.retain(|(address, _)| values::are_labelled(address, values));
    }
    for (address, job) in sources {
        match in_one_source(&job, address, values) {
            Ok(found) => queries.extend(found.queries),
            Err(error) => misfit = misfit.or(Some(error)),
        }
    }
    match misfit.filter(|_| queries.is_empty()) {
        Some(error) if job.sources.len() > 1 => {
            Err(error.amend(|message| format!("the values fit no source: {message}")))
        }
        Some(error) => Err(error),
        None => Ok(Lookup { queries }),
    }
}

fn in_one_source(job: &Job, address: Locator, values: &[impl AsRef<[u8]>]) -> Result<Lookup> {
    let sharding = deployment::sharding(job)?;
    let record = values::record(&address, values)?;
    address.check_types(&record)?;
    let (address, _) = digests::pinned(job, address, Some(&record))?;
    let located = address.locate(&record)?;
    let (lanes, db) = (Lanes::new(&sharding), deployment::agreed_database(job.db, job.url.as_deref())?);
    let query = |(read, mut fields): (&Read, Vec<Vec<u8>>)| {
        let command = command_line(read, &fields, matches!(sharding, Sharding::Cluster(_)), db);
        let key = fields.remove(0);
        let (shard, slot) = lanes.place(lanes.lane(slot(&key), located.shard_value));
        let shard = (sharding != Sharding::Single).then_some(shard);
        let entry =
            read.entries.as_ref().map(|it| value_of(&it.id, &address.columns, &record).map(|id| (id, it.width)));
        Ok(Query { key, fields, entry: entry.transpose()?, slot, shard, command, kind: read.layout.value_type() })
    };
    let reads = address.reads.iter().zip(located.arguments).filter_map(|(read, arguments)| Some((read, arguments?)));
    Ok(Lookup { queries: reads.map(query).collect::<Result<_>>()? })
}

fn command_line(read: &Read, arguments: &[Vec<u8>], is_cluster: bool, db: Option<u32>) -> String {
    let db = db.map(|db| format!(" -n {db}")).unwrap_or_default();
    let mut words =
        vec![format!("redis-cli{}{db} --quoted-input {}", if is_cluster { " -c" } else { "" }, read.command)];
    words.extend(arguments.iter().map(|argument| format!("'\"{}\"'", escape(argument))));
    words.extend(read.rest.iter().map(|word| (*word).to_owned()));
    words.join(" ")
}

impl fmt::Display for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let blocks: Vec<_> = self.queries.iter().map(Query::to_string).collect();
        f.write_str(&blocks.join("\n"))
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = match self.kind {
            ValueType::Set | ValueType::Zset => "member",
            ValueType::Bitmap => "offset",
            _ => "field",
        };
        writeln!(f, "key     \"{}\"", escape(&self.key))?;
        self.fields.iter().try_for_each(|field| writeln!(f, "{noun:7} \"{}\"", escape(field)))?;
        if let Some((id, width)) = &self.entry {
            writeln!(f, "entry   \"{}\" starts it, at a multiple of {width} bytes; the last one counts", escape(id))?;
        }
        writeln!(f, "slot    {}", self.slot)?;
        self.shard.iter().try_for_each(|shard| writeln!(f, "shard   {shard}"))?;
        writeln!(f, "query   {}", self.command)
    }
}

impl Query {
    fn serialize_into<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        let hex = |bytes: &Vec<u8>| hex_simd::encode_to_string(bytes, hex_simd::AsciiCase::Lower);
        map.serialize_entry("key", &escape(&self.key))?;
        map.serialize_entry("key_hex", &hex(&self.key))?;
        map.serialize_entry("field", &self.fields.first().map(|field| escape(field)))?;
        map.serialize_entry("field_hex", &self.fields.first().map(hex))?;
        map.serialize_entry("fields_hex", &self.fields.iter().map(hex).collect::<Vec<_>>())?;
        if let Some((id, width)) = &self.entry {
            map.serialize_entry("entry_hex", &hex(id))?;
            map.serialize_entry("entry_width", width)?;
        }
        map.serialize_entry("slot", &self.slot)?;
        map.serialize_entry("shard", &self.shard)?;
        map.serialize_entry("command", &self.command)
    }
}

impl Serialize for Query {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        self.serialize_into(&mut map)?;
        map.end()
    }
}

/// The first query also stands at the top level, since most jobs have one layout.
impl Serialize for Lookup {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        self.queries.iter().take(1).try_for_each(|first| first.serialize_into(&mut map))?;
        map.serialize_entry("queries", &self.queries)?;
        map.end()
    }
}
