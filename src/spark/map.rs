//! A map task: one partition, as an Arrow stream on standard input, to blocks.

use super::block::{Receipt, Sender};
use super::spec::{Routes, Spec};
use crate::base::control::Control;
use crate::base::copy::Buffer;
use crate::base::error::{Error, Result};
use crate::data::batch::Source;
use crate::input;
use crate::pipeline::Setup;
use std::io::Write;
use std::path::Path;
use xxhash_rust::xxh3::Xxh3;

/// A block ends with the record that brings it to this many bytes, or sooner if memory is short.
const BLOCK_BYTES: usize = 256 << 10;

/// Messages about a record name its partition.
fn rows(setup: &Setup, partition: u32) -> Result<Box<dyn Source>> {
    let mut options = setup.source().options.clone();
    options.stdin_name = Some(format!("partition {partition}").into());
    input::open(&["-".into()], options)
}

/// The widths that the first good record of `partition` gives to digests, if it has one.
pub fn probe(spec: &Spec, scratch: &Path, partition: u32, control: &Control) -> Result<Option<Vec<usize>>> {
    let setup = spec.setup(1, scratch, control)?;
    setup.ingest(&mut *rows(&setup, partition)?)?;
    Ok(setup.source().program.widths().map(<[usize]>::to_vec))
}

/// Writes the streams of `partition`, once it has read all of its rows. `scratch` takes temporary files.
///
/// Each stream has its records in input order. None is folded here, since what a write does can depend on
/// those in earlier partitions.
pub fn map(
    spec: &Spec,
    scratch: &Path,
    partition: u32,
    cores: usize,
    out: impl Write,
    control: &Control,
) -> Result<()> {
    let setup = spec.setup(cores, scratch, control)?;
    let allowance = setup.resources.allowance / 2;
    let (store, intake) = setup.ingest_in_order(&mut *rows(&setup, partition)?, allowance)?;
    let routes = Routes::new(&setup.deployment.sharding, spec.parts);
    let block_bytes = BLOCK_BYTES.min(allowance as usize / routes.reducers());
    let mut blocks: Vec<_> = (0..routes.reducers()).map(|_| Buffer::default()).collect();
    let (mut sender, mut digest) = (Sender::new(out, partition, routes.reducers()), Xxh3::new());
    store.each(control, |record| {
        let reducer = routes.reducer_of(record.lane);
        let (start, block) = (blocks[reducer].len(), &mut blocks[reducer]);
        record.put(block);
        digest.update(&block[start..]);
        if block.len() >= block_bytes {
            sender.records(reducer, &std::mem::take(block))?;
        }
        Ok(())
    })?;
    for (reducer, block) in blocks.iter().enumerate().filter(|(_, block)| !block.is_empty()) {
        sender.records(reducer, block)?;
    }

    let read = |path| std::fs::read_to_string(path).map_err(|cause| Error::io("read", path, cause));
    sender.finish(Receipt {
        records: intake.records,
        rejected: intake.rejected,
        filtered: intake.filtered,
        cells_left_out: intake.cells_left_out,
        writes: intake.writes,
        digest: digest.digest(),
        rejects: setup.output.rejects.as_ref().map(read).transpose()?.unwrap_or_default(),
    })
}
