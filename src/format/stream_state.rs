//! What a server keeps of a stream besides its messages. Times are Unix milliseconds.

use super::stream::Id;

/// What a dump of an older version lacks is filled in as a server does when it loads one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StreamState {
    /// The greatest id ever added.
    pub last_id: Id,
    /// Of the first message; `0-0` if there is none.
    pub first_id: Id,
    pub max_deleted_id: Id,
    pub entries_added: u64,
    /// In the order of their names.
    pub groups: Vec<Group>,
    /// Only from Redis 8.6 or later.
    pub idempotency: Option<Idempotency>,
}

/// A consumer group.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Group {
    pub name: Vec<u8>,
    pub last_delivered: Id,
    pub entries_read: Option<u64>,
    /// In the order of their ids.
    pub pending: Vec<Pending>,
    /// In the order of their names.
    pub consumers: Vec<GroupConsumer>,
    /// The pending messages that `XNACK` has released, which no consumer owns. Only from Redis 8.8 or later.
    pub released: Vec<Id>,
}

/// A message that was delivered and not yet acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pending {
    pub id: Id,
    pub delivered_at: i64,
    pub deliveries: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GroupConsumer {
    pub name: Vec<u8>,
    pub seen_at: i64,
    /// -1 if it has never read a message.
    pub active_at: i64,
    /// Those of the group's pending messages that it owns, in order.
    pub pending: Vec<Id>,
}

/// What lets `XADD ... IDMP` recognise a message that it has had before.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Idempotency {
    pub seconds: u64,
    pub max_size: u64,
    pub producers: Vec<Producer>,
    pub added: u64,
    pub duplicates: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Producer {
    pub name: Vec<u8>,
    /// Each request's id, and the message that it became.
    pub requests: Vec<(Vec<u8>, Id)>,
}
