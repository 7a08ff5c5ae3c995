//! In words: what a layout is, and what it gives up.

use super::question::Answer;
use super::recipe::{Recipe, Rewriter, Scheme};
use crate::data::value::ValueType;
use crate::layout::Item;
use crate::pipeline::Setup;

pub fn bucketed(rewriter: &Rewriter<'_>, recipe: Recipe, setup: &Setup) -> (String, Vec<String>) {
    let mut gives_up: Vec<String> = of_entries(rewriter, recipe).into_iter().map(String::from).collect();
    gives_up.extend_from_slice(&rewriter.spelling.gives_up);
    match rewriter.question.deployed {
        Some(_) => gives_up.push("the deployed keys, all of which change".into()),
        None => gives_up.extend(of_shared_keys(rewriter, recipe, setup)),
    }
    (idea(rewriter, recipe), gives_up)
}

fn idea(Rewriter { spelling, .. }: &Rewriter<'_>, recipe: Recipe) -> String {
    let container = match recipe.kind {
        ValueType::Bitmap => "bitmaps",
        ValueType::Set => "sets",
        ValueType::String => "APPEND buckets",
        _ => "hashes",
    };
    let contents = spelling.idea.filter(|_| spelling.number.is_none()).map(|idea| format!(" of {idea}"));
    let bucket = match recipe.scheme {
        Scheme::Fingerprint(bytes) => return format!("intsets of {}-bit fingerprints", 8 * bytes),
        _ if recipe.kind == ValueType::String => "",
        Scheme::Suffix => " by the id's last bytes",
        Scheme::Checksum => " by a checksum of the id",
        Scheme::Modulo => " by the id modulo a prime",
        Scheme::Blocks => " by blocks of consecutive ids",
    };
    format!("{container}{}{bucket}", contents.unwrap_or_default())
}

/// What is lost where an id is no longer a field or member.
fn of_entries(rewriter: &Rewriter<'_>, recipe: Recipe) -> Vec<&'static str> {
    if matches!(recipe.scheme, Scheme::Fingerprint(_)) {
        vec!["listing the ids, which are not stored", "removing an id safely, since that may remove another"]
    } else if recipe.kind == ValueType::String {
        let other_widths = match (rewriter.spelling.number, &rewriter.question.answer) {
            (Some(_), Answer::Membership) => "ids too large for the packed bytes, which are refused",
            (Some(_), _) => "ids too large for the packed bytes, and values of another width, which are refused",
            (None, Answer::Membership) => "ids of another width, which are refused",
            (None, _) => "ids and values of another width, which are refused",
        };
        vec![
            "cheap updates: removing an id rewrites its bucket, and a later APPEND can double a bucket's memory",
            other_widths,
        ]
    } else {
        Vec::new()
    }
}

/// What is lost where ids share keys in another way than the user's.
fn of_shared_keys(rewriter: &Rewriter<'_>, recipe: Recipe, setup: &Setup) -> Vec<String> {
    let (question, mut gives_up) = (rewriter.question, Vec::new());
    let had_own_keys = question.field.constant().is_some();
    if had_own_keys {
        let also = if setup.expiry.lifetime.is_some() { "; the TTL is each bucket's" } else { "" };
        gives_up.push(format!("expiry and eviction per id{also}"));
    } else {
        gives_up.push("listing, counting or deleting one of your keys with one command".into());
    }
    match (&question.answer, &question.layout.items[0]) {
        (Answer::Fields(_), _) => gives_up.push("HGETALL for one record; name its fields to HMGET".into()),
        (Answer::Membership, Item::Entry { value, .. }) if !matches!(value.constant(), Some(b"" | b"1")) => {
            gives_up.push("the constant value, which is not stored".into());
        }
        _ => {}
    }
    if rewriter.moves_columns(recipe) {
        gives_up.push("finding keys by the other columns, which move into the entries".into());
    }
    gives_up
}

pub fn in_place(rewriter: &Rewriter<'_>) -> (String, Vec<String>) {
    let spelling = &rewriter.spelling;
    let too_large = spelling.number.map(|_| "ids too large for the packed bytes, which are refused".to_owned());
    let gives_up = spelling.gives_up.iter().cloned().chain(too_large).collect();
    (format!("your layout with {}", spelling.idea.unwrap_or_default()), gives_up)
}
