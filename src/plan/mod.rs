//! The search for a smaller layout.
