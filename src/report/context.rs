//! What the text and the pages need to know of a job, and the JSON leaves out.

use crate::job::OutputFormat;
use crate::layout::Layout;
use crate::pipeline::Setup;
use crate::target::Target;

#[derive(Clone, Debug)]
pub(crate) struct Context {
    /// The server that the job is for, or else the one that saved its dumps.
    pub target: Option<Target>,
    /// The oldest server that loads the output of a job for any server, unless all do.
    oldest: Option<Target>,
    /// Whether `plan` has other layouts to try.
    pub can_be_planned: bool,
}

impl Context {
    pub fn of(setup: &Setup) -> Self {
        let server = &setup.deployment.server;
        let target = server.target.or(server.saved_by);
        let is_for_some = target.is_none() && setup.output.format != OutputFormat::Resp;
        Self {
            target,
            oldest: is_for_some.then(|| server.file_target()),
            can_be_planned: setup.sources.len() == 1
                && setup.layouts().any(Layout::suits_buckets)
                && !setup.layouts().any(Layout::only_expires),
        }
    }

    /// Whether checks and advice are about `target`. Beside a dump's own server, the others are only to compare.
    pub fn judges(&self, target: Target) -> bool {
        self.target.is_none_or(|own| own == target)
    }

    pub fn loads_on(&self, target: Target) -> bool {
        self.oldest.is_none_or(|oldest| target >= oldest)
    }
}
