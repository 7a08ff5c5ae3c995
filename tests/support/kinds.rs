//! A job with every kind of key, at the sizes where commands and transactions are split.

use super::{Command, Random, Workspace, command};

/// `--expire-at` and the same moment in milliseconds.
pub const EXPIRY: (&str, &str) = ("2099-01-01T00:00:00Z", "4070908800000");

/// The arguments of the job that [`every_kind`] writes the input for.
pub const EVERY_KIND: [&str; 14] = [
    "kinds.txt",
    "--no-header",
    "-l",
    "SET s:{1|unhex:any} {2|skip:1|unhex:any}",
    "-l",
    "HSET h:{1|unhex:any} f{3} {2|skip:1|unhex:any}",
    "-l",
    "SADD m:{1|unhex:any} {2|skip:1|unhex:any}",
    "-l",
    "ZADD z:{1|unhex:any} {4} {2|skip:1|unhex:any}",
    "-l",
    "RPUSH l:{1|unhex:any} {2|skip:1|unhex:any}",
    "-l",
    "SETBIT b:{1|unhex:any} {3} {3|mod:2}",
];

/// Writes the input of [`EVERY_KIND`], with a key of each kind for each of `sizes` and some awkward
/// ones, and returns the plain commands.
pub fn every_kind(workspace: &Workspace, sizes: &[usize]) -> Vec<Command> {
    let mut random = Random::new(4);
    let mut rows: Vec<(Vec<u8>, Vec<u8>)> = Vec::new();
    for &size in sizes {
        rows.extend((0..size).map(|n| (format!("size{size}").into(), format!("{}{n}", random.word(3)).into())));
    }
    let awkward: [&[u8]; 7] = [b"", b"007", b"-12", "héllo世界".as_bytes(), b"\r\n$1\r\n", b"\0\xff", b"{u:\"x y\"}"];
    for key in [&b"{tag}"[..], b"open{", b"{}", b"\0\r\n\xff"] {
        rows.extend(awkward.map(|value| (key.to_vec(), value.to_vec())));
    }
    rows.extend((0..40).map(|n| (b"integers".to_vec(), (n * n * n - 999).to_string().into())));
    rows.extend((0..4).map(|_| (b"long{".to_vec(), random.word(400_000).into())));

    let hex = |bytes: &[u8]| hex_simd::encode_to_string(bytes, hex_simd::AsciiCase::Lower);
    let (mut text, mut commands) = (String::new(), Vec::new());
    for (index, (key, value)) in rows.iter().enumerate() {
        let (offset, bit) = ((index * 3).to_string(), (index % 2).to_string());
        let score = random.pick(&["0", "1", "-7", "0.1", "1e300", "-2.5e-9", "inf", "-inf", "9007199254740993"]);
        text += &format!("{} x{} {offset} {score}\n", hex(key), hex(value));
        let key = |prefix: &str| [prefix.as_bytes(), key].concat();
        commands.extend([
            command(&[&"SET", &key("s:"), value]),
            command(&[&"HSET", &key("h:"), &format!("f{offset}"), value]),
            command(&[&"SADD", &key("m:"), value]),
            command(&[&"ZADD", &key("z:"), &score, value]),
            command(&[&"RPUSH", &key("l:"), value]),
            command(&[&"SETBIT", &key("b:"), &offset, &bit]),
        ]);
    }
    workspace.write(EVERY_KIND[0], text);
    commands
}

/// `commands`, and then those that make each of their keys expire at [`EXPIRY`].
pub fn expiring(commands: &[Command]) -> Vec<Command> {
    let keys: std::collections::BTreeSet<_> = commands.iter().map(|words| &words[1]).collect();
    commands.iter().cloned().chain(keys.into_iter().map(|key| command(&[&"PEXPIREAT", key, &EXPIRY.1]))).collect()
}
