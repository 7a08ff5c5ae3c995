//! Dumps as a job's data.
//!
//! `open` finds them, and `take` chooses their keys and notes what else they hold (`inventory`, `support`). To sort
//! keys and to bring together those of one name, each key travels whole through grouping (`whole`, `sort`), and is
//! decoded on the way out (`join`). One dump that is only measured needs none of that (`stream`).

mod inventory;
mod join;
mod open;
mod sort;
mod stream;
mod support;
mod take;
mod whole;

pub use inventory::{DumpReport, Inventory};
pub use open::{Dumps, without_layout_advice};
pub use sort::WholeKeys;
pub use take::Reading;
