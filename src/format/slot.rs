//! Cluster slots: CRC-16/XMODEM of the key, or of its hash tag, modulo 16,384.

/// Slots in a cluster.
pub const SLOTS: usize = 16_384;

const POLYNOMIAL: u16 = 0x1021;

/// `TABLES[n][byte]` is the CRC of `byte` followed by `n` zero bytes. Every record's key is summed,
/// and eight independent look-ups are several times faster than a chain of eight.
static TABLES: [[u16; 256]; 8] = {
    let mut tables = [[0; 256]; 8];
    let mut byte = 0;
    while byte < 256 {
        let (mut crc, mut bit) = ((byte as u16) << 8, 0);
        while bit < 64 {
            crc = crc << 1 ^ if crc & 0x8000 == 0 { 0 } else { POLYNOMIAL };
            tables[bit / 8][byte] = crc;
            bit += 1;
        }
        byte += 1;
    }
    tables
};

#[inline(always)]
pub fn slot(key: &[u8]) -> u16 {
    let (crc, has_brace) = scan(key);
    (if has_brace { scan(hashed_part(key)).0 } else { crc }) % SLOTS as u16
}

/// What stands between the first `{` and the next `}`, unless that is nothing; otherwise the key.
fn hashed_part(key: &[u8]) -> &[u8] {
    let tag = || {
        let rest = &key[key.iter().position(|&byte| byte == b'{')? + 1..];
        Some(&rest[..rest.iter().position(|&byte| byte == b'}')?])
    };
    tag().filter(|tag| !tag.is_empty()).unwrap_or(key)
}

/// The CRC of `bytes`, and whether they hold a `{`.
#[inline(always)]
fn scan(bytes: &[u8]) -> (u16, bool) {
    const ONES: u64 = u64::MAX / 255;
    let (mut crc, mut braces) = (0u16, 0);
    let mut add = |word: u64| {
        let zeroed = word ^ (ONES * b'{' as u64);
        braces |= zeroed.wrapping_sub(ONES) & !zeroed & ONES << 7;
        let word = word ^ u64::from(crc) << 48;
        crc = (0..8).fold(0, |sum, n| sum ^ TABLES[n][(word >> (8 * n)) as u8 as usize]);
    };
    // Leading zero bytes do not change this CRC, so the odd bytes go first, padded to a word.
    let (odd, words) = bytes.as_rchunks::<8>();
    match bytes.first_chunk::<8>() {
        _ if odd.is_empty() => {}
        Some(first) => add(u64::from_be_bytes(*first) >> (64 - 8 * odd.len())),
        None => add(odd.iter().fold(0, |word, &byte| word << 8 | u64::from(byte))),
    }
    words.iter().for_each(|word| add(u64::from_be_bytes(*word)));
    (crc, braces != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_slots() {
        let keys: [&[u8]; 6] = [b"hello", b"bar", b"{user1}.a", b"foo{}{bar}", b"foo", b"100001\xc4\xca\x42"];
        assert_eq!(keys.map(slot), [866, 5061, 8106, 8363, 12182, 4705]);
    }

    #[test]
    fn agrees_with_an_independent_crc_for_a_tag_at_every_position() {
        let expected = |bytes: &[u8]| crc16::State::<crc16::XMODEM>::calculate(bytes) % 16_384;
        for len in 0..40 {
            let key: Vec<u8> = (0..len).map(|n| 128 + 3 * n).collect();
            assert_eq!(slot(&key), expected(&key));
            for at in 0..=key.len() {
                assert_eq!(slot(&[&key[..at], b"{\xff}", &key[at..]].concat()), expected(b"\xff"));
            }
        }
    }
}
