//! What a dump holds and rows cannot, so that none of it goes missing in silence.

use crate::base::error::{Error, Result};
use crate::data::examples::Names;
use crate::data::key::Key;
use crate::dump::{Form, Library};
use crate::job::dumps::Feature;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Omissions {
    /// The keys whose values cannot be read, by what drops them and the name of their type.
    opaque: BTreeMap<(Feature, String), Names>,
    with_groups: Option<Names>,
    empty_streams: Option<Names>,
    /// Each shard of a cluster has its own copy.
    libraries: BTreeSet<Vec<u8>>,
    /// Whether modules saved data that is no key's value.
    pub has_module_data: bool,
}

impl Omissions {
    /// Notes what the rows of `key` lack, and returns whether it has any.
    #[inline(always)]
    pub fn note(&mut self, key: &Key<'_>) -> bool {
        if key.extras.is_some_and(|extras| extras.opaque.is_some() || extras.stream.is_some()) {
            self.note_rare(key);
        }
        key.shape.entries > 0
    }

    #[inline(never)]
    fn note_rare(&mut self, key: &Key<'_>) {
        let extras = key.extras.copied().unwrap_or_default();
        if let (Some(type_name), Some(saved)) = (extras.opaque, extras.saved) {
            let is_array = matches!(Form::of(saved.type_id, saved.is_valkey), Ok(Form::Array));
            let feature = if is_array { Feature::Arrays } else { Feature::Modules };
            self.opaque.entry((feature, type_name.into())).or_default().add(key.name);
        } else if key.shape.entries == 0 {
            self.empty_streams.get_or_insert_default().add(key.name);
        }
        if extras.stream.is_some_and(|state| !state.groups.is_empty()) {
            self.with_groups.get_or_insert_default().add(key.name);
        }
    }

    pub fn note_libraries(&mut self, libraries: &[Library]) {
        self.libraries.extend(libraries.iter().map(|library| library.name.clone()));
    }

    pub fn merge(&mut self, other: Self) {
        other.opaque.into_iter().for_each(|(kind, names)| self.opaque.entry(kind).or_default().merge(names));
        for (own, more) in [(&mut self.with_groups, other.with_groups), (&mut self.empty_streams, other.empty_streams)]
        {
            more.into_iter().for_each(|names| own.get_or_insert_default().merge(names));
        }
        self.libraries.extend(other.libraries);
        self.has_module_data |= other.has_module_data;
    }

    /// A phrase for each kind of thing that is in no row. Fails if a key's value is, and has not been `dropped`.
    pub fn phrases(&self, dropped: &[Feature]) -> Result<Vec<String>> {
        let keys = |names: &Names| names.counted("key", "keys");
        let opaque = |((feature, type_name), names): (&(Feature, String), &Names)| match feature {
            Feature::Arrays => format!("{} of the array type", keys(names)),
            _ => format!("{} of the module type {type_name}", keys(names)),
        };
        let kept = self.opaque.iter().filter(|((feature, _), _)| !dropped.contains(feature));
        let features = BTreeSet::from_iter(kept.clone().map(|((feature, _), _)| *feature));
        if !features.is_empty() {
            let flags = Vec::from_iter(features.into_iter().map(Feature::name)).join(",");
            let what = Vec::from_iter(kept.map(opaque)).join(", or ");
            return Err(Error::data(format!("rows cannot hold {what}"))
                .with_hint(format!("to leave that out, add --drop {flags}, or choose other keys with --match")));
        }
        let mut libraries: Option<Names> = None;
        self.libraries.iter().for_each(|name| libraries.get_or_insert_default().add(name));
        let others = [
            self.empty_streams.as_ref().map(|names| names.counted("empty stream", "empty streams")),
            self.with_groups.as_ref().map(|names| format!("the consumer groups of {}", keys(names))),
            libraries.map(|names| format!("the functions in {}", names.counted("library", "libraries"))),
            self.has_module_data.then(|| "what modules saved besides the values of keys".into()),
        ];
        Ok(self.opaque.iter().map(opaque).chain(others.into_iter().flatten()).collect())
    }
}
