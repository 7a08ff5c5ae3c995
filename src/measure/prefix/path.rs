//! Cutting a key's name into words and ids, by the look of that name alone.
//!
//! ```text
//! name    shop:user_17:3f2a9c:cart
//! steps   head    first   outline   words
//!         w:m     shop    :m:*:w    user_*  cart
//! ```
//!
//! In the head and the outline, `*` is an id, `w` a word, and `m` a word with an id in it. Names that differ there
//! never meet in the tree, so many different words in one kind of name do not blur another.

/// The steps of a path that come before its other words.
pub const FIRST: usize = 1;
pub const OUTLINE: usize = 2;
/// The marks in a head and an outline.
pub const ANY: u8 = b'*';
pub const WORD: u8 = b'w';
pub const MIXED: u8 = b'm';

/// What a name has past these counts as one id.
const MOST_BYTES: usize = 256;
const MOST_SEGMENTS: usize = 8;
/// A longer segment is an id.
const LONGEST_WORD: usize = 64;
/// From this length on, the letters a to f alone are taken for hexadecimal.
const SHORTEST_HEX: usize = 8;
/// Up to this length, letters with digits among them are a word, as `i18n` is.
const LONGEST_ABBREVIATION: usize = 4;

// Classes of bytes.
const DIGIT: u8 = 1;
const HEX_LETTER: u8 = 2;
/// Any other letter, and punctuation that has no class of its own.
const LETTER: u8 = 4;
/// Stands between the pieces of a segment.
const JOINER: u8 = 8;
/// Stands between segments.
const DELIMITER: u8 = 16;
/// Is in addresses and in encoded text, and in no word.
const OF_ID: u8 = 32;
const NOT_ASCII: u8 = 64;
const CONTROL: u8 = 128;

const CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0);
    while byte < classes.len() {
        classes[byte] = match byte as u8 {
            b'0'..=b'9' => DIGIT,
            b'a'..=b'f' | b'A'..=b'F' => HEX_LETTER,
            b'_' | b'-' | b'.' => JOINER,
            b':' | b'/' | b'|' | b'#' | b'{' | b'}' | b'=' | b'?' | b'&' | b',' | b';' | b' ' => DELIMITER,
            b'@' | b'%' | b'+' | b'*' => OF_ID,
            ..b' ' | 0x7f => CONTROL,
            0x80.. => NOT_ASCII | LETTER,
            _ => LETTER,
        };
        byte += 1;
    }
    classes
};

#[inline(always)]
fn class(byte: u8) -> u8 {
    CLASSES[usize::from(byte)]
}

fn classes(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |all, &byte| all | class(byte))
}

/// The steps to one name's place in the tree. It is used again for each name.
#[derive(Default)]
pub struct Path {
    head: [u8; 3],
    outline: Vec<u8>,
    /// End to end, the first one too. Delimiters that begin the name are part of that.
    words: Vec<u8>,
    /// Where each word ends.
    ends: Vec<usize>,
}

impl Path {
    #[inline(always)]
    pub fn step(&self, depth: usize) -> Option<&[u8]> {
        match depth {
            0 => Some(&self.head),
            FIRST => Some(&self.words[..self.ends[0]]),
            OUTLINE => Some(&self.outline),
            _ => Some(&self.words[self.ends[depth - OUTLINE - 1]..*self.ends.get(depth - OUTLINE)?]),
        }
    }

    #[inline]
    pub fn set(&mut self, name: &[u8]) {
        self.clear();
        let text = &name[..name.len().min(MOST_BYTES)];
        let (mut at, mut seen) = (0, 0);
        while at < text.len() && class(text[at]) == DELIMITER {
            self.words.push(text[at]);
            at += 1;
        }
        for number in 0.. {
            let (start, mut found) = (at, 0);
            while at < text.len() && class(text[at]) != DELIMITER {
                found |= class(text[at]);
                at += 1;
            }
            seen |= found;
            // Without delimiters, a name is cut after its first word: user_ann.
            let is_whole = start == 0 && at == text.len() && found & (JOINER | OF_ID) == JOINER;
            let joiner = if is_whole { after_first_word(text) } else { None };
            if let Some(joiner) = joiner {
                (at, found) = (joiner, classes(&text[..joiner]));
            }
            let is_rest = number == MOST_SEGMENTS - 1 && at < text.len() || at == text.len() && at < name.len();
            let mark = if is_rest { ANY } else { self.add_segment(&text[start..at], found) };
            if number == 0 {
                self.words.extend((mark == ANY).then_some(ANY));
                self.ends.push(self.words.len());
                self.head = [mark, text.get(at).copied().unwrap_or(0), 0];
            } else {
                self.outline.push(mark);
                self.ends.extend((mark != ANY).then_some(self.words.len()));
                self.head[2] = if number == 1 { mark } else { self.head[2] };
            }
            if joiner.is_some() {
                self.outline.push(text[at]);
                at += 1;
            }
            while !is_rest && at < text.len() && class(text[at]) == DELIMITER {
                self.outline.push(text[at]);
                at += 1;
            }
            if is_rest || at == name.len() {
                break;
            }
        }
        if seen & CONTROL != 0 || seen & NOT_ASCII != 0 && !is_text(text, text.len() < name.len()) {
            self.set_binary(text);
        }
    }

    fn clear(&mut self) {
        self.outline.clear();
        self.words.clear();
        self.ends.clear();
    }

    /// Binary ids hold delimiters and words by chance, so only a plain first word is believed.
    #[cold]
    fn set_binary(&mut self, name: &[u8]) {
        self.clear();
        let len = name.iter().take_while(|&&byte| byte.is_ascii_lowercase() || class(byte) == JOINER).count();
        if len > 1 && name.get(len) == Some(&b':') {
            self.words.extend(&name[..=len]);
        }
        self.words.push(ANY);
        self.ends.push(self.words.len());
        self.head = [0; 3];
    }

    /// Returns the segment's mark. Unless that is [`ANY`], also adds it to the words. It has bytes of the classes `found`.
    #[inline(always)]
    fn add_segment(&mut self, segment: &[u8], found: u8) -> u8 {
        if found & OF_ID != 0 || segment.len() > LONGEST_WORD || found & DIGIT != 0 && found & (LETTER | JOINER) == 0 {
            return ANY;
        }
        if found & DIGIT == 0 && (found != HEX_LETTER || segment.len() < SHORTEST_HEX) {
            self.words.extend_from_slice(segment);
            return WORD;
        }
        self.add_pieces(segment)
    }

    /// Everything from the first id among the pieces to the last is one id, as the pieces of a UUID or a date are.
    fn add_pieces(&mut self, segment: &[u8]) -> u8 {
        let pieces = || segment.split(|&byte| class(byte) == JOINER);
        let (mut start, mut end) = (0, segment.len());
        let Some(stem) = pieces().find_map(|piece| {
            let stem = before_id(piece);
            start += if stem.is_none() { piece.len() + 1 } else { 0 };
            stem
        }) else {
            self.words.extend_from_slice(segment);
            return WORD;
        };
        pieces().rev().take_while(|piece| before_id(piece).is_none()).for_each(|piece| end -= piece.len() + 1);
        let (before, after) = (&segment[..start + stem], &segment[end..]);
        if (classes(before) | classes(after)) & !JOINER == 0 {
            return ANY;
        }
        self.words.extend(before.iter().chain(&[ANY]).chain(after));
        MIXED
    }
}

/// If `piece` is an id or ends in one, the length of the word before that.
fn before_id(piece: &[u8]) -> Option<usize> {
    let Some(letters) = piece.iter().position(u8::is_ascii_digit) else {
        return (piece.len() >= SHORTEST_HEX && classes(piece) == HEX_LETTER).then_some(0);
    };
    let (word, rest) = piece.split_at(letters);
    let ends_in_number = rest.iter().all(u8::is_ascii_digit);
    match word {
        [] => Some(0),
        b"v" if ends_in_number && rest.len() <= 2 => None,
        _ if ends_in_number && classes(word) & LETTER != 0 => Some(letters),
        _ if piece.len() <= LONGEST_ABBREVIATION && classes(piece) & LETTER != 0 => None,
        _ => Some(0),
    }
}

/// Where the first joiner of `name` is, if a word in lower case comes before it.
fn after_first_word(name: &[u8]) -> Option<usize> {
    let len = name.iter().take_while(|byte| byte.is_ascii_lowercase()).count();
    (len > 0 && class(*name.get(len)?) == JOINER && before_id(&name[..len]).is_none()).then_some(len)
}

/// Whether `bytes` are UTF-8, but for a last character that a cut may have split.
fn is_text(bytes: &[u8], is_cut: bool) -> bool {
    str::from_utf8(bytes).map_or_else(|fault| is_cut && fault.error_len().is_none(), |_| true)
}
