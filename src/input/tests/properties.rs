//! Seeded properties. [`read`] itself requires that chunks of any size give the rows of one chunk.

use super::read;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}

/// Up to `most` of `pieces`, joined.
fn soup(pieces: &'static [&'static [u8]], most: usize) -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(prop::sample::select(pieces), 0..most).prop_map(|pieces| pieces.concat())
}

const PIECES: &[&[u8]] = &[
    b"a",
    b"id",
    b"17",
    b"a",
    b",",
    b",",
    b";",
    b"\t",
    b" ",
    b", ",
    b"\x01",
    b"\"",
    b"\"\"",
    b"\n",
    b"\n",
    b"\r\n",
    b"\r",
    b"\\N",
    b"\\",
    b"\xef\xbb\xbf",
    b"\xff\xfe",
    b"\0",
    b"\x1a",
    b"{\"a\":",
    b"}",
    b"[",
    b"sep=",
    b"#",
    b"c4ca4238a0b923820dcc509a6f75849b  ",
];

proptest! {
    #![proptest_config(config(600))]

    #[test]
    fn written_csv_reads_back(
        rows in prop::collection::vec(["k[a,\" \n\r]{0,6}", "[a,\" \n\r]{0,6}"], 1..40),
        end in prop::sample::select(&["\n", "\r\n", "\r"][..]),
        always in any::<bool>(),
    ) {
        // A quote within a cell needs no quoting.
        let cell = |value: &String| match always || value.starts_with('"') || value.contains([',', '\n', '\r']) {
            true => format!("\"{}\"", value.replace('"', "\"\"")),
            false => value.clone(),
        };
        let text: String = rows.iter().map(|[key, value]| format!("{},{}{end}", cell(key), cell(value))).collect();
        let expected: Vec<_> = rows.iter().map(|row| row.join("|")).collect();
        prop_assert_eq!(read(text, "1,2", "d=, no-header"), expected);
    }

    #[test]
    fn any_text_gives_the_same_in_chunks_of_any_size(
        text in soup(PIECES, 60),
        columns in prop::sample::select(&["1", "1,2", "3", "a", "id,*", "*"][..]),
        options in prop::sample::select(&["", "", "header", "no-header", "csv", "text", "in.csv", "d=,", "d=tab", "e=binary"][..]),
    ) {
        let rows = read(&text, columns, options);
        prop_assert!(rows.len() <= 1 + text.iter().filter(|byte| b"\r\n".contains(byte)).count());
    }

    #[test]
    fn arbitrary_bytes_are_read_or_refused(
        opening in prop::sample::select(vec![&b""[..], b"\x1f\x8b\x08\0", b"\x28\xb5\x2f\xfd", b"PAR1\x15", b"\xfe\xff", b"{\""]),
        bytes in prop::collection::vec(any::<u8>(), 0..300),
    ) {
        prop_assert!(read([opening, &bytes].concat(), "*", "no-header").len() <= bytes.len() + 1);
    }
}

proptest! {
    #![proptest_config(config(60))]

    /// Small chunks are too short for a run of like lines, so they split every one.
    #[test]
    fn runs_of_like_lines_give_what_splitting_them_gives(
        line in prop::sample::select(&["ab cd\n", "ab,cd\r\n", "\"a\",\"c,d\"\n", "ab\tcd\n", "ab, cd\n"][..]),
        changes in prop::collection::vec((0..9000usize, prop::sample::select(&b"x ,\t\n\r\"\xff"[..])), 0..4),
    ) {
        let mut text = line.repeat(1500).into_bytes();
        changes.iter().for_each(|&(at, byte)| text[at] = byte);
        let rows = read(text, "1,2", "no-header");
        prop_assert!(!changes.is_empty() || rows.len() == 1500);
    }
}
