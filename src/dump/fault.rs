//! What can be wrong with the bytes of a dump. Whoever knows where they lie turns it into an error.

use crate::base::error::{Error, excerpt};
use crate::base::units::Count;

pub type Result<T> = std::result::Result<T, Fault>;

#[derive(Debug)]
pub enum Fault {
    /// The bytes end too soon.
    CutOff,
    /// They hold this, which no server writes.
    Damaged(&'static str),
    /// They hold this, which some server does write.
    Unsupported(&'static str),
    /// A record starts with this id.
    Unknown(u8),
    /// The bytes are good, and something else failed.
    Failed(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Fault {
    /// For a fault in the record at `offset` of the dump `name`, which is or follows these keys.
    #[cold]
    pub fn at(self, name: &str, offset: u64, key: Option<&[u8]>, last_good: Option<&[u8]>) -> Error {
        let mut place = format!("at offset {}", Count(offset));
        place.extend(key.map(|key| format!(", in the key {}", excerpt(key))));
        place.extend(last_good.map(|key| format!(", after the key {}", excerpt(key))));
        if key.is_none() && last_good.is_none() {
            place += ", before any key";
        }
        self.error(name, &place)
    }

    /// Reads as "`name` is damaged `place`: cause".
    #[cold]
    pub fn error(self, name: &str, place: &str) -> Error {
        const AGAIN: &str = "copy the dump again once it is complete, or take a new one with `redis-cli --rdb FILE`";
        let (message, hint) = match self {
            Self::Failed(error) => return error,
            Self::CutOff => (format!("{name} is cut off {place}: it ends before that record does"), AGAIN),
            Self::Damaged(what) => (format!("{name} is damaged {place}: {what}"), AGAIN),
            Self::Unsupported(what) => (
                format!("{name} holds {what} {place}, which rdbforge does not read"),
                "load it into the server that wrote it, and save it again without that",
            ),
            Self::Unknown(id) => (
                format!("{name} is damaged or too new {place}: no known server writes a record of type {id}"),
                "take a new dump; if that fails too, it needs a later rdbforge",
            ),
        };
        Error::data(message).with_hint(hint)
    }
}
