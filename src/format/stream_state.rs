//! What a server keeps of a stream besides its messages. Times are Unix milliseconds.

use super::stream::Id;

/// What a dump of an older version lacks is filled in as a server does when it loads one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StreamState {
    /// The version of the form that it was saved in, from 1 to 5. Says nothing about the data.
    pub saved_version: u8,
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

impl StreamState {
    /// Leaves out what only Redis 8.6 and later keep. Released messages go to a consumer with an empty name, which is
    /// how `XPENDING` shows them: older servers expect every pending message to have an owner.
    pub fn drop_extras(&mut self) {
        (self.idempotency, self.saved_version) = (None, self.saved_version.min(3));
        for group in self.groups.iter_mut().filter(|group| !group.released.is_empty()) {
            if group.consumers.first().is_none_or(|first| !first.name.is_empty()) {
                let seen_at = group.pending.iter().map(|pending| pending.delivered_at).max().unwrap_or(0);
                group.consumers.insert(0, GroupConsumer { seen_at, active_at: -1, ..GroupConsumer::default() });
            }
            group.consumers[0].pending.append(&mut group.released);
            group.consumers[0].pending.sort();
        }
    }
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
