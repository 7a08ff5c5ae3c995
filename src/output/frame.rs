//! What surrounds the keys in a file.

use super::writer::Counts;
use crate::base::copy::Buffer;
use crate::dump::Library;
use crate::format::rdb::{self, Type};
use crate::format::resp;
use crate::job::dumps::Feature;
use crate::pipeline::{Inventory, Setup};
use crate::target::Target;

/// The default is for keys that become part of another file.
#[derive(Clone, Default)]
pub struct Frame {
    pub(super) is_dump: bool,
    /// The bytes before any database is selected, and the commands among them.
    pub(super) opening: Vec<u8>,
    pub(super) opening_commands: u64,
    /// The database that is selected before any key.
    pub(super) first_database: Option<u32>,
    /// Whether a key of another database selects its own.
    pub(super) follows_databases: bool,
    /// The bytes after the last key, up to a dump's checksum.
    pub(super) closing: Vec<u8>,
}

impl Frame {
    /// The frame of a job's files, once its input has been read.
    pub fn of(setup: &Setup) -> Self {
        let (nothing, is_dump) = (Inventory::default(), setup.output.format.is_dump());
        let inventory = setup.inventory().unwrap_or(&nothing);
        let [mut opening, mut closing] = <[Buffer; 2]>::default();
        let mut opening_commands = 0;
        if is_dump {
            opening.put(rdb::magic(version(setup.deployment.server.file_target(), inventory)).as_bytes());
            for data in &inventory.module_data {
                let out = if data.is_after_keys { &mut closing } else { &mut opening };
                out.put_byte(rdb::MODULE_AUX);
                out.put(&data.bytes);
            }
            for Library { source, .. } in &inventory.libraries {
                opening.put_byte(rdb::FUNCTION);
                rdb::write_string(&mut opening, source);
            }
            closing.put_byte(rdb::EOF);
        } else {
            for library in inventory.libraries.iter().filter(|library| !inventory.old_libraries.contains(library)) {
                resp::write_command(&mut opening, &[b"FUNCTION", b"LOAD", b"REPLACE", &library.source]);
                opening_commands += 1;
            }
        }
        // Commands go to the database of whoever pipes them, unless the job or a dump names another than 0.
        let least = inventory.databases.first().copied().filter(|_| inventory.databases.last() > Some(&0));
        let first_database = least.or(setup.deployment.db).or(is_dump.then_some(0));
        let (opening, closing) = (opening.to_vec(), closing.to_vec());
        Self { is_dump, opening, opening_commands, first_database, follows_databases: true, closing }
    }

    /// For a file of rows, which has nothing but this around them.
    pub fn with_header(header: Vec<u8>) -> Self {
        Self { opening: header, ..Self::default() }
    }

    /// What comes before the keys of a database. Its length does not depend on their number.
    pub(super) fn select(&self, database: u32, counts: Counts) -> Vec<u8> {
        let mut out = Buffer::default();
        if self.is_dump {
            rdb::write_select(&mut out, database, counts.keys, counts.expiring);
        } else {
            resp::write_command(&mut out, &[b"SELECT", database.to_string().as_bytes()]);
        }
        out.to_vec()
    }

    /// The database to select before bytes with these `counts`, when `current` is selected.
    pub(super) fn switch(&self, current: Option<u32>, counts: Counts) -> Option<u32> {
        counts.database.filter(|&database| self.follows_databases && database != current.unwrap_or(0))
    }
}

/// The oldest version that has every type in the file, so that as many servers as possible load it.
fn version(target: Target, inventory: &Inventory) -> u16 {
    let stream = Type::stream(inventory.stream_version.min(target.stream_version()));
    let expiring = if target.is_valkey() { Type::ValkeyExpiringHash } else { Type::ExpiringHash };
    let held = [(Feature::FieldTtls, expiring), (Feature::Arrays, Type::Array)];
    let types = held.into_iter().filter(|(feature, _)| inventory.holds(*feature)).map(|(_, rdb_type)| rdb_type);
    types.chain([stream]).map(Type::first_version).fold(target.rdb_version(), u16::max)
}
