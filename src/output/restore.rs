//! Keys as `RESTORE ... REPLACE` commands.

use super::commands::{Commands, Deadline};
use super::rdb::RdbEncoder;
use super::writer::{Blocks, Encoder};
use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::data::key::Key;
use crate::format::resp;
use crate::pipeline::Setup;
use crate::target::Server;
use crate::target::steps::fits_one_step;

pub struct RestoreEncoder {
    values: RdbEncoder,
    /// For keys whose payload would stall the server, or exceed what it accepts.
    commands: Commands,
}

impl RestoreEncoder {
    pub fn new(values: RdbEncoder, commands: Commands) -> Self {
        Self { values, commands: Commands { replace: true, ..commands } }
    }

    /// For one of the servers that a job is loaded into.
    pub fn for_server(server: &Server, setup: &Setup) -> Self {
        let commands = Commands { replace: true, interactive: false, target: server.file_target() };
        Self::new(RdbEncoder::new(server, setup.expiry.started), commands)
    }

    /// Appends the command alone, however large the key. Unless it `replaces`, it fails on a key that exists.
    #[inline]
    pub fn write_command(&self, key: &Key<'_>, replaces: bool, out: &mut Buffer) -> Result<()> {
        Blocks::in_memory(out, |out| self.restore(key, replaces, out))
    }

    #[inline]
    fn restore(&self, key: &Key<'_>, replaces: bool, out: &mut Blocks<'_>) -> Result<()> {
        let deadline = Deadline::of(key);
        let is_absolute = deadline.is_some_and(|deadline| deadline.absolute);
        let options: &[&[u8]] = &[b"REPLACE", b"ABSTTL"];
        let options = &options[usize::from(!replaces)..1 + usize::from(is_absolute)];
        resp::begin_command(out.bytes(), &[b"RESTORE", key.name], 2 + options.len() as u64);
        resp::write_number(out.bytes(), deadline.map_or(0, |deadline| deadline.millis));

        let header = out.bytes().len();
        resp::write_header(out.bytes(), resp::WORD, 0);
        let start = out.bytes().len();
        self.values.write_payload(key, out)?;
        let len = out.bytes().len() - start;
        resp::correct_header(out.bytes(), header, len as u64);
        out.bytes().put(resp::CRLF);

        options.iter().for_each(|option| resp::write_word(out.bytes(), option));
        out.count_commands(1);
        Ok(())
    }
}

impl Encoder for RestoreEncoder {
    fn encode(&self, key: &Key<'_>, out: &mut Blocks<'_>) -> Result<()> {
        if fits_one_step(key.shape) { self.restore(key, true, out) } else { self.commands.write(key, out) }
    }

    fn encode_expired(&self, key: &Key<'_>, out: &mut Blocks<'_>) -> Result<()> {
        self.commands.delete(key, out)
    }
}
