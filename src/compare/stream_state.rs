//! Comparing what two streams hold besides their messages.
//!
//! What decides the replies to readers counts: the last id, groups, consumers, and who owes which message. The
//! times of deliveries do not, nor the counters behind a group's lag, which Redis 6.2 does not save.

use crate::base::error::excerpt;
use crate::data::key::Key;
use crate::format::stream::Id;
use crate::format::stream_state::{Group, StreamState};
use std::collections::BTreeSet;

/// The first difference, in words. A layout says nothing about groups, so its stream agrees with any.
pub fn difference(old: &Key<'_>, new: &Key<'_>) -> Option<String> {
    let (old, new) = (old.extras?.stream?, new.extras?.stream?);
    if old.last_id != new.last_id {
        return Some(format!("the last id was {} and is {}", old.last_id, new.last_id));
    }
    let names: BTreeSet<_> = old.groups.iter().chain(&new.groups).map(|group| &group.name).collect();
    let of_group = |name: &Vec<u8>| {
        let what = match [old, new].map(|state| state.groups.iter().find(|group| group.name == *name)) {
            [Some(old), Some(new)] => group_difference(old, new)?,
            [None, _] => "was added",
            [_, None] => "was removed",
        };
        Some(format!("the group {} {what}", excerpt(name)))
    };
    let of_requests =
        || (requests(old) != requests(new)).then(|| "the requests that XADD IDMP remembers differ".into());
    names.into_iter().find_map(of_group).or_else(of_requests)
}

fn group_difference(old: &Group, new: &Group) -> Option<&'static str> {
    let [pending, new_pending] = [old, new].map(|group| group.pending.iter().map(|one| (one.id, one.deliveries)));
    let [owners, new_owners] = [old, new].map(|group| group.consumers.iter().map(|one| (&one.name, &one.pending)));
    if old.last_delivered != new.last_delivered {
        Some("has read to another place")
    } else if !pending.eq(new_pending) || old.released != new.released {
        Some("has other pending messages")
    } else if !owners.eq(new_owners) {
        Some("has other consumers")
    } else {
        None
    }
}

fn requests(state: &StreamState) -> BTreeSet<(&[u8], &[u8], Id)> {
    let producers = state.idempotency.iter().flat_map(|idempotency| &idempotency.producers);
    producers.flat_map(|by| by.requests.iter().map(|(request, id)| (&by.name[..], &request[..], *id))).collect()
}
