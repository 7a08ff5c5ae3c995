//! `--keys`: one CSV row for each key, with its memory.

use crate::base::error::Result;
use crate::base::quote;
use crate::base::workers::Turn;
use crate::data::key::Key;
use crate::data::lifetime::Lifetime;
use crate::model::Price;
use crate::publish::PendingFile;
use crate::target::Target;
use std::io::Write;

/// A thread with more rows than fit these bytes waits for its turn to write them.
const BLOCK_BYTES: usize = 1 << 20;
/// A spreadsheet runs a cell that starts with one of these.
const FORMULA_SIGNS: [char; 4] = ['=', '+', '-', '@'];

pub struct KeyList {
    file: PendingFile,
    targets: usize,
}

impl KeyList {
    pub fn new(file: PendingFile, targets: &[Target]) -> Result<Self> {
        let names = String::from_iter(targets.iter().map(|target| format!(",{target}")));
        writeln!(file.file(), "key,db,shard,type,entries,expires_at,ttl{names}")
            .map_err(|cause| file.write_error(cause))?;
        Ok(Self { file, targets: targets.len() })
    }

    /// Appends a row to a thread's `rows`. A key has no price if its type is unknown.
    pub fn add(&self, rows: &mut Vec<u8>, key: &Key<'_>, price: Option<&Price>, turn: &Turn<'_>) -> Result<()> {
        let number = |rows: &mut Vec<u8>, number: Option<u64>| {
            rows.push(b',');
            number.into_iter().for_each(|number| rows.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()));
        };
        let (expires_at, ttl) = match key.expiry {
            Some(Lifetime::Until(end)) => (Some(end.0), None),
            Some(Lifetime::For(ttl)) => (None, Some(ttl.0)),
            None => (None, None),
        };
        push_text(rows, key.name);
        number(rows, Some(key.db.into()));
        number(rows, Some(key.shard as u64));
        rows.push(b',');
        push_text(rows, key.extras.and_then(|extras| extras.opaque).unwrap_or(key.shape.value_type.name()).as_bytes());
        [price.map(|_| key.shape.entries), expires_at, ttl].into_iter().for_each(|cell| number(rows, cell));
        (0..self.targets).for_each(|target| number(rows, price.map(|price| (price.bytes(target) + 0.5) as u64)));
        rows.push(b'\n');
        if rows.len() >= BLOCK_BYTES { self.write(rows, turn) } else { Ok(()) }
    }

    /// Writes a thread's `rows` in their turn, and leaves it none.
    pub fn write(&self, rows: &mut Vec<u8>, turn: &Turn<'_>) -> Result<()> {
        turn.wait()?;
        self.file.file().write_all(rows).map_err(|cause| self.file.write_error(cause))?;
        rows.clear();
        Ok(())
    }

    pub fn publish(self) -> Result<()> {
        self.file.publish()
    }
}

/// Appends a cell that reads back as `bytes` once its escapes are undone, and that no spreadsheet runs.
fn push_text(row: &mut Vec<u8>, bytes: &[u8]) {
    let is_plain = |byte: &u8| matches!(byte, b'!'..=b'~') && !matches!(byte, b'"' | b',' | b';' | b'\\');
    if bytes.iter().all(is_plain) && !bytes.first().is_some_and(|&first| FORMULA_SIGNS.contains(&first.into())) {
        return row.extend_from_slice(bytes);
    }
    // Some spreadsheets cut at semicolons, and some pass over leading spaces and quotes.
    let (mut text, mut may_start_cell) = (String::new(), true);
    for letter in quote::reversible(bytes).chars() {
        if may_start_cell && FORMULA_SIGNS.contains(&letter) {
            text += &format!("\\x{:02x}", letter as u8);
        } else {
            text.push(letter);
        }
        may_start_cell = letter == ';' || may_start_cell && matches!(letter, ' ' | '"');
    }
    let cell = if text.contains([',', '"']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text };
    row.extend_from_slice(cell.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_and_lose_nothing() {
        let cases: [(&[u8], &str); 7] = [
            (b"user:a-1=@", "user:a-1=@"),
            (b"=1+1", r"\x3d1+1"),
            (b" -2;@x", r" \x2d2;\x40x"),
            (b"a,\"b\"", r#""a,""b""""#),
            (b"\t\xff\0\n", r"\t\xff\x00\n"),
            (br"\xff", r"\\xff"),
            ("太郎 é".as_bytes(), "太郎 é"),
        ];
        for (name, expected) in cases {
            let mut row = Vec::new();
            push_text(&mut row, name);
            assert_eq!(String::from_utf8(row).unwrap(), expected);
        }
    }
}
