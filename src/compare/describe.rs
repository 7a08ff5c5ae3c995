//! What differs between two keys, in words.

use super::comparison::{Comparison, ExpiryChange, ValueChange, stored_type};
use super::entries::field_expiries;
use super::stream_state;
use crate::base::error::{Result, excerpt};
use crate::base::units::Count;
use crate::data::key::Key;
use crate::data::lifetime::Lifetime;
use crate::data::value::{Entry, ValueType};

impl Comparison<'_> {
    /// Such as `fields: 1 added, 2 removed ("name" is new, "age" is gone)`. Empty if nothing differs.
    /// It names fields and members, and never shows a value.
    pub fn describe(&self) -> Result<String> {
        let of_expiry = (self.expiry == ExpiryChange::Changed)
            .then(|| format!("the expiry was {} and is {}", expiry(self.old), expiry(self.new)));
        Ok(Vec::from_iter(self.describe_value()?.into_iter().chain(of_expiry)).join("; "))
    }

    fn describe_value(&self) -> Result<Option<String>> {
        let Self { old, new, .. } = self;
        let value_type = new.shape.value_type;
        Ok(Some(match (self.value, value_type) {
            (ValueChange::Same, _) => return Ok(None),
            (ValueChange::Groups, _) => return Ok(stream_state::difference(old, new)),
            (ValueChange::Type, _) => format!("the type was {} and is {}", stored_type(old), stored_type(new)),
            (ValueChange::Entries, _) => format!("{} ({})", self.describe_counts(), self.examples()?),
            _ if new.extras.is_some_and(|extras| extras.opaque.is_some()) => "the saved bytes differ".into(),
            (_, ValueType::String | ValueType::Bitmap | ValueType::HyperLogLog) => {
                match [old, new].map(|key| Count(key.shape.values.bytes)) {
                    [before, after] if before == after => "the value differs, and has the same length".into(),
                    [before, after] => format!("the value had {before} bytes and has {after}"),
                }
            }
            (_, ValueType::List | ValueType::Stream) if self.entries.changed > 0 => {
                let [before, after] = [old, new].map(|key| Count(key.shape.entries));
                format!("the {} differ; there were {before} and are {after}", noun(value_type))
            }
            (_, ValueType::List | ValueType::Stream) => format!("{} at the end", self.describe_counts()),
            _ => {
                let [before, after] = [old, new].map(|key| Count(field_expiries(key).map_or(0, |them| them.count)));
                format!("{}, in value or TTL; {before} had a TTL and {after} have one", self.describe_counts())
            }
        }))
    }

    fn describe_counts(&self) -> String {
        let counts =
            [(self.entries.added, "added"), (self.entries.changed, "changed"), (self.entries.removed, "removed")];
        let words =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{} {what}", Count(*count)));
        format!("{}: {}", noun(self.new.shape.value_type), Vec::from_iter(words).join(", "))
    }

    /// The least field of each kind, which does not depend on the order of the entries.
    fn examples(&self) -> Result<String> {
        let keep_least = |least: &mut Option<Vec<u8>>, entry: Entry<'_>| {
            if least.as_deref().is_none_or(|least| entry.field < least) {
                *least = Some(entry.field.to_vec());
            }
            Ok(())
        };
        let (mut written, mut removed) = (None, None);
        self.each_written(|entry| keep_least(&mut written, entry))?;
        self.each_removed(|entry| keep_least(&mut removed, entry))?;
        let written_is = if self.entries.changed == 0 { "is new" } else { "differs" };
        let examples = [(written, written_is), (removed, "is gone")];
        let words = examples.into_iter().filter_map(|(field, what)| Some(format!("{} {what}", excerpt(&field?))));
        Ok(Vec::from_iter(words).join(", "))
    }
}

/// A key that only one side has.
pub fn key(key: &Key<'_>) -> String {
    let size = match key.shape.value_type {
        _ if key.extras.is_some_and(|extras| extras.opaque.is_some()) => return stored_type(key).into(),
        ValueType::String | ValueType::Bitmap | ValueType::HyperLogLog => {
            format!("bytes: {}", Count(key.shape.values.bytes))
        }
        other => format!("{}: {}", noun(other), Count(key.shape.entries)),
    };
    format!("{} ({size})", stored_type(key))
}

fn noun(value_type: ValueType) -> &'static str {
    match value_type {
        ValueType::Hash => "fields",
        ValueType::List => "elements",
        ValueType::Stream => "messages",
        _ => "members",
    }
}

fn expiry(key: &Key<'_>) -> String {
    match key.expiry {
        None => "none".into(),
        Some(Lifetime::For(ttl)) => format!("in {ttl}"),
        Some(Lifetime::Until(end)) => end.to_string(),
    }
}
