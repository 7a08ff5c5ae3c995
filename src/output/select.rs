//! Commands for keys outside the database that their file selects.

use super::writer::{Blocks, Encoder};
use crate::base::error::Result;
use crate::data::key::Key;
use crate::format::resp;

/// An encoder of commands, for keys of any database.
///
/// A key of another database goes between two `SELECT`s. So its bytes do not depend on the key before it, which
/// another thread may be encoding.
#[derive(Clone, Copy)]
pub struct Selecting<E> {
    pub encoder: E,
    /// The database that the file selects.
    pub usual: u32,
}

impl<E> Selecting<E> {
    #[inline(always)]
    pub fn in_database_of(
        &self,
        key: &Key<'_>,
        out: &mut Blocks<'_>,
        write: impl FnOnce(&E, &mut Blocks<'_>) -> Result<()>,
    ) -> Result<()> {
        let is_elsewhere = key.db != self.usual;
        if is_elsewhere {
            select(key.db, out);
        }
        write(&self.encoder, out)?;
        if is_elsewhere {
            select(self.usual, out);
        }
        Ok(())
    }
}

#[cold]
fn select(db: u32, out: &mut Blocks<'_>) {
    resp::begin_command(out.bytes(), &[b"SELECT"], 1);
    resp::write_number(out.bytes(), db);
    out.count_commands(1);
}

impl<E: Encoder> Encoder for Selecting<E> {
    #[inline(always)]
    fn encode(&self, key: &Key<'_>, out: &mut Blocks<'_>) -> Result<()> {
        self.in_database_of(
            key,
            out,
            #[inline(always)]
            |encoder, out| encoder.encode(key, out),
        )
    }

    fn encode_expired(&self, key: &Key<'_>, out: &mut Blocks<'_>) -> Result<()> {
        self.in_database_of(key, out, |encoder, out| encoder.encode_expired(key, out))
    }
}
