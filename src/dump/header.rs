//! What the start of a dump says about it.

use super::cursor::Cursor;
use super::item::{self, Item};
use crate::base::error::{Error, Result};
use crate::format::rdb::{FIRST_VALKEY_VERSION, MAGIC_SIZE};
use crate::target::Target;

const NEWEST_REDIS: u16 = 14;
const NEWEST_VALKEY: u16 = 80;
/// Valkey after 9.1 starts a dump with this when all of it is compressed.
const COMPRESSED_MAGIC: &[u8] = b"VCS";

#[derive(Clone, Debug)]
pub struct Header {
    pub version: u16,
    /// The product that saved it, `redis` or `valkey`, and its release.
    pub saved_by: Option<(&'static str, String)>,
    /// That server's `used_memory` at the time.
    pub used_memory: Option<u64>,
}

impl Header {
    /// Whether a file that starts with `head` is a dump, of whatever version.
    pub fn is_at_start_of(head: &[u8]) -> bool {
        version_in(head).is_some() || head.strip_prefix(COMPRESSED_MAGIC).is_some_and(|rest| rest.get(2) == Some(&0))
    }

    /// From the first few kilobytes of the dump `name`.
    pub fn read(name: &str, head: &[u8]) -> Result<Self> {
        let Some((version, is_valkey)) = version_in(head) else {
            return Err(Error::data(format!(
                "{name} is a dump that Valkey compressed whole, which rdbforge does not read"
            ))
            .with_hint("save it again after CONFIG SET rdbcompression yes"));
        };
        let known = if is_valkey { FIRST_VALKEY_VERSION..=NEWEST_VALKEY } else { 1..=NEWEST_REDIS };
        if !known.contains(&version) {
            let state = if version > *known.end() { "too new" } else { "damaged" };
            return Err(Error::data(format!(
                "{name} is {state} at offset 0, before any key: it has RDB version {version}"
            ))
            .with_hint(format!(
                "this release reads versions 1 to {NEWEST_REDIS} (Redis 8.8), and {NEWEST_VALKEY} (Valkey 9.1)"
            )));
        }
        let mut header = Self { version, saved_by: None, used_memory: None };
        let mut cursor = Cursor::new(&head[MAGIC_SIZE..], None);
        while let Ok(Item::Aux { name, value }) = item::read(&mut cursor, is_valkey) {
            let value = String::from_utf8_lossy(&value).into_owned();
            match &name[..] {
                b"redis-ver" if header.saved_by.is_none() => header.saved_by = Some(("redis", value)),
                b"valkey-ver" => header.saved_by = Some(("valkey", value)),
                b"used-mem" => header.used_memory = value.parse().ok(),
                _ => {}
            }
        }
        Ok(header)
    }

    pub fn is_valkey(&self) -> bool {
        self.version >= FIRST_VALKEY_VERSION
    }

    pub(super) fn has_checksum(&self) -> bool {
        self.version >= 5
    }

    /// The target that stands for the server which saved it, or else the oldest that loads it.
    pub fn target(&self) -> Target {
        let oldest = Target::oldest_that_reads(self.version);
        let named = self.saved_by.as_ref().and_then(|(product, release)| Target::of_release(product, release));
        // A build between releases calls itself 255.255.255, or once did 999.999.999.
        let is_release =
            self.saved_by.as_ref().is_some_and(|(_, release)| !matches!(&release[..], "255.255.255" | "999.999.999"));
        named.filter(|named| is_release && named.reads(self.version)).unwrap_or(oldest)
    }
}

/// The version, and whether the magic is Valkey's.
fn version_in(head: &[u8]) -> Option<(u16, bool)> {
    let magic = head.get(..MAGIC_SIZE)?;
    let digits = magic.strip_prefix(b"REDIS").or(magic.strip_prefix(b"VALKEY")).filter(|digits| digits[0] == b'0')?;
    Some((str::from_utf8(digits).ok()?.parse().ok()?, magic[0] == b'V'))
}
