//! From a saved value to a key's shape and entries.

use super::cursor::{BAD_LZF, Cursor, Text};
use super::fault::{Fault, Result};
use super::form::{Form, Packing};
use super::packed::Elements;
use super::window::Window;
use super::{entries, skim, stream};
use crate::base::copy::Buffer;
use crate::base::error;
use crate::base::units::Moment;
use crate::data::action::{Fold, Folds};
use crate::data::extras::{ExpiringFields, Extras, FieldExpiries, Saved};
use crate::data::key::{Entries, EntrySource, Key};
use crate::data::lifetime::Lifetime;
use crate::data::shape::{Shape, Strings};
use crate::data::value::{Entry, ValueType};
use crate::format::stream::Message;
use crate::format::stream_state::StreamState;
use crate::format::{lzf, rdb};

/// A longer string cannot be an integer, so its length is all that its shape needs.
const LONGEST_INTEGER: usize = 20;
const NEGATIVE_ZERO: [u8; 8] = (-0f64).to_le_bytes();

/// A value that has not been decoded.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub saved: Saved<'a>,
    /// Where its bytes lie, if their pages are to be released as they are read.
    pub window: Option<&'a Window>,
}

impl<'a> Value<'a> {
    /// The value in a reply to `DUMP`: type, value, version and checksum.
    pub fn of_payload(payload: &'a [u8]) -> Result<Self> {
        let (rest, [low, high, ..]) = payload.split_last_chunk::<10>().ok_or(Fault::CutOff)?;
        let (&type_id, bytes) = rest.split_first().ok_or(Fault::CutOff)?;
        let is_valkey = u16::from_le_bytes([*low, *high]) >= rdb::FIRST_VALKEY_VERSION;
        Ok(Self { saved: Saved { type_id, is_valkey, bytes }, window: None })
    }

    #[inline(always)]
    fn cursor(&self) -> Cursor<'a> {
        Cursor::new(self.saved.bytes, self.window)
    }
}

/// All of a key but its name, place and expiry.
#[derive(Clone, Copy)]
pub struct Decoded<'a> {
    pub shape: &'a Shape,
    pub folds: Folds,
    pub entries: Entries<'a>,
    pub extras: Option<&'a Extras<'a>>,
}

impl<'a> Decoded<'a> {
    #[inline(always)]
    pub fn key(self, name: &'a [u8], (shard, slot): (usize, u16), db: u32, expiry: Option<Lifetime>) -> Key<'a> {
        let Self { shape, folds, entries, extras } = self;
        Key { name, shard, slot, db, expiry, shape, folds, entries, extras }
    }
}

/// One thread's means of decoding. It holds one string of a value at a time.
pub struct Decoder {
    /// Fields that have expired by then are left out.
    now: Moment,
    /// Whether to leave out the TTLs of fields.
    pub drops_field_ttls: bool,
    /// Whether to leave out what only Redis 8.6 and later keep of a stream.
    pub drops_stream_extras: bool,
    room: Buffer,
}

impl Decoder {
    pub fn new(now: Moment) -> Self {
        Self { now, drops_field_ttls: false, drops_stream_extras: false, room: Buffer::default() }
    }

    /// Checks all of `value` and hands it to `take`, or `None` if a server would make no key of it: a collection
    /// that is empty, or whose fields have all expired. An error from `take` comes back as [`Fault::Failed`].
    #[inline(always)]
    pub fn decode<T>(
        &mut self,
        value: Value<'_>,
        take: impl FnOnce(Option<Decoded<'_>>) -> error::Result<T>,
    ) -> Result<T> {
        let form = Form::of(value.saved.type_id, value.saved.is_valkey)?;
        let release = |bytes: &[u8]| value.window.into_iter().for_each(|window| window.release(bytes));
        let mut extras = Extras { saved: Some(value.saved), release: Some(&release), ..Extras::default() };
        let (mut source, mut shape) =
            (Source { form, value, unpacked: None, now: self.now }, Shape::new(form.value_type()));
        let (state, type_name);
        match form {
            Form::String => match value.cursor().text()? {
                Text::Compressed { packed, len } if len > LONGEST_INTEGER => {
                    lzf::is_whole(packed, len).then_some(()).ok_or(BAD_LZF)?;
                    (shape.entries, shape.values) = (1, Strings::of_text(len));
                }
                text => {
                    let value = *source.unpacked.insert(text.bytes(&mut self.room)?);
                    shape.add(Entry { field: &[], value });
                }
            },
            Form::Packed(value_type, packing) => {
                let elements =
                    Elements::new(packing, source.unpacked.insert(value.cursor().text()?.bytes(&mut self.room)?))?;
                let width = elements.width;
                entries::in_packed(value_type, elements, |entry| {
                    extras.has_packed_negative_zero |= value_type == ValueType::Zset && entry.value == NEGATIVE_ZERO;
                    shape.add(entry);
                    Ok(())
                })?;
                extras.was_packed = true;
                // An intset never narrows, so it may be wider than its members need.
                extras.saved =
                    extras.saved.filter(|_| packing != Packing::Intset || width == shape.fields.integer_width);
            }
            Form::Stream(version) => {
                state = source.stream(version, &mut shape, self.drops_stream_extras)?;
                (extras.stream, extras.saved) = (Some(&state), extras.saved.filter(|_| !self.drops_stream_extras));
            }
            Form::Module | Form::Array => {
                type_name =
                    if form == Form::Array { "array".into() } else { skim::module_name(value.cursor().length()?) };
                extras.opaque = Some(&type_name);
            }
            _ if form.is_universal() => source.measure(&mut shape)?,
            _ => {
                let (expiries, is_whole) = source.measure_expiring(&mut shape)?;
                extras.field_expiries = expiries.filter(|_| !self.drops_field_ttls);
                extras.was_packed = matches!(form, Form::PackedExpiries { .. });
                extras.saved = extras.saved.filter(|_| is_whole && !self.drops_field_ttls);
            }
        }
        let exists = shape.entries > 0 || extras.stream.is_some() || extras.opaque.is_some();
        let (folds, entries) = (Folds::of(source.fold()), Entries::Elsewhere(&source));
        Ok(take(exists.then_some(Decoded { shape: &shape, folds, entries, extras: Some(&extras) }))?)
    }
}

/// A value whose entries can be read again.
struct Source<'a> {
    form: Form,
    value: Value<'a>,
    /// Its one string, if that is all that it is and has been decompressed.
    unpacked: Option<&'a [u8]>,
    now: Moment,
}

impl Source<'_> {
    #[inline(always)]
    fn fold(&self) -> Fold {
        if matches!(self.form.value_type(), ValueType::List | ValueType::Stream) { Fold::Append } else { Fold::Last }
    }

    #[inline(never)]
    fn measure(&self, shape: &mut Shape) -> Result<()> {
        entries::each(
            &mut self.value.cursor(),
            self.form,
            #[inline(always)]
            |entry, _| {
                shape.add(entry);
                Ok(())
            },
        )
    }

    /// Also says whether no field has expired.
    #[inline(never)]
    fn measure_expiring(&self, shape: &mut Shape) -> Result<(Option<FieldExpiries<'_>>, bool)> {
        let mut found = FieldExpiries { count: 0, earliest: Moment(u64::MAX), latest: Moment(0), fields: self };
        let mut is_whole = true;
        entries::each(&mut self.value.cursor(), self.form, |entry, expiry| {
            match expiry {
                Some(expiry) if expiry <= self.now => is_whole = false,
                Some(expiry) => {
                    found.count += 1;
                    (found.earliest, found.latest) = (found.earliest.min(expiry), found.latest.max(expiry));
                    shape.add(entry);
                }
                None => shape.add(entry),
            }
            Ok(())
        })?;
        Ok(((found.count > 0).then_some(found), is_whole))
    }

    #[inline(never)]
    fn stream(&self, version: u8, shape: &mut Shape, drops_extras: bool) -> Result<StreamState> {
        let (mut cursor, mut first) = (self.value.cursor(), None);
        stream::each_message(&mut cursor, |value| {
            first.get_or_insert_with(|| Message::read(value).id);
            shape.add(Entry { field: &[], value });
            Ok(())
        })?;
        let mut state = stream::state(&mut cursor, version)?;
        stream::complete(&mut state, first.unwrap_or_default(), shape.entries);
        if drops_extras {
            state.drop_extras();
        }
        Ok(state)
    }

    #[inline(always)]
    fn each_alive(&self, mut each: impl FnMut(Entry<'_>, Option<Moment>) -> error::Result<()>) -> error::Result<()> {
        let read = match (self.form, self.unpacked) {
            (Form::Packed(value_type, packing), Some(bytes)) => Elements::new(packing, bytes)
                .and_then(|elements| entries::in_packed(value_type, elements, |entry| Ok(each(entry, None)?))),
            (_, Some(value)) => return each(Entry { field: &[], value }, None),
            (form, None) => entries::each(&mut self.value.cursor(), form, |entry, expiry| {
                if expiry.is_some_and(|expiry| expiry <= self.now) { Ok(()) } else { Ok(each(entry, expiry)?) }
            }),
        };
        read.map_err(|fault| fault.error("the dump", "since it was first read"))
    }
}

impl EntrySource for Source<'_> {
    fn each(&self, backwards: bool, each: &mut dyn FnMut(Fold, Entry<'_>) -> error::Result<()>) -> error::Result<()> {
        assert!(!backwards, "only a list that was pushed on the left is read backwards");
        let fold = self.fold();
        self.each_alive(|entry, _| each(fold, entry))
    }
}

impl ExpiringFields for Source<'_> {
    fn each(&self, each: &mut dyn FnMut(Entry<'_>, Option<Moment>) -> error::Result<()>) -> error::Result<()> {
        self.each_alive(each)
    }
}
