//! The rows of a key: one for each of its entries.

use crate::base::copy::Buffer;
use crate::base::error::{Error, Result, excerpt};
use crate::base::units::Moment;
use crate::data::key::Key;
use crate::data::value::{Entry, ValueType};
use crate::format::json;
use crate::format::stream::Message;
use std::io::Write;

/// Every row repeats its key's name.
const MAX_NAME: usize = 64 << 10;
/// Below this, a whole score is printed as an integer.
const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Db,
    Key,
    Type,
    Field,
    Value,
    Score,
    ExpiresAt,
    FieldExpiresAt,
}

/// In the order of [`Column`].
pub const NAMES: [&str; 8] = ["db", "key", "type", "field", "value", "score", "expires_at", "field_expires_at"];

impl Column {
    /// Those in which the types differ.
    pub const OF_ENTRIES: [Self; 3] = [Self::Field, Self::Value, Self::Score];

    pub fn name(self) -> &'static str {
        NAMES[self as usize]
    }

    /// Whether the rows of this type can have anything but a null here.
    pub fn is_in(self, value_type: ValueType) -> bool {
        match self {
            Self::Field => !matches!(value_type, ValueType::String | ValueType::List),
            Self::Value => !matches!(value_type, ValueType::Set | ValueType::Zset),
            Self::Score => value_type == ValueType::Zset,
            _ => true,
        }
    }
}

/// The cells in which the rows of one key differ. `None` is a null.
#[derive(Clone, Copy, Default)]
pub struct Row<'a> {
    pub field: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// The shortest decimal that reads back, `inf` or `-inf`.
    pub score: Option<&'a [u8]>,
    pub field_expires_at: Option<Moment>,
}

/// Calls `each` with every row of a key from a dump. `room` is for the cells that have to be spelt out.
#[inline(always)]
pub fn each_row(key: &Key<'_>, room: &mut Buffer, mut each: impl FnMut(Row<'_>) -> Result<()>) -> Result<()> {
    if key.name.len() > MAX_NAME {
        let message = format!("the key {} has a name of more than 64 KiB, which is the limit", excerpt(key.name));
        return Err(Error::data(message).with_hint("leave it out with --exclude"));
    }
    let value_type = key.shape.value_type;
    let mut give = |entry: Entry<'_>, field_expires_at| {
        let field = Column::Field.is_in(value_type).then_some(entry.field);
        let value = Column::Value.is_in(value_type).then_some(entry.value);
        let mut row = Row { field, value, score: None, field_expires_at };
        room.clear();
        if value_type == ValueType::Zset {
            put_score(entry.score(), room);
            row.score = Some(room);
        } else if value_type == ValueType::Stream {
            let id_len = put_message(Message::read(entry.value), room);
            (row.field, row.value) = (Some(&room[..id_len]), Some(&room[id_len..]));
        }
        each(row)
    };
    match key.extras.and_then(|extras| extras.field_expiries) {
        Some(expiries) => expiries.fields.each(&mut give),
        None => key.each(|entry| give(entry, None)),
    }
}

/// Whether a score is `inf` or `-inf`, which JSON has no number for.
#[inline(always)]
pub fn is_infinite(score: &[u8]) -> bool {
    score.last() == Some(&b'f')
}

fn put_score(score: f64, out: &mut Buffer) {
    let whole = score as i64;
    if (whole as f64).to_bits() == score.to_bits() && score.abs() < EXACT_INTEGERS {
        out.put(itoa::Buffer::new().format(whole).as_bytes());
    } else if score.is_infinite() {
        out.put(if score > 0.0 { b"inf" } else { b"-inf" });
    } else {
        serde_json::to_writer(out, &score).expect("a buffer takes any bytes");
    }
}

/// Appends the id, and then the fields as a JSON object in which bytes that are not UTF-8 stay as they are.
/// Returns where the id ends.
fn put_message(message: Message<'_>, out: &mut Buffer) -> usize {
    write!(out, "{}", message.id).expect("a buffer takes any bytes");
    let id_end = out.len();
    for (field, value) in message.fields() {
        out.put(if out.len() == id_end { b"{\"" } else { b",\"" });
        json::put_escaped(field, out);
        out.put(b"\":\"");
        json::put_escaped(value, out);
        out.put_byte(b'"');
    }
    out.put_byte(b'}');
    id_end
}
