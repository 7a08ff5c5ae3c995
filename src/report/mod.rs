//! What a job tells its user. The `result` prints as `text`, as JSON or as `html`.

mod context;
mod html;
mod parts;
mod result;
mod terminal;
mod text;

pub use crate::forecast::{Bar, MemoryReport, Spread, Usage};
pub use crate::model::EncodingReport;
pub use crate::output::{Delivery, ShardFile};
pub(crate) use context::Context;
pub(crate) use html::{ChartedCandidate, Page};
pub(crate) use parts::{counted, percent};
pub(crate) use result::VERSION;
pub use result::{
    Advice, Change, Database, LargeKey, Prefix, PrefixChange, Projection, Report, ShardReport, Share, Topic, Unpriced,
};
