//! LZF, with which servers compress the strings in a dump.
//!
//! ```text
//! 000nnnnn, then n + 1 bytes                those bytes
//! nnnddddd [more n if n is 7] dddddddd      n + 2 bytes from d + 1 back, which may overlap the copy
//! ```
//!
//! Written here since most values of a dump are short, and the `lzf` crate allocates for each.

use crate::base::copy::{Buffer, PADDING};

/// Three bytes stand for at most 264.
const MOST_GROWTH: usize = 88;
const STEP: usize = 16;

enum Op {
    Literal { len: usize },
    Repeat { len: usize, distance: usize },
}

/// The operation at the start of `packed`, and what follows its control bytes.
#[inline(always)]
fn next(packed: &[u8]) -> Option<(Op, &[u8])> {
    let repeat = |control: u8, more: u8, low: u8| Op::Repeat {
        len: usize::from(control >> 5) + usize::from(more) + 2,
        distance: (usize::from(control & 31) << 8 | usize::from(low)) + 1,
    };
    match *packed {
        [control @ 0..32, ref rest @ ..] => Some((Op::Literal { len: usize::from(control) + 1 }, rest)),
        [control @ 32..224, low, ref rest @ ..] => Some((repeat(control, 0, low), rest)),
        [control @ 224..=255, more, low, ref rest @ ..] => Some((repeat(control, more, low), rest)),
        _ => None,
    }
}

/// Whether `packed` stands for exactly `len` bytes. Takes no memory for them.
pub fn is_whole(mut packed: &[u8], len: usize) -> bool {
    let mut at = 0;
    while let Some((op, rest)) = next(packed) {
        (at, packed) = match op {
            Op::Literal { len } if len <= rest.len() => (at + len, &rest[len..]),
            Op::Repeat { len, distance } if distance <= at => (at + len, rest),
            _ => return false,
        };
    }
    packed.is_empty() && at == len
}

/// Replaces `out` with the `len` bytes that `packed` stands for. `None` if it does not.
pub fn decompress(mut packed: &[u8], len: usize, out: &mut Buffer) -> Option<()> {
    if len > packed.len().saturating_mul(MOST_GROWTH) {
        return None;
    }
    out.clear();
    let (out, end, mut at) = (out.extend_padded(len), len, 0);
    while !packed.is_empty() {
        let op;
        (op, packed) = next(packed)?;
        match op {
            Op::Literal { len } if len <= packed.len() && at + len <= end => {
                match packed.first_chunk::<PADDING>() {
                    Some(block) => out[at..at + PADDING].copy_from_slice(block),
                    None => out[at..at + len].copy_from_slice(&packed[..len]),
                }
                (at, packed) = (at + len, &packed[len..]);
            }
            Op::Repeat { len, distance } if distance <= at && at + len <= end => {
                if distance >= STEP.min(len) {
                    // The last step may spoil bytes past the repeat, which are written later or are padding.
                    (at..at + len)
                        .step_by(STEP)
                        .for_each(|to| out.copy_within(to - distance..to - distance + STEP, to));
                } else {
                    (at..at + len).for_each(|to| out[to] = out[to - distance]);
                }
                at += len;
            }
            _ => return None,
        }
    }
    (at == end).then_some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(packed: &[u8], len: usize) -> Option<Vec<u8>> {
        let mut out = Buffer::default();
        let plain = decompress(packed, len, &mut out).map(|()| out.to_vec());
        assert_eq!(plain.is_some(), is_whole(packed, len));
        plain
    }

    #[test]
    fn a_repeat_may_overlap_itself_and_may_not_leave_the_output() {
        assert_eq!(plain(&[1, b'a', b'b', 0xe0, 31, 1], 42), Some(b"ab".repeat(21)));
        assert_eq!(plain(&[2, b'a', b'b', b'c', 0x20, 2], 6), Some(b"abcabc".to_vec()));
        assert_eq!(plain(&[1, b'a', b'b', 0x20, 2], 5), None);
        assert_eq!(plain(&[1, b'a', b'b', 0x20, 1], 4), None);
        assert_eq!(plain(&[1, b'a', b'b'], usize::MAX), None);
        assert_eq!(plain(&[5, b'a'], 6), None);
    }
}
