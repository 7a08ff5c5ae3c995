//! The choice of an encoder for each output format.

use super::commands::Commands;
use super::patch::Patcher;
use super::rdb::RdbEncoder;
use super::restore::RestoreEncoder;
use super::writer::{Encoder, Sink, Writer};
use crate::base::error::Result;
use crate::data::consumer::Consumer;
use crate::group::Totals;
use crate::job::OutputFormat;
use crate::pipeline::{Dataset, Setup};
use std::sync::Mutex;

/// Encodes every key in the job's format for `sink`, and hands it to `also` in the same pass.
pub fn write<C: Consumer>(
    dataset: &Dataset<'_>,
    sink: &Mutex<dyn Sink + '_>,
    also: &C,
) -> Result<(Totals, Vec<C::State>)> {
    fn with<C: Consumer>(
        encoder: impl Encoder,
        dataset: &Dataset<'_>,
        sink: &Mutex<dyn Sink + '_>,
        also: &C,
    ) -> Result<(Totals, Vec<C::State>)> {
        let writer = Writer::new(encoder, sink, dataset.setup.resources.piece() as usize);
        drain(dataset, also, &writer)
    }
    fn drain<C: Consumer>(dataset: &Dataset<'_>, also: &C, writer: &impl Consumer) -> Result<(Totals, Vec<C::State>)> {
        let (totals, states) = dataset.drain("writing", &(also, writer))?;
        Ok((totals, states.into_iter().map(|(state, _)| state).collect()))
    }
    let Setup { deployment, output, expiry, .. } = dataset.setup;
    let rdb = RdbEncoder::new(&deployment.server, expiry.started);
    let commands = Commands { replace: output.replace, interactive: false, target: deployment.server.file_target() };
    match output.format {
        OutputFormat::Rdb | OutputFormat::Aof => with(rdb, dataset, sink, also),
        OutputFormat::Restore => with(RestoreEncoder::new(rdb, commands), dataset, sink, also),
        OutputFormat::Resp if output.is_patch => {
            let writer = Writer::new(commands, sink, dataset.setup.resources.piece() as usize);
            drain(dataset, also, &Patcher { setup: dataset.setup, commands, writer })
        }
        OutputFormat::Resp => with(commands, dataset, sink, also),
    }
}
