//! Passing over a value without decoding it. Values have no total size, so this is the only way to the next key.

use super::cursor::Cursor;
use super::fault::{Fault, Result};
use super::form::Form;
use super::stream;
use crate::data::value::ValueType;

/// The size byte of a score in text from which on no text follows.
pub const NAN_SCORE: u8 = 253;

#[inline(always)]
pub fn value(cursor: &mut Cursor<'_>, form: Form) -> Result<()> {
    match form {
        Form::String | Form::Packed(..) => text(cursor),
        _ => other(cursor, form),
    }
}

#[inline(always)]
fn text(cursor: &mut Cursor<'_>) -> Result<()> {
    cursor.text().map(drop)
}

#[inline(always)]
fn pair(cursor: &mut Cursor<'_>) -> Result<()> {
    text(cursor).and_then(|()| text(cursor))
}

#[inline(always)]
fn bytes(cursor: &mut Cursor<'_>, len: u64) -> Result<()> {
    cursor.take(len).map(drop)
}

fn other(cursor: &mut Cursor<'_>, form: Form) -> Result<()> {
    match form {
        Form::String | Form::Packed(..) => text(cursor),
        Form::Plain(ValueType::Hash) => cursor.repeat(pair),
        Form::Plain(ValueType::Zset) => cursor.repeat(|cursor| text(cursor).and_then(|()| bytes(cursor, 8))),
        Form::Plain(_) | Form::Ziplists => cursor.repeat(text),
        Form::TextScores => cursor.repeat(|cursor| {
            text(cursor)?;
            let size = cursor.byte()?;
            bytes(cursor, if size < NAN_SCORE { size.into() } else { 0 })
        }),
        Form::Nodes => cursor.repeat(|cursor| cursor.length().and_then(|_| text(cursor))),
        Form::Stream(version) => cursor.repeat(pair).and_then(|()| stream::state(cursor, version).map(drop)),
        Form::ExpiriesFirst { has_base } => {
            bytes(cursor, if has_base { 8 } else { 0 })?;
            cursor.repeat(|cursor| cursor.length().and_then(|_| pair(cursor)))
        }
        Form::ExpiriesLast => cursor.repeat(|cursor| pair(cursor).and_then(|()| bytes(cursor, 8))),
        Form::PackedExpiries { has_hint } => bytes(cursor, if has_hint { 8 } else { 0 }).and_then(|()| text(cursor)),
        Form::Module => cursor.length().and_then(|_| module_data(cursor)),
        Form::Array => array(cursor),
    }
}

/// Tagged numbers and strings, up to a tag of zero.
pub fn module_data(cursor: &mut Cursor<'_>) -> Result<()> {
    loop {
        match cursor.length()? {
            0 => return Ok(()),
            1 | 2 => cursor.length().map(drop)?,
            3 => bytes(cursor, 4)?,
            4 => bytes(cursor, 8)?,
            5 => text(cursor)?,
            _ => return Err(Fault::Damaged("a module's data has a tag that no server writes")),
        }
        cursor.release_behind();
    }
}

/// The name in a module's id: nine letters of six bits, above ten bits of version.
pub fn module_name(id: u64) -> String {
    const LETTERS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    (0..9).map(|place| char::from(LETTERS[(id >> (58 - 6 * place) & 63) as usize])).collect()
}

/// A count, whether a place to insert at follows, and then each element's index, tag and value.
fn array(cursor: &mut Cursor<'_>) -> Result<()> {
    let count = cursor.length()?;
    if cursor.length()? == 1 {
        cursor.length()?;
    }
    for _ in 0..count {
        cursor.length()?;
        match cursor.length()? {
            1 | 2 => bytes(cursor, 8)?,
            0 | 3 => text(cursor)?,
            _ => return Err(Fault::Damaged("an array's element has a tag that no server writes")),
        }
        cursor.release_behind();
    }
    Ok(())
}
