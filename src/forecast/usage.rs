//! From the model's `used_memory` to the figures that size a machine.

use crate::base::units::Size;
use crate::model::{EncodingReport, Load, Memory};
use serde::Serialize;

/// The resident size of a server without keys, low and high.
const EMPTY_RSS: [u64; 2] = [10_000_000, 16_000_000];
/// Growth of the resident size for each byte of `used_memory`, low and high, as measured after loads.
const RSS_FACTOR: [f64; 2] = [0.98, 1.2];
/// A smaller difference between a server's starts, as a share and in bytes, is not worth a range.
const NOTABLE_VARIATION: (f64, u64) = (0.005, 16 << 10);

/// What one server needs, or several together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// The rise in `used_memory` over the empty server, once it has settled.
    pub used_bytes: u64,
    /// The least and the most that `used_bytes` may turn out to be: with `--project`, and where the
    /// server's own memory differs from one start to the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range_bytes: Option<[u64; 2]>,
    /// The highest rise in `used_memory` while loading.
    pub peak_bytes: u64,
    /// The resident size of the process after the load, low and high.
    pub rss_bytes: [u64; 2],
    /// RAM that also holds a fork during which every key is written.
    pub provision_bytes: u64,
}

/// What a job needs on one target, and where the bytes go.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct MemoryReport {
    /// The totals.
    #[serde(flatten)]
    pub usage: Usage,
    /// `used_bytes` for each record that the figures count and `--where` keeps.
    pub bytes_per_record: f64,
    /// Keys, fields and values as they are stored. This and the next four add up to `used_bytes`.
    pub payload_bytes: u64,
    /// Objects, string headers, and the framing of packed entries.
    pub overhead_bytes: u64,
    /// Hash tables, skip lists and list nodes.
    pub table_bytes: u64,
    /// What the same keys would save without a TTL.
    pub expiry_bytes: u64,
    /// What the allocator grants beyond what is asked for.
    pub rounding_bytes: u64,
    /// The keys by type and encoding.
    pub encodings: Vec<EncodingReport>,
}

/// How the price of a census turns into figures.
#[derive(Clone, Copy)]
pub struct Fit {
    /// What the price is multiplied by.
    pub correction: f64,
    /// The ends of the range, as multiples of the result.
    pub range: Option<[f64; 2]>,
}

impl Fit {
    /// For keys that were counted.
    pub const EXACT: Self = Self { correction: 1.0, range: None };

    pub fn at_most(&self, bytes: u64) -> f64 {
        bytes as f64 * self.correction * self.range.map_or(1.0, |[_, high]| high)
    }
}

/// A range of bytes in words, such as "1.2 to 1.5 GiB".
pub fn span([low, high]: [u64; 2]) -> String {
    let (low, high) = (Size(low).to_string(), Size(high).to_string());
    let unit = high.trim_start_matches(|c| c != ' ');
    format!("{} to {high}", low.strip_suffix(unit).unwrap_or(&low))
}

impl Usage {
    /// The most that `used_bytes` may be, which is what a budget judges.
    pub(crate) fn at_most(&self) -> u64 {
        self.range()[1]
    }

    pub(crate) fn range(&self) -> [u64; 2] {
        self.range_bytes.unwrap_or([self.used_bytes; 2])
    }

    /// How many assumptions every report opens with. A summary has only those that follow them.
    pub(crate) const ASSUMPTIONS: usize = 4;

    /// What these figures rest on.
    pub(crate) fn assumptions(is_cluster: bool, load: Load) -> [String; Self::ASSUMPTIONS] {
        let server = if is_cluster { "cluster node" } else { "standalone server" };
        let path = match load {
            Load::Rdb => "restoring a dump",
            Load::Resp => "a load by commands",
            Load::Restore => "a load by RESTORE",
        };
        [
            format!("Used is the rise in used_memory on an empty {server} after {path}, settled."),
            "Peak adds the old arrays of tables that grow during the load.".into(),
            format!("RSS is {} to {} times used, plus the empty process.", RSS_FACTOR[0], RSS_FACTOR[1]),
            "Provision is the top of RSS plus a fork that copies every page; read-only data needs just RSS.".into(),
        ]
    }
}

impl MemoryReport {
    /// Adds one server, and returns its own figures.
    pub(crate) fn add_server(&mut self, memory: &Memory, Fit { correction, range }: Fit) -> Usage {
        let scale = |bytes: u64, factor: f64| (bytes as f64 * factor).round() as u64;
        let parts = memory.parts.map(|part| scale(part, correction));
        let Self { payload_bytes, overhead_bytes, table_bytes, expiry_bytes, rounding_bytes, .. } = self;
        for (total, part) in
            [payload_bytes, overhead_bytes, table_bytes, expiry_bytes, rounding_bytes].into_iter().zip(parts)
        {
            *total += part;
        }
        let used_bytes = parts.iter().sum();
        for class @ &EncodingReport { kind, encoding, .. } in &memory.encodings {
            let at = self.encodings.binary_search_by_key(&(kind, encoding), |known| (known.kind, known.encoding));
            let at = at.unwrap_or_else(|at| {
                self.encodings.insert(at, EncodingReport { kind, encoding, keys: 0, entries: 0, bytes: 0 });
                at
            });
            self.encodings[at].keys += class.keys;
            self.encodings[at].entries += class.entries;
            self.encodings[at].bytes += scale(class.bytes, correction);
        }

        let [below, above] = memory.variation;
        let varies = below + above > scale(used_bytes, NOTABLE_VARIATION.0).max(NOTABLE_VARIATION.1);
        let between_starts = varies.then(|| [used_bytes - below, used_bytes + above]);
        let range_bytes = range.map(|range| range.map(|factor| scale(used_bytes, factor))).or(between_starts);
        let [least, most] = range_bytes.unwrap_or([used_bytes; 2]);
        let rss_bytes = [
            EMPTY_RSS[0] + scale(least, RSS_FACTOR[0]),
            EMPTY_RSS[1] + scale(most, RSS_FACTOR[1]).max(most + memory.loading_extra),
        ];
        let peak_bytes = between_starts.map_or(used_bytes, |[_, most]| most) + memory.loading_extra;
        let server = Usage { used_bytes, range_bytes, peak_bytes, rss_bytes, provision_bytes: rss_bytes[1] + most };

        let (total, sum) = (self.usage, |a: [u64; 2], b: [u64; 2]| [a[0] + b[0], a[1] + b[1]]);
        self.usage = Usage {
            used_bytes: total.used_bytes + used_bytes,
            range_bytes: range_bytes.or(total.range_bytes).map(|_| sum(total.range(), server.range())),
            peak_bytes: total.peak_bytes + peak_bytes,
            rss_bytes: sum(total.rss_bytes, rss_bytes),
            provision_bytes: total.provision_bytes + server.provision_bytes,
        };
        server
    }

    /// The five parts of `used_bytes`, named.
    pub(crate) fn parts(&self) -> [(&'static str, u64); 5] {
        [
            ("payload", self.payload_bytes),
            ("per-key overhead", self.overhead_bytes),
            ("tables", self.table_bytes),
            ("expiry", self.expiry_bytes),
            ("allocator rounding", self.rounding_bytes),
        ]
    }
}
