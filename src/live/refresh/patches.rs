//! The steps of a refresh, kept in a temporary file until they may be sent, and what they will cost.

use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::base::units::Count;
use crate::data::action::{Action, Fold};
use crate::data::key::Key;
use crate::data::record::Record;
use crate::data::value::ValueType;
use crate::forecast::Servers;
use crate::live::batch::Batch;
use crate::live::deployment::LiveDeployment;
use crate::live::dispatch::feed;
use crate::live::held::Place;
use crate::live::restoring::Loader;
use crate::live::room::{Need, wait_until_freed};
use crate::live::send::Sending;
use crate::live::spool::BlockFile;
use crate::model::{Census, Cohort, Conditions};
use crate::output::commands::{Effect, StepInfo};
use std::ops::Range;
use std::sync::Mutex;

pub struct Patches<'a> {
    pub deployment: &'a LiveDeployment<'a>,
    pub loader: &'a Loader,
    /// Whether a key whose value differs is swapped whole.
    pub replaces: bool,
    /// `None` if memory is not to be counted.
    servers: Option<Servers<'a>>,
    file: BlockFile,
    blocks: Mutex<Vec<Block>>,
    /// One for each shard.
    accounts: Vec<Mutex<Account>>,
}

/// One batch in the file.
struct Block {
    shard: usize,
    is_removal: bool,
    place: Range<u64>,
}

/// What the steps do to one master.
#[derive(Default)]
struct Account {
    /// Keys that are written to.
    keys: u64,
    sent_bytes: u64,
    /// The keys that change, as they are and as they will be.
    censuses: Option<Box<[Census; 2]>>,
    /// What the master says that keys take which will be removed and were not read.
    freed_bytes: u64,
    /// The largest key that is built beside its old value.
    staged_bytes: u64,
}

impl<'a> Patches<'a> {
    pub fn new(deployment: &'a LiveDeployment<'a>, loader: &'a Loader, replaces: bool, counts_memory: bool) -> Self {
        Self {
            deployment,
            loader,
            replaces,
            servers: counts_memory.then(|| Servers::new(&deployment.setup)),
            file: BlockFile::new(&deployment.setup.resources.temp_dir),
            blocks: Mutex::default(),
            accounts: deployment.servers.iter().map(|_| Mutex::default()).collect(),
        }
    }

    /// Keeps the steps of `batch`, and empties it.
    pub(super) fn keep(&self, shard: usize, batch: &mut Batch<StepInfo>) -> Result<()> {
        if batch.items.is_empty() {
            return Ok(());
        }
        let mut block = Buffer::default();
        for item in &batch.items {
            let (key, value) = (batch.key(item), &batch.bytes[item.bytes.clone()]);
            let numbers = pack(&item.detail, item.db, item.begins_key);
            let (action, field) = (Action::new(ValueType::String, Fold::Last), numbers.as_flattened());
            Record { lane: item.slot.into(), action, expiry: &[], key, field, value }.put(&mut block);
        }
        let (place, is_removal) = (self.file.add(&block)?, batch.items.iter().all(|item| item.detail.deletes));
        self.blocks.lock().unwrap().push(Block { shard, is_removal, place });
        let mut account = self.accounts[shard].lock().unwrap();
        account.keys += batch.items.iter().filter(|item| item.begins_key && !item.detail.deletes).count() as u64;
        account.sent_bytes += batch.bytes.len() as u64;
        batch.clear();
        Ok(())
    }

    fn conditions(&self, shard: usize) -> Option<Conditions<'_>> {
        let server = &self.deployment.servers[shard];
        let conditions = self.servers.as_ref()?.shard(server.file_target(), shard);
        Some(Conditions { allocator: server.allocator, config: &server.config, ..conditions })
    }

    /// Counts the memory of a key that changes: what it is and what it will be, either of which may be nothing.
    pub(super) fn weigh(&self, shard: usize, keys: [Option<&Key<'_>>; 2], is_staged: bool) -> Result<()> {
        let Some(conditions) = self.conditions(shard) else { return Ok(()) };
        let account = &mut *self.accounts[shard].lock().unwrap();
        if let Some(new) = keys[1].filter(|_| is_staged) {
            account.staged_bytes = account.staged_bytes.max(conditions.price_key(&Cohort::of(new)));
        }
        let empty = || Box::new([(); 2].map(|()| Census::new(&conditions.config.limits)));
        let mut sides = account.censuses.get_or_insert_with(empty).iter_mut().zip(keys);
        sides.try_for_each(|(census, key)| key.map_or(Ok(()), |key| census.add_key(key)))
    }

    pub(super) fn free(&self, shard: usize, bytes: u64) {
        self.accounts[shard].lock().unwrap().freed_bytes += bytes;
    }

    /// For each master. Removals are sent first, so what they free is there for the rest.
    pub fn needs(&self) -> Vec<Need> {
        let need = |(shard, account): (usize, &Mutex<Account>)| {
            let account = account.lock().unwrap();
            let [old, new] =
                account.censuses.as_ref().zip(self.conditions(shard)).map_or([0; 2], |(both, conditions)| {
                    both.each_ref().map(|census| census.price(&conditions).used_bytes)
                });
            let growth = (new + account.staged_bytes).saturating_sub(old + account.freed_bytes);
            Need { bytes: growth, sent_bytes: account.sent_bytes }
        };
        self.accounts.iter().enumerate().map(need).collect()
    }

    /// For each master, the keys that are written to.
    pub fn keys(&self) -> Vec<u64> {
        self.accounts.iter().map(|account| account.lock().unwrap().keys).collect()
    }

    pub fn send(&self, rate: Option<Count>, lines: &mut [Sending<'_>]) -> Result<()> {
        let (setup, mut blocks) = (&self.deployment.setup, std::mem::take(&mut *self.blocks.lock().unwrap()));
        blocks.sort_by_key(|block| !block.is_removal);
        setup.control().begin("loading", Some(blocks.iter().map(|block| block.place.end - block.place.start).sum()));
        let (removals, writes) = blocks.split_at(blocks.partition_point(|block| block.is_removal));
        if removals.is_empty() || self.servers.is_none() {
            return self.send_blocks(&blocks, rate, lines);
        }
        // The memory check has counted on what these free.
        self.send_blocks(removals, rate, lines)?;
        lines.iter_mut().try_for_each(|line| wait_until_freed(&mut line.router.links[0]))?;
        self.send_blocks(writes, rate, lines)
    }

    fn send_blocks(&self, blocks: &[Block], rate: Option<Count>, lines: &mut [Sending<'_>]) -> Result<()> {
        let setup = &self.deployment.setup;
        feed(setup, rate, lines, |queues| {
            let (mut records, mut batch) = (Buffer::default(), Batch::default());
            for Block { shard, place, .. } in blocks {
                records.clear();
                self.file.read(place, &mut records)?;
                for (_, record) in Record::all(&records) {
                    let (step, db, begins_key) = unpack(record.field);
                    batch.bytes.put(record.value);
                    batch.push(Place { name: record.key, slot: record.lane as u16, db }, begins_key, step);
                    batch.entries += step.entries;
                    if batch.entries > queues.filling.entries {
                        queues.post(*shard, &mut batch)?;
                    }
                }
                // A step that holds back the next has ended its block.
                queues.post(*shard, &mut batch)?;
                setup.control().advance(records.len() as u64);
            }
            Ok(())
        })
    }
}

fn pack(step: &StepInfo, db: u32, begins_key: bool) -> [[u8; 8]; 6] {
    let (effect, length) = match step.effect {
        Effect::Repeatable => (0, 0),
        Effect::Stages(length) => (1, length),
        Effect::Swaps(length) => (2, length),
        Effect::Appends(_) | Effect::Adds(_) => unreachable!("a refresh merges into nothing"),
    };
    let flags = u64::from_le_bytes([effect, begins_key.into(), step.ends_key.into(), step.deletes.into(), 0, 0, 0, 0]);
    [flags, length, step.probe as u64, step.commands.into(), step.entries, db.into()].map(u64::to_le_bytes)
}

fn unpack(packed: &[u8]) -> (StepInfo, u32, bool) {
    let [flags, length, probe, commands, entries, db] =
        std::array::from_fn(|at| u64::from_le_bytes(packed.as_chunks().0[at]));
    let [effect, begins_key, ends_key, deletes, ..] = flags.to_le_bytes();
    let step = StepInfo {
        effect: [Effect::Repeatable, Effect::Stages(length), Effect::Swaps(length)][usize::from(effect)],
        probe: probe as usize,
        commands: commands as u32,
        entries,
        ends_key: ends_key == 1,
        deletes: deletes == 1,
        holds_next: false,
    };
    (step, db as u32, begins_key == 1)
}
