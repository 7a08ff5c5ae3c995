//! Key patterns, as `SCAN MATCH` and `KEYS` read them.
//!
//! `*` is any bytes, `?` one byte, `[a-c]` and `[^a-c]` one byte in or outside a set, and `\` makes the next byte
//! plain. No pattern is invalid: a set that is never closed ends with the pattern.

/// Whether all of `key` matches. Takes at most the product of their lengths in steps.
pub fn matches(pattern: &[u8], key: &[u8]) -> bool {
    let (mut pattern, mut key) = (pattern, key);
    // What follows the last star, and the rest of the key where it was last tried.
    let mut retry: Option<(&[u8], &[u8])> = None;
    loop {
        if let [b'*', rest @ ..] = pattern {
            if rest.is_empty() {
                return true;
            }
            (pattern, retry) = (rest, Some((rest, key)));
            continue;
        }
        let Some((&byte, tail)) = key.split_first() else { return pattern.is_empty() };
        (pattern, key) = match (after_byte(pattern, byte), retry) {
            (Some(rest), _) => (rest, tail),
            (None, Some((after_star, [_, later @ ..]))) => *retry.insert((after_star, later)),
            (None, _) => return false,
        };
    }
}

/// The pattern that matches `text` alone.
pub fn escape(text: &str) -> String {
    text.chars().flat_map(|letter| "*?[\\".contains(letter).then_some('\\').into_iter().chain([letter])).collect()
}

/// The rest of `pattern`, if its first element matches `byte`.
fn after_byte(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    match pattern {
        [] => None,
        [b'?', rest @ ..] => Some(rest),
        [b'[', b'^', set @ ..] => Some(in_set(set, byte)).filter(|(found, _)| !found).map(|(_, rest)| rest),
        [b'[', set @ ..] => Some(in_set(set, byte)).filter(|(found, _)| *found).map(|(_, rest)| rest),
        [b'\\', plain, rest @ ..] | [plain, rest @ ..] => (*plain == byte).then_some(rest),
    }
}

/// Whether `byte` is in the set at the start of `set`, and what follows its `]`.
fn in_set(mut set: &[u8], byte: u8) -> (bool, &[u8]) {
    let mut found = false;
    loop {
        let (low, high);
        (low, high, set) = match set {
            [] => return (found, set),
            [b']', rest @ ..] => return (found, rest),
            [b'\\', plain, rest @ ..] => (*plain, *plain, rest),
            [from, b'-', to, rest @ ..] => (*from.min(to), *from.max(to), rest),
            [plain, rest @ ..] => (*plain, *plain, rest),
        };
        found |= (low..=high).contains(&byte);
    }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn patterns_match_whole_keys() {
        let cases = [
            ("user:*", "user:", "users"),
            ("*:name", "a:name:name", "a:name:"),
            ("h?llo", "hello", "hllo"),
            ("h[a-e]llo", "hello", "hillo"),
            ("h[e-a]llo", "hallo", "h-llo"),
            ("h[^e]llo", "hallo", "hello"),
            (r"a\*", "a*", "ab"),
            ("a[bc", "ab", "a[bc"),
            ("*a*b*", "xaxbx", "xbxax"),
        ];
        for (pattern, hit, miss) in cases {
            assert!(matches(pattern.as_bytes(), hit.as_bytes()), "{pattern} {hit}");
            assert!(!matches(pattern.as_bytes(), miss.as_bytes()), "{pattern} {miss}");
        }
    }
}
