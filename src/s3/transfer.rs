//! What moving data to or from S3 may use.

use crate::base::control::Control;
use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct Transfer {
    /// Bytes for what is on its way.
    pub memory: u64,
    /// Where files wait.
    pub temp_dir: PathBuf,
    pub control: Control,
}

/// For a command that has no options for its resources.
impl Default for Transfer {
    fn default() -> Self {
        Self { memory: 64 << 20, temp_dir: crate::base::scratch::usual_folder(), control: Control::default() }
    }
}
