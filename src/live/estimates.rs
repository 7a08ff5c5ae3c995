//! What each master needs for a load.

use super::deployment::LiveDeployment;
use super::outcome::ServerMemory;
use super::send::Sending;
use crate::base::error::Result;
use crate::job::{Checks, Job};
use crate::measure::Meter;
use crate::pipeline::Dataset;
use crate::report::Report;
use crate::target::Server;

/// A master that is not what the job's report assumes, as in a cluster that is being upgraded, gets an estimate of
/// its own.
pub struct Estimates<'a> {
    deployment: &'a LiveDeployment<'a>,
    /// For each kind of server. The first is the job's.
    reports: Vec<(Server, Report)>,
}

impl<'a> Estimates<'a> {
    pub fn new(job: &Job, deployment: &'a LiveDeployment<'a>, dataset: &Dataset<'_>, report: &Report) -> Result<Self> {
        let mut reports = vec![(deployment.setup.deployment.server.clone(), report.clone())];
        for server in &deployment.servers {
            if reports.iter().any(|(known, _)| known.costs_as_much_as(server)) {
                continue;
            }
            let meter = Meter::for_server(&deployment.setup, server, &Checks::of_records(job))?;
            reports.push((server.clone(), meter.measure(dataset)?));
        }
        Ok(Self { deployment, reports })
    }

    pub fn memory(&self, lines: &mut [Sending<'_>]) -> Result<Vec<ServerMemory>> {
        let of_line = |(shard, line): (usize, &mut Sending<'_>)| {
            let server = &self.deployment.servers[shard];
            let (_, report) =
                self.reports.iter().find(|(known, _)| known.costs_as_much_as(server)).expect("each has one");
            self.deployment.memory(shard, &mut line.router.links[0], report)
        };
        lines.iter_mut().enumerate().map(of_line).collect()
    }
}
