//! The patterns of a job's layouts, and which of them a key has.

use crate::data::key::Key;
use crate::data::value::ValueType;
use crate::format::glob;
use crate::layout::{Layout, Part, Template};
use std::cmp::Reverse;

pub struct Templates {
    /// Distinct, the most exact first.
    patterns: Vec<String>,
    /// For each [`ValueType`], the places of the patterns whose layouts can make such a key.
    by_type: [Vec<usize>; ValueType::ALL.len()],
}

impl Templates {
    pub fn new<'a>(layouts: impl Iterator<Item = &'a Layout>) -> Self {
        let writers: Vec<_> = layouts.filter(|layout| !layout.only_expires()).collect();
        let mut patterns: Vec<_> = writers.iter().map(|layout| pattern(&layout.key)).collect();
        patterns.sort_by_key(|pattern| (Reverse(pattern.replace('*', "").len()), pattern.len(), pattern.clone()));
        patterns.dedup();
        let mut templates = Self { patterns, by_type: Default::default() };
        // A bitmap or a HyperLogLog is a string, and their commands may share a key.
        let stored = |value_type| match value_type {
            ValueType::Bitmap | ValueType::HyperLogLog => ValueType::String,
            other => other,
        };
        templates.by_type = ValueType::ALL.map(|value_type| {
            let makers = writers.iter().filter(|layout| stored(layout.value_type()) == stored(value_type));
            let mut places: Vec<_> = makers.map(|layout| templates.place_of(&layout.key)).collect();
            places.sort_unstable();
            places.dedup();
            places
        });
        templates
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    /// Of the pattern for a layout's `key`.
    pub fn place_of(&self, key: &Template) -> usize {
        let wanted = pattern(key);
        self.patterns.iter().position(|known| *known == wanted).expect("the key of a layout that writes")
    }

    /// The place of the most exact pattern that the key has.
    #[inline]
    pub fn find(&self, key: &Key<'_>) -> usize {
        // The key has one of them, so the last needs no test.
        let Some((last, others)) = self.by_type[key.shape.value_type as usize].split_last() else { return 0 };
        *others.iter().find(|&&place| glob::matches(self.patterns[place].as_bytes(), key.name)).unwrap_or(last)
    }
}

/// With `*` for columns, and `?` for each byte that is not text.
pub fn pattern(key: &Template) -> String {
    let (mut pattern, mut follows_column) = (String::new(), false);
    for part in &key.0 {
        match part {
            Part::Column { .. } if follows_column => {}
            Part::Column { .. } => pattern.push('*'),
            Part::Literal(bytes) => {
                for chunk in bytes.utf8_chunks() {
                    pattern += &glob::escape(chunk.valid());
                    pattern.extend(chunk.invalid().iter().map(|_| '?'));
                }
            }
        }
        follows_column = matches!(part, Part::Column { .. });
    }
    pattern
}
