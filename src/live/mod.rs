//! Running servers: loading a job into them, and checking that they hold it.
