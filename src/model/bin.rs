use crate::record::Kind;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bin {
    pub kind: u8,
    pub compact: u8,
    pub key: u32,
    pub entries: u64,
    pub field: u32,
    pub value: u32,
    pub size: u64,
    pub integer: bool,
}

impl Bin {
    pub fn kind(&self) -> Kind {
        Kind::ALL[self.kind as usize]
    }
}
