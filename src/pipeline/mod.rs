//! A job's two halves: [`Setup::ingest`] reads all input into a store, and [`Dataset::drain`] hands
//! its keys to whatever writes, prices, loads or checks them.

mod dataset;
mod dumps;
mod emit;
mod gather;
mod ingest;
mod intake;
mod known;
mod rejects;
mod rows;
mod sequence;
mod setup;

pub use dataset::{Dataset, Drained};
pub use dumps::{DumpReport, Inventory, without_layout_advice};
pub use intake::Intake;
pub use rejects::rejects_destination;
pub use setup::{Setup, SourceSetup};
