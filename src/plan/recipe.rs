//! The other layouts that answer a question.
//!
//! One variable, the *subject*, is taken out of the user's key and field, and written again as a
//! bucket and a remainder. Everything else stays as the user wrote it. Two records can therefore meet
//! in one entry only if they do so in the user's layout, or by the chance that fingerprints leave.

use super::deployed::Deployed;
use super::fingerprint;
use super::join::{Piece, Width, join};
use super::question::{Answer, Question, Variable};
use super::spelling::Spelling;
use crate::data::value::ValueType;
use crate::layout::{Filter, Item, Layout, Part, Template};

/// A suffix is read as a number of at most this many bytes.
const SUFFIX_BYTES: usize = 6;
/// Packed integers may grow this much, beyond the planned growth, before they are refused.
const PACKED_HEADROOM: u64 = 16;

/// How the subject is split. Each has one number to tune.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    /// Its last bytes modulo N, where N is a multiple of 256^k, so the field can leave out k bytes.
    Suffix,
    /// Its checksum modulo N; the field has all of it.
    Checksum,
    /// The number modulo N; the field has the quotient.
    Modulo,
    /// Blocks of N consecutive numbers; the field has the remainder.
    Blocks,
    /// Its digest modulo N; the field has so many other bytes of the digest.
    Fingerprint(usize),
}

impl Scheme {
    /// The first bucket count from `least` on that it can use: a byte times a power of 256 for a suffix, and
    /// otherwise a prime, which no stride in the ids divides.
    pub fn count_from(self, least: f64) -> u64 {
        let least = (least.ceil() as u64).clamp(2, 1 << 40);
        if self == Self::Suffix {
            return least.next_multiple_of(1 << (least.ilog2() / 8 * 8));
        }
        (least..).find(|&n| (2..=n.isqrt()).all(|divisor| n % divisor != 0)).unwrap_or(least)
    }
}

/// A family of layouts that differ only in that number.
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    /// A string is a bucket that entries are appended to.
    pub kind: ValueType,
    pub scheme: Scheme,
    /// How many of the stretches with other variables go to the key. The rest go to the field.
    in_key: usize,
}

impl Recipe {
    /// The bucket counts to try, from `fewest` upwards.
    pub fn counts(self, fewest: f64) -> Vec<u64> {
        // Fuller buckets differ less in size, so it takes finer steps to fit them to the allocator's classes.
        let are_full = self.kind == ValueType::String || matches!(self.scheme, Scheme::Fingerprint(_));
        let per_doubling = if are_full { 16 } else { 8 };
        let steps = (0..2 * per_doubling).map(|step| f64::from(step) / f64::from(per_doubling));
        let doublings = steps.chain([2.0, 3.0, 4.0]);
        let mut counts: Vec<u64> = doublings.map(|power| self.scheme.count_from(fewest * power.exp2())).collect();
        if self.scheme == Scheme::Suffix {
            counts.push(256u64.saturating_pow(fewest.max(2.0).log(256.0).ceil() as u32));
        }
        counts.dedup();
        counts
    }
}

pub struct Rewriter<'a> {
    pub question: &'a Question,
    subject: &'a Variable,
    pub spelling: Spelling,
    /// The start of the key that must stay: the prefix, or all up to the end of a hash tag.
    start: Vec<Part>,
    /// The rest of the key, and then the field, cut wherever the subject was.
    stretches: Vec<Piece>,
    /// How many of them came before the subject's first place in the key; all if it had none.
    before_subject: usize,
    /// By what factor the records are to grow, and numbers that count them with it.
    pub growth: f64,
}

impl<'a> Rewriter<'a> {
    /// `None` if the subject is inside the hash tag, where it decides the slot and must stay.
    pub fn new(question: &'a Question, subject: &'a Variable, spelling: Spelling) -> Option<Self> {
        let (start, rest) = split_key(&question.layout.key);
        if start.contains(&subject.part()) {
            return None;
        }
        let cut = |parts: &[Part]| parts.split(|part| subject.decides(part)).map(Piece::verbatim).collect::<Vec<_>>();
        let (key, field) = (cut(&rest), cut(&question.field.0));
        let before_subject = if key.len() > 1 { 1 } else { 1 + field.len() };
        Some(Self { question, subject, spelling, start, stretches: [key, field].concat(), before_subject, growth: 1.0 })
    }

    pub fn recipes(&self) -> Vec<Recipe> {
        let is_membership = matches!(self.question.answer, Answer::Membership);
        let schemes = match self.spelling.number {
            Some(_) => [Scheme::Blocks, Scheme::Modulo],
            None => [Scheme::Suffix, Scheme::Checksum],
        };
        let movable = self.stretches.iter().filter(|stretch| stretch.is_free()).count();
        let mut recipes = Vec::new();
        for (in_key, scheme) in (0..=movable).rev().flat_map(|in_key| schemes.map(|scheme| (in_key, scheme))) {
            let has_bits = is_membership && scheme == Scheme::Blocks && in_key == movable;
            let kinds = [(ValueType::Bitmap, has_bits), (ValueType::Set, is_membership), (ValueType::Hash, true)];
            recipes.extend(kinds.into_iter().filter(|(_, fits)| *fits).map(|(kind, _)| Recipe {
                kind,
                scheme,
                in_key,
            }));
        }
        recipes
    }

    /// The recipe that leaves every other variable in the key.
    pub fn recipe(&self, kind: ValueType, scheme: Scheme) -> Recipe {
        Recipe { kind, scheme, in_key: self.stretches.len() }
    }

    /// The recipe's layout for `n`, unless it could confuse two ids.
    pub fn bucketed(&self, recipe: Recipe, n: u64) -> Option<Layout> {
        self.bodies().find_map(|(body, width)| {
            let (bucket, remainder) = self.split(recipe, n, body, width)?;
            let (mut key, mut field, mut free) = (vec![Piece::verbatim(&self.start)], vec![remainder], 0);
            let (before, after) = self.stretches.split_at(self.before_subject);
            let mut place = |stretches: &[Piece], key: &mut Vec<Piece>| {
                for stretch in stretches {
                    free += usize::from(stretch.is_free());
                    if stretch.is_free() && free > recipe.in_key { &mut field } else { &mut *key }
                        .push(stretch.clone());
                }
            };
            place(before, &mut key);
            key.extend(self.spelling.head.iter().chain(&self.spelling.tail).cloned());
            let version = self.question.deployed.as_ref().map(Deployed::next_version);
            key.push(Piece { parts: version.into_iter().chain([bucket.part()]).collect(), width: Width::Bucket });
            place(after, &mut key);
            if recipe.kind == ValueType::String {
                return self.appended(join(&key)?, &field[0]);
            }
            Some(Layout::plain(recipe.kind, join(&key)?, self.items(recipe.kind, &field)?))
        })
    }

    /// A layout with the keys that the recipe has before it splits them into buckets.
    pub fn undivided(&self, recipe: Recipe) -> Option<Layout> {
        self.bucketed(
            Recipe { kind: ValueType::Hash, ..recipe },
            if recipe.scheme == Scheme::Blocks { u64::MAX } else { 1 },
        )
    }

    /// The user's own keys and entries, with only the subject written shorter.
    pub fn in_place(&self) -> Option<Layout> {
        let (layout, subject) = (&self.question.layout, self.subject.part());
        self.spelling.idea.filter(|_| self.question.deployed.is_none())?;
        let shortened = |start: &[Part], parts: &[Part]| {
            let at = parts.iter().position(|part| *part == subject)?;
            self.bodies().find_map(|(body, width)| {
                let body = match self.spelling.number {
                    Some(number) => {
                        Piece::new(self.spelling.arithmetic(self.packing(number.most, 1)).part(), Width::Fixed)
                    }
                    None => Piece::new(body.part(), width),
                };
                let (before, after) =
                    (Piece::verbatim(&[start, &parts[..at]].concat()), Piece::verbatim(&parts[at + 1..]));
                join([&before].into_iter().chain(&self.spelling.head).chain([&body, &after]))
            })
        };
        let (start, rest) = split_key(&layout.key);
        match (shortened(&start, &rest), &layout.items[..]) {
            (Some(key), _) => Some(Layout { key, ..layout.clone() }),
            // A server already packs a field or member that is an integer.
            (None, [Item::Entry { field, value }]) if self.spelling.number.is_none() => {
                let item = Item::Entry { field: shortened(&[], &field.0)?, value: value.clone() };
                Some(Layout { items: vec![item], ..layout.clone() })
            }
            _ => None,
        }
    }

    /// Whether the recipe takes a variable besides the subject out of the user's key.
    pub fn moves_columns(&self, recipe: Recipe) -> bool {
        recipe.in_key == 0 && self.stretches[0].is_free()
    }

    /// The body without a check of its width, which is simpler, and then with one.
    fn bodies(&self) -> impl Iterator<Item = (&Variable, Width)> {
        let checked = self.spelling.checked.iter().map(|body| (body, Width::Fixed));
        [(&self.spelling.body, Width::Free)].into_iter().chain(checked)
    }

    fn split(&self, recipe: Recipe, n: u64, body: &Variable, width: Width) -> Option<(Variable, Piece)> {
        let decimal = |filter| Piece::new(self.spelling.arithmetic(filter).part(), Width::Token);
        Some(match recipe.scheme {
            Scheme::Suffix => {
                let (read, dropped) = (self.spelling.shortest.min(SUFFIX_BYTES), n.trailing_zeros() as usize / 8);
                // The bytes that are read must outnumber the buckets by far, or some buckets get more.
                if n > 1 << (8 * read) >> 6 {
                    return None;
                }
                let rest = if dropped > 0 { body.then(&[Filter::Drop(dropped)]) } else { body.clone() };
                (body.then(&[Filter::Last(read), Filter::Uint, Filter::Mod(n)]), Piece::new(rest.part(), width))
            }
            Scheme::Checksum => (body.then(&[Filter::Crc32, Filter::Mod(n)]), Piece::new(body.part(), width)),
            Scheme::Fingerprint(bytes) => (
                body.then(&fingerprint::TO_BUCKET).then(&[Filter::Mod(n)]),
                Piece::new(body.then(&fingerprint::to_member(bytes)).part(), Width::Token),
            ),
            Scheme::Modulo if recipe.kind == ValueType::String => {
                let packed =
                    self.spelling.arithmetic(Filter::Div(n)).then(&[self.packing(self.spelling.number?.most, n)]);
                (self.spelling.arithmetic(Filter::Mod(n)), Piece::new(packed.part(), Width::Fixed))
            }
            Scheme::Modulo => (self.spelling.arithmetic(Filter::Mod(n)), decimal(Filter::Div(n))),
            Scheme::Blocks => (self.spelling.arithmetic(Filter::Div(n)), decimal(Filter::Mod(n))),
        })
    }

    /// The filter that packs numbers up to `most` once they are divided `by` this, and has room for larger ones.
    fn packing(&self, most: u64, by: u64) -> Filter {
        let grown = most.max((most as f64 * self.growth) as u64);
        Filter::Pack((grown / by).max(1).saturating_mul(PACKED_HEADROOM).ilog2() as usize / 8 + 1)
    }

    /// `None` unless the entries have one width.
    fn appended(&self, key: Template, remainder: &Piece) -> Option<Layout> {
        let value = if let Answer::Value(value) = &self.question.answer { &value.0[..] } else { &[] };
        let layout = Layout::appending(key, Template([&remainder.parts, value].concat()));
        layout.packed_entries().map(|_| layout)
    }

    fn items(&self, kind: ValueType, field: &[Piece]) -> Option<Vec<Item>> {
        let entry = |name: Option<Piece>, value: &Template| {
            Some(Item::Entry { field: join(field.iter().chain(&name))?, value: value.clone() })
        };
        match &self.question.answer {
            Answer::Membership if kind == ValueType::Set => Some(vec![entry(None, &Template::default())?]),
            Answer::Membership => Some(vec![entry(None, &Template(vec![Part::Literal(b"1".to_vec())]))?]),
            Answer::Value(value) => Some(vec![entry(None, value)?]),
            Answer::Fields(fields) => {
                let name = |name: &[u8]| Piece::new(Part::Literal([b":", name].concat()), Width::Token);
                fields.iter().map(|(text, value)| entry(Some(name(text)), value)).collect()
            }
        }
    }
}

/// The key up to the end of its hash tag or else of its constant prefix, and the rest.
fn split_key(key: &Template) -> (Vec<Part>, Vec<Part>) {
    let mut is_open = false;
    let end = key.0.iter().position(|part| {
        let Part::Literal(bytes) = part else { return false };
        bytes.iter().any(|&byte| {
            is_open |= byte == b'{';
            is_open && byte == b'}'
        })
    });
    let (start, rest) =
        key.0.split_at(end.map_or(usize::from(matches!(key.0[..], [Part::Literal(_), ..])), |at| at + 1));
    (start.to_vec(), rest.to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{pattern::Pattern, trial::Trial};
    use std::collections::HashMap;

    /// Every text of up to `longest` of these bytes, which include each separator.
    fn texts(alphabet: &[u8], longest: u32) -> Vec<Vec<u8>> {
        let base = alphabet.len();
        let text = |len, index: usize| (0..len).map(|place| alphabet[index / base.pow(place) % base]).collect();
        (1..=longest).flat_map(|len| (0..base.pow(len)).map(move |index| text(len, index))).collect()
    }

    #[test]
    fn ids_that_the_plan_never_saw_get_their_own_entry_or_are_refused() {
        let seen: [[&[u8]; 2]; 7] = [
            [b"1", b"10"],
            [b"01", b"10"],
            [b"a1", b"1a"],
            [b"a1", b"1aa1"],
            [b":1", b":10"],
            [b":#", b"#:"],
            [b"aaa:", b"aaa#"],
        ];
        let (subjects, others) = (texts(b"01a:#", 4), texts(b"1:#", 2));
        let records: Vec<Vec<&[u8]>> =
            subjects.iter().flat_map(|one| others.iter().map(move |two| vec![&one[..], &two[..]])).collect();
        let mut tried = 0;
        for text in ["SET {2}{1} 1", "SET p{1}{2} 1", "SADD {2} {1}", "SADD {1} {2}", "HSET {{{2}}}{1} 1 {1} 01 {2}"] {
            let layouts = [Layout::parse(text).unwrap()];
            let question = Question::of_all(&layouts).remove(0).unwrap();
            let subject = question.variables.iter().find(|variable| variable.column.to_string() == "1").unwrap();
            let columns = [1, 2].map(crate::data::batch::ColumnRef::Number);
            let trial = Trial { columns: &columns, records: &records, repeats: 1.0, shard_by: None };
            let places = |layout: &Layout| {
                let mut places = HashMap::<usize, Vec<_>>::new();
                trial.run(layout, usize::MAX, |row, _, key, entry| {
                    places.entry(row).or_default().push((key.to_vec(), entry.field.to_vec()));
                });
                places
            };
            let given = places(&layouts[0]);
            for values in seen {
                let mut pattern = Pattern::like(values[0]);
                pattern.add(&values, &mut Default::default());
                let rewriter = Rewriter::new(&question, subject, Spelling::of(subject, &pattern)).unwrap();
                let hashes = rewriter.recipes().into_iter().filter(|recipe| recipe.kind == ValueType::Hash);
                let bucketed = hashes.flat_map(|recipe| [11, 256].map(|n| rewriter.bucketed(recipe, n)));
                for layout in bucketed.chain([rewriter.in_place()]).flatten() {
                    let mut owners = HashMap::new();
                    for (row, entries) in places(&layout) {
                        for (place, original) in entries.into_iter().zip(&given[&row]) {
                            assert_eq!(*owners.entry(place).or_insert(original), original, "{text} as {layout}");
                        }
                    }
                    tried += usize::from(owners.len() > 1);
                }
            }
        }
        assert!(tried > 100, "{tried}");
    }
}
