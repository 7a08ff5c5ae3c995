//! From the shapes of keys to the memory that each server needs for them.
