//! The result of pricing.

/// What keys add to `used_memory` once the server has settled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    /// The sum of `parts`.
    pub used_bytes: u64,
    /// Payload, overhead, tables, expiry and rounding, as [`Cost`](super::cost::Cost) defines them.
    pub parts: [u64; 5],
    /// How much of it all keys share, and how much those with a TTL do.
    pub keyspace: [u64; 2],
    /// How far below and above `used_bytes` a server may end, from one load of the same data to the next.
    pub variation: [u64; 2],
    /// More than `used_bytes` at the worst moment of the load: the previous arrays of growing tables.
    pub loading_extra: u64,
    /// With several databases, an encoding may be here more than once.
    pub encodings: Vec<EncodingReport>,
    /// One sentence for each thing in this job that the model cannot price.
    pub caveats: Vec<&'static str>,
}

impl Memory {
    /// Adds another database of the same server.
    pub fn add(&mut self, other: Self) {
        let add = |ours: &mut [u64], theirs: &[u64]| ours.iter_mut().zip(theirs).for_each(|(a, b)| *a += b);
        add(&mut self.parts, &other.parts);
        add(&mut self.keyspace, &other.keyspace);
        add(&mut self.variation, &other.variation);
        self.used_bytes += other.used_bytes;
        self.loading_extra += other.loading_extra;
        self.encodings.extend(other.encodings);
        self.caveats.extend(other.caveats);
    }
}

/// The keys of one type in one encoding.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct EncodingReport {
    /// `string`, `hash`, `set`, `zset`, `list`, `bitmap`, `hyperloglog` or `stream`.
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// As `OBJECT ENCODING` names it.
    pub encoding: &'static str,
    /// How many there are.
    pub keys: u64,
    /// Their fields, members or elements.
    pub entries: u64,
    /// Their memory, with their share of the keyspace's tables.
    pub bytes: u64,
}
