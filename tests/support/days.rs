//! A daily job with every type of key, whose input changes by a seed from one day to the next.

use super::{Build, Random, Server, Workspace, command, keys, replay};
use redis::Value;
use std::collections::BTreeMap;

/// Every key starts with `pw:`. The group `0` has most records, so its keys are too large for one command.
pub const DAILY: [&str; 21] = [
    "--no-header",
    "-l",
    "SET pw:string:{2} {3}",
    "-l",
    "HSET pw:hash:{2} f{1} {3}",
    "-l",
    "SADD pw:set:{2} {3}",
    "-l",
    "SADD pw:integers:{2} {1}",
    "-l",
    "ZADD pw:zset:{2} {4} m{1}",
    "-l",
    "RPUSH pw:list:{2} {3}",
    "-l",
    "SETBIT pw:bits:{2} {1} 1",
    "-l",
    "PFADD pw:count:{2} {3}",
    "-l",
    "XADD pw:stream:{2} {1}-1 value {3}",
    "-l",
    "HINCRBY pw:sums:{2} f{1|mod:3} {1}",
];
const GROUPS: usize = 60;

/// For each id its group, value and score.
pub struct Days {
    /// Releases differ in their digests.
    build: &'static Build,
    random: Random,
    records: BTreeMap<usize, (usize, String, f64)>,
    day: usize,
}

/// The digest of each key's value, which also shows whether it expires.
pub type Digests = BTreeMap<Vec<u8>, Value>;

impl Days {
    /// With about 10 records in each small group, and `large` in the other.
    pub fn new(build: &'static Build, seed: u64, large: usize) -> Self {
        let mut days = Self { build, random: Random::new(seed), records: BTreeMap::new(), day: 0 };
        for id in 1..=large + 10 * GROUPS {
            let group = if id > large { 1 + days.random.below(GROUPS) } else { 0 };
            days.put(id, group);
        }
        days
    }

    fn put(&mut self, id: usize, group: usize) {
        let len = if group == 0 { 50 } else { self.random.pick(&[3, 12, 12, 12, 70]) };
        self.records.insert(id, (group, self.random.word(len), self.random.below(1000) as f64 / 7.0));
    }

    /// Two groups go and two come. Of the others, some stay as they are, some only grow, and some change all over.
    pub fn advance(&mut self) {
        self.day += 1;
        let gone = [(); 2].map(|()| 1 + self.random.below(GROUPS));
        self.records.retain(|_, (group, ..)| !gone.contains(group));
        let (day, next) = (self.day, self.records.keys().last().unwrap() + 1);
        for (id, (group, ..)) in self.records.clone().into_iter().filter(|(_, (group, ..))| (group + day) % 3 == 1) {
            match self.random.below(12) {
                0 => drop(self.records.remove(&id)),
                1 => self.put(id, group),
                _ => {}
            }
        }
        for id in next..next + 60 {
            let group = if id % 6 == 0 { GROUPS + 2 * day - id % 12 / 6 } else { self.random.below(GROUPS / 2) };
            self.put(id, if id == next { 0 } else { group });
        }
    }

    /// Writes the day's input to `day.csv`, and its dump to `day.rdb`. Returns what a server holds that starts from that.
    pub fn publish(&self, workspace: &Workspace, options: &[&str]) -> Digests {
        let line = |(id, (group, value, score)): (_, &(_, _, _))| format!("{id},{group},{value},{score}\n");
        workspace.write("day.csv", self.records.iter().map(line).collect::<String>());
        workspace.json(
            &[&["build", "day.csv", "-o", "day.rdb", "--force", "--target", self.build.target], &DAILY[..], options]
                .concat(),
        );
        digests(std::slice::from_mut(&mut Server::restore(self.build, &workspace.path("day.rdb"), &[])))
    }
}

pub fn digests(servers: &mut [Server]) -> Digests {
    let mut all = Digests::new();
    for server in servers {
        let names = keys(server);
        let questions: Vec<_> = names.iter().map(|name| command(&[&"DEBUG", &"DIGEST-VALUE", name])).collect();
        all.extend(names.into_iter().zip(replay(server, &questions)));
    }
    all
}

#[track_caller]
pub fn assert_same_digests(found: &Digests, expected: &Digests, what: &str) {
    let differing = found.keys().chain(expected.keys()).find(|name| found.get(*name) != expected.get(*name));
    let shown = differing.map(|name| (name.escape_ascii().to_string(), found.get(name), expected.get(name)));
    assert_eq!(shown, None, "{what}");
}

/// The keys that are added, changed, removed and unchanged.
pub fn key_changes(old: &Digests, new: &Digests) -> [usize; 4] {
    let kept = new.keys().filter(|name| old.contains_key(*name)).count();
    let unchanged = new.iter().filter(|(name, digest)| old.get(*name) == Some(digest)).count();
    [new.len() - kept, kept - unchanged, old.len() - kept, unchanged]
}

/// The same, from a JSON report.
pub fn reported_changes(report: &serde_json::Value) -> [usize; 4] {
    ["added", "changed", "removed", "unchanged"].map(|name| report[name].as_u64().unwrap() as usize)
}
