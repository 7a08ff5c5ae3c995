//! Looking, before anything is written, for keys that a load would add to a second time, or empty.

use super::batch::{Batch, Outbox};
use super::deployment::LiveDeployment;
use super::dispatch::{Line, dispatch, dispatch_with_expired};
use super::router::{Reply, Router};
use crate::base::error::{Error, Result, excerpt};
use crate::base::units::Count;
use crate::data::key::Key;
use crate::data::value::ValueType;
use crate::format::resp;
use crate::format::stream::{Id, Message};
use crate::output::commands::{harm_of_repeating, length_command};
use crate::pipeline::{Dataset, Setup};
use redis::Value;

const CHOICE: &str = "add --merge if the input has only new records, which are then added to what is there; \
                      or --replace if it has all of them, as what the keys hold now is then dropped";

/// What a second merge of the job would do, as words that follow "would". `None` if it changes nothing.
pub fn harm_of_loading_twice(setup: &Setup) -> Option<String> {
    harm_of_repeating(setup.layouts())
        .or_else(|| setup.dumps.as_ref().map(|_| "add to any lists and streams twice".into()))
}

/// Fails if a counter, list, stream or appended string exists already, unless the job says what to do
/// about that. Even a merge fails if a stream is already past the job's first id.
pub fn check_existing(deployment: &LiveDeployment<'_>, dataset: &Dataset<'_>, rate: Option<Count>) -> Result<()> {
    let (setup, output) = (&deployment.setup, &deployment.setup.output);
    let has_streams = setup.dumps.is_some() || setup.layouts().any(|layout| layout.value_type() == ValueType::Stream);
    if output.replace || if output.merge { !has_streams } else { harm_of_loading_twice(setup).is_none() } {
        return Ok(());
    }
    let mut lines: Vec<_> = deployment.routers().map(Looking).collect();
    let outcome = match output.merge {
        true => dispatch(dataset, "checking", rate, &mut lines, ask_for_later_ids),
        false => {
            dispatch_with_expired(dataset, "checking", rate, &mut lines, ask_whether_it_exists, ask_whether_it_exists)
        }
    };
    outcome.map_err(|error| error.amend(|message| format!("{message}; nothing was sent")))
}

/// Fails if swapping the job's buckets would delete most of their ids, as a partial update does.
pub fn check_buckets(deployment: &LiveDeployment<'_>, dataset: &Dataset<'_>, rate: Option<Count>) -> Result<()> {
    let layouts = deployment.setup.layouts().filter(|layout| layout.has_buckets());
    let types: Vec<_> = layouts.map(|layout| layout.value_type()).collect();
    if types.is_empty() {
        return Ok(());
    }
    // The length of an appended bucket is in bytes.
    let width = deployment.setup.layouts().find_map(|layout| layout.packed_entries()).map(|it| it.width as u64);
    let mut lines: Vec<_> = deployment.routers().map(|router| Weighing { router, held: 0, brought: 0 }).collect();
    let outcome = dispatch(dataset, "checking", rate, &mut lines, |key, outbox| {
        let command: &[u8] = match key.shape.value_type {
            other if !types.contains(&other) => return Ok(()),
            ValueType::Bitmap => b"BITCOUNT",
            value_type => length_command(value_type),
        };
        resp::write_command(&mut outbox.batch().bytes, &[command, key.name]);
        let per_id = width.filter(|_| key.shape.value_type == ValueType::String);
        outbox.push(per_id.map_or((key.shape.entries, 1), |width| (key.shape.values.bytes / width, width)), 1)
    });
    outcome.map_err(|error| error.amend(|message| format!("{message}; nothing was sent")))?;
    let (held, brought) = lines.iter().fold((0, 0), |sums, line| (sums.0 + line.held, sums.1 + line.brought));
    if held <= 2 * brought {
        return Ok(());
    }
    let (held, brought) = (Count(held), Count(brought));
    let update = if width.is_some() { "give --merge in place of --replace" } else { "leave --replace out" };
    Err(Error::server(format!("--replace would swap buckets that hold {held} ids for {brought}; nothing was sent"))
        .with_hint(format!("to update some ids and keep the others, {update}; to delete the others, add --force")))
}

/// The line of one master, which adds up the entries that its keys have and those that the job has for them.
struct Weighing<'a> {
    router: Router<'a>,
    held: u64,
    brought: u64,
}

impl Line for Weighing<'_> {
    /// The job's ids for a key, and what each id adds to the key's length.
    type Detail = (u64, u64);

    fn take(&mut self, batch: &Batch<(u64, u64)>) -> Result<()> {
        for (item, reply) in batch.items.iter().zip(self.router.read(batch)?) {
            // A key of another type is no bucket, and a user who may not read may still replace.
            if let Reply::Done(Value::Int(held @ 1..)) = reply {
                self.held += held as u64 / item.detail.1;
                self.brought += item.detail.0;
            }
        }
        Ok(())
    }
}

pub fn exists_already(router: &Router<'_>, key: &[u8]) -> Error {
    Error::server(format!("the key {} exists on {}, and the load would add to it", excerpt(key), router.master()))
        .with_hint(CHOICE)
}

/// What must not be there.
enum Obstacle {
    Key,
    MessageFrom(Id),
}

fn ask_whether_it_exists(key: &Key<'_>, out: &mut Outbox<'_, Obstacle>) -> Result<()> {
    if !key.folds.accumulate() {
        return Ok(());
    }
    // A stream that has been emptied still remembers its last id.
    let value_type = key.shape.value_type;
    let name = if value_type == ValueType::Stream { b"EXISTS" } else { length_command(value_type) };
    resp::write_command(&mut out.batch().bytes, &[name, key.name]);
    out.push(Obstacle::Key, 1)
}

fn ask_for_later_ids(key: &Key<'_>, out: &mut Outbox<'_, Obstacle>) -> Result<()> {
    let mut is_first = true;
    if key.shape.value_type != ValueType::Stream {
        return Ok(());
    }
    key.each(|entry| {
        if !std::mem::take(&mut is_first) {
            return Ok(());
        }
        let id = Message::read(entry.value).id;
        let from = id.to_string();
        resp::write_command(&mut out.batch().bytes, &[b"XRANGE", key.name, from.as_bytes(), b"+", b"COUNT", b"1"]);
        out.push(Obstacle::MessageFrom(id), 1)
    })
}

/// The line of one master.
struct Looking<'a>(Router<'a>);

impl Line for Looking<'_> {
    type Detail = Obstacle;

    fn take(&mut self, batch: &Batch<Obstacle>) -> Result<()> {
        let router = &mut self.0;
        for (item, reply) in batch.items.iter().zip(router.read(batch)?) {
            let key = batch.key(item);
            match (&item.detail, reply) {
                (_, Reply::Done(Value::Int(0))) => {}
                (_, Reply::Done(Value::Array(messages))) if messages.is_empty() => {}
                // The server still refuses the ids when they come.
                (Obstacle::MessageFrom(_), Reply::Refused(error)) if error.code() == "NOPERM" => {}
                (Obstacle::Key, Reply::Refused(error)) if error.code() == "NOPERM" => {
                    let hint = format!("allow the user to read whether the key exists; or {CHOICE}");
                    return Err(router.refusal(key, &error).with_hint(hint));
                }
                (_, Reply::Refused(error)) => return Err(router.refusal(key, &error)),
                (Obstacle::Key, _) => return Err(exists_already(router, key)),
                (Obstacle::MessageFrom(id), _) => {
                    let (key, master) = (excerpt(key), router.master());
                    return Err(Error::server(format!(
                        "the stream {key} on {master} has reached the job's first id, {id}, and its ids must increase"
                    ))
                    .with_hint("load only later records, which --where can pick, or swap each key with --replace"));
                }
            }
        }
        Ok(())
    }
}
