//! Finding the keys that match `--match` and are not the job's.
//!
//! Neither the job's names nor the servers' need fit in memory. Both are spread over parts by their hash, and
//! one part is read back at a time.

use super::deployment::LiveDeployment;
use super::held::Place;
use super::scan;
use super::spool::{BlockFile, Spool};
use crate::base::copy::Buffer;
use crate::base::error::{Error, Result};
use crate::data::action::{Action, Fold};
use crate::data::key::Key;
use crate::data::record::Record;
use crate::data::value::ValueType;
use crate::format::slot::slot;
use crate::job::dumps::KeyFilter;
use rustc_hash::FxHashSet;
use std::sync::{Arc, Mutex};
use xxhash_rust::xxh3::xxh3_64;

const PARTS: u64 = 256;
const BLOCK_BYTES: usize = 4 << 10;
/// The value of the record of a name that a server has. That of the job's has none.
const ON_SERVER: &[u8] = b"s";

pub struct Roster<'a> {
    deployment: &'a LiveDeployment<'a>,
    pub filter: KeyFilter,
    parts: Vec<Mutex<Spool>>,
}

impl<'a> Roster<'a> {
    pub fn new(deployment: &'a LiveDeployment<'a>, filter: KeyFilter) -> Result<Self> {
        if deployment.topology.is_partial() {
            return Err(Error::server(
                "the cluster refuses CLUSTER SLOTS, so --match cannot find the keys of every master",
            )
            .with_hint("allow the user +cluster|slots"));
        }
        let file = Arc::new(BlockFile::new(&deployment.setup.resources.temp_dir));
        let parts = (0..PARTS).map(|_| Mutex::new(Spool::new(file.clone(), BLOCK_BYTES))).collect();
        Ok(Self { deployment, filter, parts })
    }

    /// Notes one of the job's keys.
    #[inline]
    pub fn add(&self, key: &Key<'_>) -> Result<()> {
        self.put(key.shard, key.db, key.name, &[])
    }

    fn put(&self, shard: usize, db: u32, key: &[u8], value: &[u8]) -> Result<()> {
        let (action, field) = (Action::new(ValueType::String, Fold::Last), &db.to_le_bytes());
        let record = Record { lane: shard as u32, action, expiry: &[], key, field, value };
        self.parts[(xxh3_64(key) % PARTS) as usize].lock().unwrap().put(record)
    }

    /// Scans the job's databases, once its keys have all been added. Calls `each` once for every other key that
    /// matches, with its shard.
    pub fn each_extra(&self, mut each: impl FnMut(usize, Place<'_>) -> Result<()>) -> Result<()> {
        let pattern = if let [only] = &self.filter.matching[..] { Some(&only[..]) } else { None };
        scan::each_key(self.deployment, pattern, |shard, db, name| match self.filter.takes(name) {
            true => self.put(self.deployment.topology.owner(slot(name)).unwrap_or(shard), db, name, ON_SERVER),
            false => Ok(()),
        })?;
        let mut records = Buffer::default();
        for part in &self.parts {
            self.deployment.setup.control().check()?;
            records.clear();
            part.lock().unwrap().each_block(|block| {
                records.put(block);
                Ok(())
            })?;
            let mut known = FxHashSet::default();
            for (_, Record { lane, key, field, value, .. }) in Record::all(&records) {
                let db = u32::from_le_bytes(field.try_into().expect("four bytes"));
                if known.insert((lane, db, key)) && value == ON_SERVER {
                    each(lane as usize, Place { name: key, slot: slot(key), db })?;
                }
            }
        }
        Ok(())
    }
}
