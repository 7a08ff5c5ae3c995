//! What passes between stages: batches and columns from the input to the layout, records from the
//! layout to grouping, and shapes from grouping to the encoders and the model.

pub mod batch;
pub mod column;
pub mod packing;
pub mod record;
pub mod shape;
