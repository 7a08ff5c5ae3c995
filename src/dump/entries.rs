//! The entries of a saved value, in every form.

use super::cursor::{Cursor, Text};
use super::fault::{Fault, Result};
use super::form::{Form, Packing};
use super::packed::Elements;
use super::skim::NAN_SCORE;
use super::stream;
use crate::base::copy::Buffer;
use crate::base::units::Moment;
use crate::data::value::{Entry, ValueType};
use crate::format::listpack::Element;

const NO_SCORE: Fault = Fault::Damaged("a score is not a number");

/// Calls `each` for every entry of the value at `cursor`, with the expiry of a field that has one.
/// For a stream it stops after the messages.
#[inline(always)]
pub fn each(
    cursor: &mut Cursor<'_>,
    form: Form,
    mut each: impl FnMut(Entry<'_>, Option<Moment>) -> Result<()>,
) -> Result<()> {
    let [mut room, mut other_room] = <[Buffer; 2]>::default();
    let (room, other_room) = (&mut room, &mut other_room);
    match form {
        Form::String => each(Entry { field: &[], value: cursor.text()?.bytes(room)? }, None),
        Form::Plain(value_type) => cursor.repeat(
            #[inline(always)]
            |cursor| {
                let (first, score) = (cursor.text()?.bytes(room)?, &mut [0; 8]);
                let (field, value): (_, &[u8]) = match value_type {
                    ValueType::List => (&[][..], first),
                    ValueType::Hash => (first, cursor.text()?.bytes(other_room)?),
                    ValueType::Zset => {
                        *score = checked(f64::from_le_bytes(cursor.array()?))?;
                        (first, score)
                    }
                    _ => (first, &[]),
                };
                each(Entry { field, value }, None)
            },
        ),
        Form::Packed(value_type, packing) => {
            in_packed(value_type, Elements::new(packing, cursor.text()?.bytes(room)?)?, |entry| each(entry, None))
        }
        Form::Ziplists | Form::Nodes => cursor.repeat(|cursor| {
            let packing = match if form == Form::Nodes { cursor.length()? } else { 0 } {
                0 if form == Form::Ziplists => Packing::Ziplist,
                1 => return each(Entry { field: &[], value: cursor.text()?.bytes(room)? }, None),
                2 => Packing::Listpack,
                _ => return Err(Fault::Damaged("a list's node is of no known kind")),
            };
            in_packed(ValueType::List, Elements::new(packing, cursor.text()?.bytes(room)?)?, |entry| each(entry, None))
        }),
        _ => in_rare_form(cursor, form, (room, other_room), &mut each),
    }
}

/// Calls `each` for every entry that these elements make.
#[inline(always)]
pub fn in_packed(
    value_type: ValueType,
    mut elements: Elements<'_>,
    mut each: impl FnMut(Entry<'_>) -> Result<()>,
) -> Result<()> {
    while let Some(first) = elements.next()? {
        let (mut digits, mut other_digits, score) = (itoa::Buffer::new(), itoa::Buffer::new(), &mut [0; 8]);
        let first = spelt(first, &mut digits);
        let (field, value): (_, &[u8]) = match value_type {
            ValueType::List => (&[][..], first),
            ValueType::Hash => (first, spelt(elements.element()?, &mut other_digits)),
            ValueType::Zset => {
                *score = match elements.element()? {
                    Element::Integer(whole) => (whole as f64).to_le_bytes(),
                    Element::String(text) => score_in(text)?,
                };
                (first, score)
            }
            _ => (first, &[]),
        };
        each(Entry { field, value })?;
    }
    Ok(())
}

#[inline(always)]
fn spelt<'a>(element: Element<'a>, digits: &'a mut itoa::Buffer) -> &'a [u8] {
    match element {
        Element::String(bytes) => bytes,
        Element::Integer(value) => digits.format(value).as_bytes(),
    }
}

#[inline(always)]
fn checked(score: f64) -> Result<[u8; 8]> {
    if score.is_nan() { Err(NO_SCORE) } else { Ok(score.to_le_bytes()) }
}

fn score_in(text: &[u8]) -> Result<[u8; 8]> {
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or(NO_SCORE).and_then(checked)
}

fn in_rare_form(
    cursor: &mut Cursor<'_>,
    form: Form,
    (room, other_room): (&mut Buffer, &mut Buffer),
    each: &mut dyn FnMut(Entry<'_>, Option<Moment>) -> Result<()>,
) -> Result<()> {
    let moment = |millis: i64| Moment(millis.max(0) as u64);
    let mut field = |field: Text<'_>, value: Text<'_>, expiry| {
        each(Entry { field: field.bytes(room)?, value: value.bytes(other_room)? }, expiry)
    };
    match form {
        Form::TextScores => cursor.repeat(|cursor| {
            let member = cursor.text()?;
            let score = match cursor.byte()? {
                NAN_SCORE => return Err(NO_SCORE),
                254 => f64::INFINITY.to_le_bytes(),
                255 => f64::NEG_INFINITY.to_le_bytes(),
                size => score_in(cursor.take(size.into())?)?,
            };
            field(member, Text::Element(Element::String(&score)), None)
        }),
        Form::ExpiriesFirst { has_base } => {
            let before = if has_base { cursor.millis()?.saturating_sub(1) } else { 0 };
            cursor.repeat(|cursor| {
                let expiry = Some(cursor.length()?).filter(|after| *after > 0);
                field(cursor.text()?, cursor.text()?, expiry.map(|after| moment(before.saturating_add_unsigned(after))))
            })
        }
        Form::ExpiriesLast => cursor.repeat(|cursor| {
            field(cursor.text()?, cursor.text()?, Some(cursor.millis()?).filter(|at| *at != -1).map(moment))
        }),
        Form::PackedExpiries { has_hint } => {
            cursor.take(if has_hint { 8 } else { 0 })?;
            let mut packed = Buffer::default();
            let mut elements = Elements::new(Packing::Listpack, cursor.text()?.bytes(&mut packed)?)?;
            while let Some(name) = elements.next()? {
                let value = Text::Element(elements.element()?);
                field(Text::Element(name), value, Some(elements.integer()?).filter(|at| *at != 0).map(moment))?;
            }
            Ok(())
        }
        Form::Stream(_) => stream::each_message(cursor, |value| each(Entry { field: &[], value }, None)),
        _ => Ok(()),
    }
}
