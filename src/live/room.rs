//! Whether a load fits below each master's `maxmemory`.

use super::batch::Batch;
use super::connection::{Connection, pause};
use super::dispatch::{Line, dispatch_with_expired};
use super::link::Link;
use super::mode::Mode;
use super::outcome::ServerMemory;
use super::restoring::Loader;
use super::send::Sending;
use crate::base::error::{Error, Result};
use crate::base::units::Size;
use crate::pipeline::Dataset;
use std::time::{Duration, Instant};

/// What a load asks of one master.
#[derive(Clone, Copy)]
pub struct Need {
    /// The most by which its data grows.
    pub bytes: u64,
    pub sent_bytes: u64,
}

/// Fails if the keys and the replication backlog that they fill may not fit. `servers` go with `lines`.
pub fn check_room(
    dataset: &Dataset<'_>,
    loader: &Loader,
    mode: Mode,
    servers: &[ServerMemory],
    lines: &mut [Sending<'_>],
) -> Result<()> {
    let check = |server: &ServerMemory, backlog_growth| {
        check(server, server.estimated_peak_bytes, backlog_growth).map_err(|error| {
            error.and_hint(match mode {
                Mode::Swap => "--swap needs room for both copies, and --sync only for the difference",
                _ => "if the server already holds most of these keys, use --sync, or add --no-memory-check",
            })
        })
    };
    servers.iter().try_for_each(|server| check(server, 0))?;
    let unfilled = lines.iter_mut().map(unfilled_backlog).collect::<Result<Vec<_>>>()?;
    if servers.iter().zip(&unfilled).all(|(server, &unfilled)| check(server, unfilled).is_ok()) {
        return Ok(());
    }
    // A small load fills only a part of a large backlog.
    let mut sent: Vec<_> = servers.iter().map(|_| Counting(0)).collect();
    dispatch_with_expired(
        dataset,
        "checking",
        None,
        &mut sent,
        |key, outbox| loader.write(key, outbox),
        |key, outbox| loader.commands.delete(key, outbox),
    )?;
    let growth = unfilled.iter().zip(sent).map(|(&unfilled, Counting(bytes))| unfilled.min(replicated(bytes)));
    servers.iter().zip(growth).try_for_each(|(server, growth)| check(server, growth))
}

/// The same for a load that sends only what differs, and has these `needs`.
pub fn check_room_for_patches(needs: &[Need], servers: &[ServerMemory], lines: &mut [Sending<'_>]) -> Result<()> {
    let mut masters = needs.iter().zip(servers).zip(lines);
    masters.try_for_each(|((need, server), line)| {
        check(server, need.bytes, unfilled_backlog(line)?.min(replicated(need.sent_bytes)))
    })
}

/// `UNLINK` leaves a large key to another thread. Other clients may keep that busy, so the wait has a limit.
pub fn wait_until_freed(link: &mut Link<'_>) -> Result<()> {
    let started = Instant::now();
    while link.with(Connection::info)?.and_then(|info| info.get::<u64>("lazyfree_pending_objects")) > Some(0)
        && started.elapsed() < link.rules.timeout
    {
        pause(Duration::from_millis(10), link.rules.control)?;
    }
    Ok(())
}

/// Replicas get some commands in a longer form, such as an expiry as a moment.
fn replicated(sent_bytes: u64) -> u64 {
    sent_bytes + sent_bytes / 4
}

/// By how much a master's replication backlog can still grow.
///
/// Up to `repl-backlog-size` it counts toward `maxmemory`, and what a slow replica holds back beyond that
/// does not. Redis 6.2 allocates all of it at once, and later releases as writes arrive.
fn unfilled_backlog(line: &mut Sending<'_>) -> Result<u64> {
    let info = line.router.links[0].with(Connection::info)?;
    let field = |name| info.as_ref().and_then(|info| info.get::<u64>(name)).unwrap_or(0);
    let size = if field("repl_backlog_active") == 1 { field("repl_backlog_size") } else { 0 };
    Ok(size.saturating_sub(field("mem_replication_backlog")))
}

fn check(server: &ServerMemory, growth: u64, backlog_growth: u64) -> Result<()> {
    let needed = growth + backlog_growth;
    let Some(free) = server.free_bytes.filter(|&free| needed > free) else { return Ok(()) };
    let backlog = match backlog_growth {
        0 => String::new(),
        bytes => format!(", with {} for the replication backlog", Size(bytes)),
    };
    Err(Error::server(format!(
        "{} has {} free below its maxmemory, and the load needs {}{backlog}; nothing was sent",
        server.address,
        Size(free),
        Size(needed)
    ))
    .with_hint("raise maxmemory, or see whether `rdbforge plan` finds a smaller layout"))
}

/// A line that sends nothing, and counts the bytes.
struct Counting(u64);

impl Line for Counting {
    type Detail = <Sending<'static> as Line>::Detail;

    fn take(&mut self, batch: &Batch<Self::Detail>) -> Result<()> {
        self.0 += batch.bytes.len() as u64;
        Ok(())
    }
}
