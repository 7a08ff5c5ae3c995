//! The paths of a dump's keys, in bounded memory.
//!
//! A node with too many children *collapses*: they become one child, `*`, and stay so. How many are too many
//! depends on the node's *room*, the most leaves that it may have, which it shares out among its children.
//!
//! More keys can only give a node more children and less room. So what has collapsed for some of the keys
//! would collapse for all of them, and the tree ends the same however they are ordered or divided.

use super::group::Group;
use super::path::{ANY, FIRST, MIXED, OUTLINE, Path, WORD};
use crate::format::glob;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use xxhash_rust::xxh3::xxh3_64;

/// The room of the whole tree. A leaf takes about 250 bytes.
const MOST_LEAVES: usize = 1 << 17;
const MOST_CHILDREN: usize = 256;
/// The room that a node leaves for each child which has children of its own.
const RESERVE: usize = 8;
/// A tree may grow by its size, and by this many nodes, before it is pruned again.
const SLACK: usize = 1024;

/// In a report, more than this many minor words in one place are `*` too.
const MOST_MINOR: usize = 24;
/// A word is minor if it has just a few keys, with less than this share of the job;
const FEW_KEYS: (u64, f64) = (3, 0.05);
/// or, unless names begin with it, if it has less than this share.
const MINOR_SHARE: f64 = 0.01;
/// A pattern is taken for a chance variant of a wider one that is this many times as large.
const DWARFED: f64 = 50.0;
/// The keys of any further patterns go under `*`.
const MOST_PATTERNS: usize = 200;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tree {
    root: Node,
    /// At least as many as it has.
    nodes: usize,
    /// How many it had when it was last pruned.
    pruned_to: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Node {
    step: Box<[u8]>,
    /// By the hash of their step.
    children: FxHashMap<u64, Box<Node>>,
    /// One whose children were outlines then has none, and holds their keys itself.
    is_collapsed: bool,
    group: Option<Box<Group>>,
}

impl Tree {
    /// Where the keys with this path are counted.
    #[inline]
    pub fn group(&mut self, path: &Path) -> &mut Group {
        if self.nodes > 2 * self.pruned_to + SLACK {
            self.prune();
        }
        let (mut node, mut depth) = (&mut self.root, 0);
        while let Some(step) = path.step(depth).filter(|_| !(node.is_collapsed && depth == OUTLINE)) {
            let step = if node.is_collapsed { &[ANY] } else { step };
            node = node.children.entry(xxh3_64(step)).or_insert_with(|| {
                self.nodes += 1;
                Node::new(step)
            });
            depth += 1;
        }
        node.group.get_or_insert_default()
    }

    pub fn nodes(&self) -> usize {
        self.nodes
    }

    pub fn merge(&mut self, other: Self) {
        self.root.merge(other.root, 0);
        self.nodes += other.nodes;
        if self.nodes > 2 * self.pruned_to + SLACK {
            self.prune();
        }
    }

    #[cold]
    fn prune(&mut self) {
        self.nodes = self.root.prune(0, MOST_LEAVES);
        self.pruned_to = self.nodes;
    }

    /// The patterns for a report, in the order of their text.
    pub fn patterns(mut self) -> Vec<(String, Group)> {
        self.prune();
        let total = self.root.total().weight();
        self.root.fold_minor(0, total);
        let mut found = Patterns::default();
        self.root.list(&mut Vec::new(), &mut found);
        found.fold_variants()
    }
}

impl Node {
    fn new(step: &[u8]) -> Box<Self> {
        Box::new(Self { step: step.into(), ..Self::default() })
    }

    /// `depth` is that of their children's steps, here and below.
    fn merge(&mut self, other: Self, depth: usize) {
        if let Some(group) = &other.group {
            self.group.get_or_insert_default().merge(group);
        }
        let (is_collapsed, ours) = (self.is_collapsed || other.is_collapsed, self.is_collapsed);
        if is_collapsed && !ours {
            self.collapse(depth);
        }
        other.children.into_values().for_each(|child| self.adopt(child, depth));
    }

    fn adopt(&mut self, mut child: Box<Self>, depth: usize) {
        if self.is_collapsed && depth == OUTLINE {
            return self.group.get_or_insert_default().merge(&child.total());
        }
        if self.is_collapsed {
            child.step = [ANY].into();
        }
        let hash = xxh3_64(&child.step);
        match self.children.get_mut(&hash) {
            Some(known) => known.merge(*child, depth + 1),
            None => self.children.extend([(hash, child)]),
        }
    }

    fn collapse(&mut self, depth: usize) {
        self.is_collapsed = true;
        std::mem::take(&mut self.children).into_values().for_each(|child| self.adopt(child, depth));
    }

    /// Returns the nodes that are left.
    fn prune(&mut self, depth: usize, room: usize) -> usize {
        let is_last = depth > OUTLINE && self.children.values().all(|child| child.children.is_empty());
        let most = (if is_last { room } else { room / RESERVE }).clamp(1, MOST_CHILDREN);
        if self.children.len() > most {
            self.collapse(depth);
        }
        // A collapse must not give back room that the children have already done without.
        let room = room / if self.is_collapsed { most } else { self.children.len().next_power_of_two() };
        1 + self.children.values_mut().map(|child| child.prune(depth + 1, room)).sum::<usize>()
    }

    fn total(&self) -> Group {
        let mut total = self.group.as_deref().copied().unwrap_or_default();
        self.children.values().for_each(|child| total.merge(&child.total()));
        total
    }

    /// Now that all keys are known, the words that matter can stay where the others collapse.
    fn fold_minor(&mut self, depth: usize, total: f64) {
        if (depth == FIRST || depth > OUTLINE) && self.children.len() > MOST_MINOR {
            let is_minor = |group: Group| {
                group.keys() <= FEW_KEYS.0 && group.weight() < FEW_KEYS.1 * total
                    || depth > FIRST && group.weight() < MINOR_SHARE * total
            };
            let minor = self.children.iter().filter(|(_, child)| is_minor(child.total()));
            let minor: Vec<u64> = minor.map(|(hash, _)| *hash).collect();
            if minor.len() > MOST_MINOR {
                for mut child in Vec::from_iter(minor.iter().filter_map(|hash| self.children.remove(hash))) {
                    child.step = [ANY].into();
                    self.adopt(child, depth);
                }
            }
        }
        self.children.values_mut().for_each(|child| child.fold_minor(depth + 1, total));
    }

    fn list<'a>(&'a self, steps: &mut Vec<&'a [u8]>, found: &mut Patterns) {
        if let Some(group) = &self.group {
            found.add(steps, group);
        }
        for child in self.children.values() {
            steps.push(&child.step);
            child.list(steps, found);
            steps.pop();
        }
    }
}

/// Each pattern with its keys, and the wider patterns of which it may be a variant.
#[derive(Default)]
struct Patterns(BTreeMap<String, (Group, BTreeSet<String>)>);

impl Patterns {
    fn add(&mut self, steps: &[&[u8]], group: &Group) {
        // All that is known of the keys of collapsed outlines.
        let open = [steps[0][1], ANY];
        let (first, outline) = (steps[FIRST], steps.get(OUTLINE).copied().unwrap_or(&open));
        let words = steps.get(OUTLINE + 1..).unwrap_or_default();
        let (known, wider) = self.0.entry(pattern(first, outline, words, None)).or_default();
        known.merge(group);
        wider.extend((0..words.len()).map(|left_out| pattern(first, outline, words, Some(left_out))));
        if words.iter().all(|word| *word == [ANY]) && !outline.is_empty() {
            wider.extend([pattern(first, &open, &[], None)].into_iter().chain((first == [ANY]).then(|| "*".into())));
        }
    }

    fn fold_variants(self) -> Vec<(String, Group)> {
        let mut groups: BTreeMap<_, _> =
            self.0.iter().map(|(pattern, (group, _))| (pattern.as_str(), *group)).collect();
        let mut smallest_first: Vec<_> = self.0.iter().collect();
        smallest_first.sort_by(|(_, (a, _)), (_, (b, _))| a.weight().total_cmp(&b.weight()));
        for (pattern, (group, wider)) in smallest_first {
            let dwarfs =
                |wider: &&String| self.0.get(*wider).is_some_and(|it| it.0.weight() > DWARFED * group.weight());
            if let Some(wider) = wider.iter().find(dwarfs) {
                let variant = groups.remove(pattern.as_str()).expect("each is folded once");
                groups.get_mut(wider.as_str()).expect("a larger one is folded later").merge(&variant);
            }
        }
        if groups.len() > MOST_PATTERNS {
            let mut largest_first: Vec<_> = std::mem::take(&mut groups).into_iter().collect();
            largest_first.sort_by(|(_, a), (_, b)| b.weight().total_cmp(&a.weight()));
            for (rank, (pattern, group)) in largest_first.into_iter().enumerate() {
                groups.entry(if rank + 1 < MOST_PATTERNS { pattern } else { "*" }).or_default().merge(&group);
            }
        }
        groups.into_iter().map(|(pattern, group)| (pattern.into(), group)).collect()
    }
}

/// The text of a path, with `*` for the word that is `left_out`.
fn pattern(first: &[u8], outline: &[u8], words: &[&[u8]], left_out: Option<usize>) -> String {
    let mut words = words.iter().enumerate().map(|(index, word)| if Some(index) == left_out { &[ANY] } else { *word });
    let mut bytes = first.to_vec();
    for &mark in outline {
        if matches!(mark, WORD | MIXED) { bytes.extend(words.next().unwrap_or(&[ANY])) } else { bytes.push(mark) }
    }
    Vec::from_iter(String::from_utf8_lossy(&bytes).split('*').map(glob::escape)).join("*")
}
