//! The records of a dump, each of which starts with an id: an opcode, or the type of a key's value.

use super::cursor::Cursor;
use super::fault::{Fault, Result};
use super::form::Form;
use super::skim;
use crate::base::units::Moment;
use crate::format::rdb::{EOF, EXPIRE_MS, FUNCTION, MODULE_AUX, RESIZEDB, SELECTDB};

const EXPIRE_SECONDS: u8 = 253;
const AUX: u8 = 250;
const FREQUENCY: u8 = 249;
const IDLE: u8 = 248;
const EARLY_FUNCTION: u8 = 246;
const SLOT_SIZES: u8 = 244;
/// Valkey's unfinished import of slots, and Redis's metadata of a key.
const IMPORT_OR_METADATA: u8 = 243;
/// The first number of a module's own data, if that is to be loaded after the keys.
const AFTER_KEYS: u64 = 2;

pub enum Item {
    Key(KeyItem),
    Select(u32),
    Aux {
        name: Vec<u8>,
        value: Vec<u8>,
    },
    Library(Library),
    ModuleData(ModuleData),
    /// Sizes of tables and the like, which say nothing about the data.
    Hint,
    End,
}

/// A key whose name and then value end where the cursor has stopped.
#[derive(Clone, Copy)]
pub struct KeyItem {
    pub type_id: u8,
    pub expiry: Option<Moment>,
    /// Whether it says how long ago, or how often, it was used.
    pub has_history: bool,
    /// Whether a module has attached data to it.
    pub has_metadata: bool,
    pub name_size: usize,
    pub value_size: usize,
}

/// A library of functions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Library {
    pub name: Vec<u8>,
    pub source: Vec<u8>,
}

/// What a module saved outside any key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModuleData {
    pub module: String,
    pub is_after_keys: bool,
    /// All that follows its opcode.
    pub bytes: Vec<u8>,
}

#[inline(always)]
pub fn read(cursor: &mut Cursor<'_>, is_valkey: bool) -> Result<Item> {
    let (mut expiry, mut has_history, mut has_metadata) = (None, false, false);
    let moment = |millis: i64| (millis != -1).then_some(Moment(millis.max(0) as u64));
    loop {
        match cursor.byte()? {
            type_id @ ..241 => {
                let (form, at_name) = (Form::of(type_id, is_valkey)?, cursor.rest.len());
                cursor.text()?;
                let at_value = cursor.rest.len();
                skim::value(cursor, form)?;
                let (name_size, value_size) = (at_name - at_value, at_value - cursor.rest.len());
                return Ok(Item::Key(KeyItem { type_id, expiry, has_history, has_metadata, name_size, value_size }));
            }
            EXPIRE_MS => expiry = moment(cursor.millis()?),
            EXPIRE_SECONDS => expiry = moment(i64::from(i32::from_le_bytes(cursor.array()?)) * 1000),
            FREQUENCY => has_history = cursor.byte().map(|_| true)?,
            IDLE => has_history = cursor.length().map(|_| true)?,
            IMPORT_OR_METADATA if !is_valkey => {
                cursor.repeat(|cursor| cursor.array::<4>().and_then(|_| skim::module_data(cursor)))?;
                has_metadata = true;
            }
            _ if expiry.is_some() => return Err(Fault::Damaged("an expiry has no key")),
            opcode => return outside_keys(cursor, opcode),
        }
    }
}

#[cold]
fn outside_keys(cursor: &mut Cursor<'_>, opcode: u8) -> Result<Item> {
    let hint = |cursor: &mut Cursor<'_>, numbers| (0..numbers).try_for_each(|_| cursor.length().map(drop));
    match opcode {
        EOF => Ok(Item::End),
        SELECTDB => {
            cursor.length()?.try_into().map(Item::Select).map_err(|_| Fault::Damaged("a database has no likely number"))
        }
        RESIZEDB => hint(cursor, 2).map(|()| Item::Hint),
        SLOT_SIZES => hint(cursor, 3).map(|()| Item::Hint),
        IMPORT_OR_METADATA => cursor.text().and_then(|_| cursor.repeat(|cursor| hint(cursor, 2))).map(|()| Item::Hint),
        AUX => Ok(Item::Aux { name: cursor.text()?.to_vec()?, value: cursor.text()?.to_vec()? }),
        FUNCTION => library(cursor.text()?.to_vec()?).map(Item::Library),
        MODULE_AUX => {
            let start = cursor.rest;
            let (module, _tag, when) = (skim::module_name(cursor.length()?), cursor.length()?, cursor.length()?);
            skim::module_data(cursor)?;
            let bytes = start[..start.len() - cursor.rest.len()].to_vec();
            Ok(Item::ModuleData(ModuleData { module, is_after_keys: when == AFTER_KEYS, bytes }))
        }
        EARLY_FUNCTION => Err(Fault::Unsupported("a function from a release candidate of Redis 7.0")),
        _ => Err(Fault::Unsupported("a record from after Redis 8.8 and Valkey 9.1")),
    }
}

/// The first line names it, as in `#!lua name=tools`.
fn library(source: Vec<u8>) -> Result<Library> {
    let first_line = source.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let mut words = first_line.split(u8::is_ascii_whitespace).filter_map(|word| word.split_at_checked(5));
    let (_, name) = (words.find(|(label, _)| label.eq_ignore_ascii_case(b"name=")))
        .ok_or(Fault::Damaged("a library of functions has no name"))?;
    Ok(Library { name: name.iter().copied().filter(|byte| !b"\"'".contains(byte)).collect(), source })
}
