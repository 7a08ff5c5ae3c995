//! Damaged dumps. Each must give keys or an error, the same whether it is mapped or streamed, without a panic, a
//! hang, or an allocation on a length's word. `scripts/fuzz` runs this for longer, through these variables:
//!
//! | `RDBFORGE_FUZZ_SECONDS` | How long to go on after the first cases |
//! | `RDBFORGE_FUZZ_SEED`    | Which cases                             |
//! | `RDBFORGE_FUZZ_DUMPS`   | A folder with more dumps to damage      |

use super::allocations::largest_block_of;
use super::bytes::{Element, Part, bytes_of, compressed};
use super::samples::{Sample, preludes, samples};
use super::{NOW, describe, read};
use crate::dump::{Decoder, Header, Value};
use crate::format::rdb::MAGIC_SIZE;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const CASES_PER_ROUND: u64 = 5_000;
const FIRST_ROUNDS: u64 = 2;
/// A round takes a few seconds at most.
const HANG: Duration = Duration::from_secs(300);
/// Of the dumps in the folder. Larger ones would take most of the time.
const LARGEST_DUMP: usize = 16 << 10;
/// LZF grows 88 times, a list of elements takes 8 times their bytes, and a vector doubles.
const MOST_GROWTH: usize = 88 * 8 * 2;
const ODD_BYTES: [u8; 16] = [0, 1, 2, 0x3f, 0x40, 0x7f, 0x80, 0x81, 0xc0, 0xc3, 0xe0, 0xf0, 0xf4, 0xfd, 0xfe, 0xff];

struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 += 1;
        xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes())
    }

    fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit as u64) as usize
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// A small number, or one beside a power of two or its negative.
    fn number(&mut self) -> u64 {
        let edge = (1u64 << self.pick(&[0, 1, 2, 6, 7, 14, 16, 24, 30, 31, 32, 46, 62, 63])) - 1 + self.below(3) as u64;
        if self.below(4) == 0 { edge.wrapping_neg() } else { edge }
    }

    fn element(&mut self) -> Element {
        let word = self.pick(&["", "nan", "-0", "1e999", "007", "1", "0123456789abcdef"]);
        if self.below(3) == 0 { Element::String(word.into()) } else { Element::Integer(self.number() as i64) }
    }

    /// Changes a part and keeps it well formed, so that the damage reaches what reads its contents.
    fn change(&mut self, part: &mut Part) {
        match part {
            Part::Compressed(inner) => self.change(inner),
            Part::Text(_) | Part::Packed(..) if self.below(8) == 0 => *part = compressed(part.clone()),
            Part::Text(element) => *element = self.element(),
            Part::Length(number) => *number = self.number(),
            Part::Raw(bytes) if bytes.len() == 8 => *bytes = self.number().to_le_bytes().into(),
            Part::Raw(bytes) => self.damage(bytes, &ODD_BYTES),
            Part::Packed(_, elements) => {
                let at = self.below(elements.len() + 1);
                let end = (at + self.below(2)).min(elements.len());
                elements.splice(at..end, (self.below(4) > 0).then(|| self.element()));
            }
        }
    }

    /// Changes, adds or removes some bytes, or splices in some of `other`.
    fn damage(&mut self, bytes: &mut Vec<u8>, other: &[u8]) {
        let (at, from, number) = (self.below(bytes.len() + 1), self.below(other.len()), self.number());
        let (removed, added) = match self.below(12) {
            0..3 => (1, vec![self.pick(&ODD_BYTES)]),
            3..5 => (1, Vec::from_iter(bytes.get(at).map(|byte| byte ^ 1 << self.below(8)))),
            5 => (1, Vec::from_iter(bytes.get(at).map(|byte| byte.wrapping_add(self.pick(&[1, 255]))))),
            6 => (4, number.to_le_bytes()[..4].into()),
            7 => (1, bytes_of(&[Part::Length(number)])),
            8 => (self.below(9), Vec::new()),
            9 => (0, other[from..].iter().take(self.below(40)).copied().collect()),
            10 => (bytes.len(), other[from..].into()),
            _ => (bytes.len(), Vec::new()),
        };
        bytes.splice(at..(at + removed).min(bytes.len()), added);
    }
}

struct Corpus {
    samples: Vec<Sample>,
    /// The samples as dumps, and those in the folder.
    dumps: Vec<Vec<u8>>,
}

impl Corpus {
    fn new() -> Self {
        let samples = samples();
        let mut dumps = Vec::from_iter(samples.iter().map(|sample| bytes_of(&sample.in_dump(Vec::new()))));
        if let Ok(folder) = std::env::var("RDBFORGE_FUZZ_DUMPS") {
            let paths = glob::glob(&format!("{}/**/*.rdb", glob::Pattern::escape(&folder))).unwrap();
            let files = paths.map(|path| std::fs::read(path.unwrap()).unwrap());
            for mut dump in files.filter(|file| file.len() <= LARGEST_DUMP && Header::is_at_start_of(file)) {
                // A checksum of zero stands for none.
                if Header::read("", &dump).is_ok_and(|header| header.has_checksum()) {
                    dump.iter_mut().rev().take(8).for_each(|byte| *byte = 0);
                }
                dumps.push(dump);
            }
            assert!(dumps.len() > samples.len(), "{folder} has no .rdb file of up to {LARGEST_DUMP} bytes");
        }
        Self { samples, dumps }
    }

    fn case(&self, random: &mut Random) -> Vec<u8> {
        let (mut dump, damages) = if random.below(2) == 0 {
            (random.pick(&self.dumps), 1 + random.below(3))
        } else {
            let mut sample = random.pick(&self.samples);
            let mut before =
                Vec::from_iter((0..random.below(2)).flat_map(|_| random.pick(&preludes(sample.is_valkey))));
            if random.below(4) == 0 {
                let first = random.pick(&self.samples).in_dump(Vec::new());
                before.splice(..0, first[1..first.len() - 1].iter().cloned());
            }
            if random.below(8) == 0 {
                sample.type_id = random.below(30) as u8;
            }
            let mut parts = sample.in_dump(before);
            for _ in 0..1 + random.below(2) {
                let at = 1 + random.below(parts.len() - 2);
                random.change(&mut parts[at]);
            }
            (bytes_of(&parts), usize::from(random.below(4) == 0))
        };
        for _ in 0..damages {
            let other = &self.dumps[random.below(self.dumps.len())];
            random.damage(&mut dump, other);
        }
        dump
    }
}

/// Returns whether the dump is good.
fn check(dump: &[u8], batch_size: usize) -> bool {
    let mut is_good = false;
    let largest = largest_block_of(|| {
        if Header::is_at_start_of(dump) && dump.len() >= MAGIC_SIZE {
            let [whole, streamed] = [None, Some(batch_size)].map(|size| read(dump, size).map_err(|it| it.to_string()));
            assert_eq!(whole, streamed, "with batches of {batch_size} bytes");
            is_good = whole.is_ok();
        }
        // A reply to DUMP is decoded without having been skimmed. This is one if the dump starts with a short key.
        if let Some(&[type_id, _, _, ref rest @ ..]) = dump.get(MAGIC_SIZE..) {
            let payload = [&[type_id], rest, &[0]].concat();
            let _ =
                Value::of_payload(&payload).and_then(|value| Decoder::new(NOW).decode(value, |it| Ok(describe(it))));
        }
    });
    assert!(largest <= (64 << 10) + MOST_GROWTH * dump.len(), "a block of {largest} bytes was asked for");
    is_good
}

#[test]
fn a_damaged_dump_gives_keys_or_an_error() {
    let setting = |name| std::env::var(name).map_or(0, |text| text.parse::<u64>().unwrap());
    let (seconds, mut random) = (setting("RDBFORGE_FUZZ_SECONDS"), Random(setting("RDBFORGE_FUZZ_SEED") << 40));
    let (corpus, latest, (rounds, ended)) = (Corpus::new(), Arc::new(Mutex::new(Vec::new())), mpsc::channel());
    let (current, start) = (Arc::clone(&latest), Instant::now());
    let worker = std::thread::spawn(move || {
        let (mut cases, mut good) = (0, 0);
        while cases < FIRST_ROUNDS * CASES_PER_ROUND || start.elapsed().as_secs() < seconds {
            for _ in 0..CASES_PER_ROUND {
                let dump = corpus.case(&mut random);
                current.lock().unwrap().clone_from(&dump);
                // The smallest batches send most keys through temporary files, which is slow.
                let batch_size = if random.below(32) == 0 { 1 + random.below(16) } else { 64 + dump.len() / 2 };
                (cases, good) = (cases + 1, good + u64::from(check(&dump, batch_size)));
            }
            rounds.send(()).unwrap();
        }
        (cases, good)
    });
    let fail = |how| -> ! { panic!("this dump {how}: b\"{}\"", latest.lock().unwrap().escape_ascii()) };
    if std::iter::repeat_with(|| ended.recv_timeout(HANG)).find_map(Result::err) == Some(RecvTimeoutError::Timeout) {
        fail("hangs");
    }
    let (cases, good) = worker.join().unwrap_or_else(|_| fail("fails"));
    println!("{cases} dumps, of which {good} were still good");
    assert!((cases / 10..cases / 2).contains(&good), "the damage is too heavy or too light");
}
