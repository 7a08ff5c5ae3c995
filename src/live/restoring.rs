//! Sending a key as one `RESTORE`, which a server takes several times faster than the key's commands.
//!
//! Without `REPLACE`, a server refuses it for a key that exists, and nothing has changed. So it is tried first,
//! and a copy of the key goes along, from which the master's thread makes the commands if it has to.

use super::batch::Outbox;
use super::deployment::LiveDeployment;
use super::held::has_extras;
use crate::base::error::Result;
use crate::data::action::Fold;
use crate::data::key::Key;
use crate::data::value::ValueType;
use crate::format::{listpack, resp};
use crate::output::RestoreEncoder;
use crate::output::commands::{Commands, Effect, Increments, StepInfo, Steps, length_command};
use crate::target::Server;
use crate::target::steps::fits_one_step;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use xxhash_rust::xxh3::xxh3_64;

/// `SET` is faster for a shorter string. A longer one it may leave in a read buffer that is too large.
const LONG_STRING: u64 = 32 << 10;
/// Where most keys exist, one in this many is still tried, to notice when that ends.
const SAMPLED: u64 = 64;

/// Turns keys into the steps of a load.
pub struct Loader {
    pub commands: Commands,
    /// One for each shard.
    masters: Vec<Master>,
}

struct Master {
    /// `None` if it takes no `RESTORE`.
    encoder: Option<RestoreEncoder>,
    has_transactions: bool,
    /// Whether it has lately declined most keys, so that trying would only send them twice.
    is_crowded: AtomicBool,
}

impl Loader {
    pub fn new(deployment: &LiveDeployment<'_>) -> Self {
        let setup = &deployment.setup;
        let masters = deployment.facts.iter().zip(&deployment.servers).map(|(facts, server)| Master {
            encoder: facts.takes_restore.then(|| RestoreEncoder::for_server(server, setup)),
            has_transactions: facts.has_transactions,
            is_crowded: AtomicBool::new(false),
        });
        // The oldest master takes the fewest options.
        let target = deployment.servers.iter().map(Server::file_target).min().expect("there is a master");
        Self {
            commands: Commands { replace: setup.output.replace, interactive: true, target },
            masters: masters.collect(),
        }
    }

    /// Tells how the latest keys that were tried on `shard` fared.
    pub fn note_tries(&self, shard: usize, tried: u64, declined: u64) {
        self.masters[shard].is_crowded.store(declined > tried / 2, Relaxed);
    }

    #[inline]
    fn encoder_for(&self, key: &Key<'_>) -> Option<&RestoreEncoder> {
        let shape = key.shape;
        let suits = match shape.value_type {
            _ if has_extras(key) => true,
            ValueType::String => shape.values.bytes >= LONG_STRING,
            // Releases pack a longer string in different ways, and a stream has no plain form.
            ValueType::Stream => shape.fields.longest.max(shape.values.longest) <= listpack::MAX_PORTABLE_STRING,
            _ => true,
        };
        self.masters[key.shard].encoder.as_ref().filter(|_| suits && fits_one_step(shape))
    }

    /// Merges into the key, or replaces it, as the job says.
    #[inline]
    pub fn write(&self, key: &Key<'_>, out: &mut Outbox<'_, StepInfo>) -> Result<()> {
        let (master, replaces, shape) = (&self.masters[key.shard], self.commands.replace, key.shape);
        let is_tried = match has_extras(key) {
            // Commands cannot say all of it.
            true => !replaces,
            false => !master.is_crowded.load(Relaxed) || xxh3_64(key.name).is_multiple_of(SAMPLED),
        };
        let adds = !replaces && key.folds.accumulate();
        // What shows whether increments have arrived cannot show that for other writes too.
        let is_mixed = adds && key.folds.contains(Fold::Sum) && key.folds.only().is_none();
        let is_wanted = !is_mixed && (is_tried || replaces && master.has_transactions);
        let Some(encoder) = self.encoder_for(key).filter(|_| is_wanted) else { return self.commands.write(key, out) };

        // There are no commands to fall back on for a module's value.
        let records = if key.extras.is_some_and(|extras| extras.opaque.is_some()) { 0..0 } else { out.hold(key)? };
        let (mut step, value_type, start) = (whole(key), shape.value_type, out.bytes().len());
        if adds && key.folds.contains(Fold::Sum) {
            step.effect = Effect::Adds(Increments { value_type, start: records.start, end: records.end });
        } else if adds {
            step.effect =
                Effect::Appends(if value_type == ValueType::String { shape.values.bytes } else { shape.entries });
            resp::write_command(out.bytes(), &[length_command(value_type), key.name]);
            step.probe = out.bytes().len() - start;
        }
        if is_tried {
            encoder.write_command(key, false, out.bytes())?;
        } else {
            // REPLACE would free the old value while every client waits.
            resp::write_command(out.bytes(), &[b"MULTI"]);
            resp::write_command(out.bytes(), &[b"UNLINK", key.name]);
            encoder.write_command(key, false, out.bytes())?;
            resp::write_command(out.bytes(), &[b"EXEC"]);
            step.commands = 4;
        }
        out.end_step(step)
    }

    /// For a job that replaces keys, and a key that does not exist or is a module's. The steps need no copy of it.
    pub fn write_new(&self, key: &Key<'_>, out: &mut impl Steps) -> Result<()> {
        let Some(encoder) = self.encoder_for(key) else { return self.commands.write(key, out) };
        encoder.write_command(key, true, out.bytes())?;
        out.end_step(whole(key))
    }
}

fn whole(key: &Key<'_>) -> StepInfo {
    StepInfo { commands: 1, entries: key.shape.entries, ends_key: true, ..StepInfo::default() }
}
