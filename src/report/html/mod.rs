//! The report as one web page that needs no other file.

mod charts;
mod page;
mod svg;

pub(crate) use charts::ChartedCandidate;
pub(super) use page::{render, shows_failed_check};
