//! What a job tells its user. The `result` prints as `text`, as JSON, as `html` or as `markdown`.

mod context;
mod diff;
mod export;
mod files;
mod html;
mod markdown;
mod parts;
mod prefixes;
mod result;
mod terminal;
mod text;

pub use crate::compare::KeyChange;
pub use crate::forecast::{Bar, MemoryReport, Spread, Usage};
pub use crate::model::EncodingReport;
pub use crate::output::{Delivery, ShardFile};
pub use crate::pipeline::DumpReport;
pub(crate) use context::Context;
pub use diff::{Diff, DifferingKey};
pub use export::Exported;
pub(crate) use files::Page;
pub(crate) use html::ChartedCandidate;
pub(crate) use parts::{counted, percent};
pub(crate) use result::VERSION;
pub use result::{
    Advice, Change, Database, LargeKey, Prefix, PrefixChange, Projection, Report, ShardReport, Share, Topic, Unpriced,
};
