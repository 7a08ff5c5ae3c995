//! From a sample to the keys that more records would make.

pub(crate) mod fill;
