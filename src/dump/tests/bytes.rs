//! The parts of a dump, written from the format. None of this shares code with the reader or the encoders.

use crate::dump::form::Packing;

#[derive(Clone, Debug)]
pub enum Element {
    Integer(i64),
    String(Vec<u8>),
}

/// A stretch of a dump. Its sizes are worked out as it is written, so a changed part still adds up.
#[derive(Clone, Debug)]
pub enum Part {
    Raw(Vec<u8>),
    Length(u64),
    Text(Element),
    Packed(Packing, Vec<Element>),
    /// A string or a packed value in LZF, with a repeat for every run of one byte.
    Compressed(Box<Part>),
}

/// A word is an integer if it reads as one.
pub fn element(word: &str) -> Element {
    word.parse().map_or_else(|_| Element::String(word.into()), Element::Integer)
}

pub fn text(word: &str) -> Part {
    Part::Text(element(word))
}

/// Of the words in `words`.
pub fn packed(packing: Packing, words: &str) -> Part {
    Part::Packed(packing, words.split_whitespace().map(element).collect())
}

pub fn compressed(part: Part) -> Part {
    Part::Compressed(Box::new(part))
}

pub fn millis(time: i64) -> Part {
    Part::Raw(time.to_le_bytes().into())
}

pub fn raw_id(millis: u64, sequence: u64) -> Vec<u8> {
    [millis.to_be_bytes(), sequence.to_be_bytes()].concat()
}

pub fn bytes_of(parts: &[Part]) -> Vec<u8> {
    parts.iter().flat_map(Part::bytes).collect()
}

impl Element {
    fn spelt(&self) -> Vec<u8> {
        match self {
            Self::Integer(value) => value.to_string().into(),
            Self::String(bytes) => bytes.clone(),
        }
    }
}

impl Part {
    fn bytes(&self) -> Vec<u8> {
        match self {
            Self::Raw(bytes) => bytes.clone(),
            Self::Length(number) => length(*number),
            Self::Text(Element::Integer(value)) if fits(*value, 32) => {
                tagged(*value, &[(1, 0xc0), (2, 0xc1), (4, 0xc2)])
            }
            Self::Compressed(part) => {
                let plain = part.contents();
                let packed = lzf(&plain);
                [vec![0xc3], length(packed.len() as u64), length(plain.len() as u64), packed].concat()
            }
            _ => [length(self.contents().len() as u64), self.contents()].concat(),
        }
    }

    /// Of the string that it is.
    fn contents(&self) -> Vec<u8> {
        match self {
            Self::Text(element) => element.spelt(),
            Self::Packed(Packing::Listpack, elements) => listpack(elements),
            Self::Packed(Packing::Ziplist, elements) => ziplist(elements),
            Self::Packed(Packing::Zipmap, elements) => zipmap(elements),
            Self::Packed(Packing::Intset, elements) => intset(elements),
            _ => self.bytes(),
        }
    }
}

fn length(number: u64) -> Vec<u8> {
    match number {
        ..0x40 => vec![number as u8],
        0x40..0x4000 => (0x4000 | number as u16).to_be_bytes().into(),
        0x4000..=0xffff_ffff => [&[0x80][..], &(number as u32).to_be_bytes()].concat(),
        _ => [&[0x81][..], &number.to_be_bytes()].concat(),
    }
}

fn fits(value: i64, bits: usize) -> bool {
    matches!(value >> (bits - 1), 0 | -1)
}

/// In the first of these widths that holds it, after that width's tag.
fn tagged(value: i64, tags: &[(usize, u8)]) -> Vec<u8> {
    let (width, tag) = tags.iter().find(|(width, _)| fits(value, 8 * width)).unwrap();
    [&[*tag], &value.to_le_bytes()[..*width]].concat()
}

fn lzf(mut plain: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    while !plain.is_empty() {
        let run = plain.windows(4).take(32).position(|four| four == [four[0]; 4]);
        let literal;
        (literal, plain) = plain.split_at(run.map_or(plain.len().min(32), |at| at + 1));
        packed.push(literal.len() as u8 - 1);
        packed.extend(literal);
        let repeats = plain.iter().take(264).take_while(|byte| Some(*byte) == literal.last()).count();
        match repeats {
            ..3 => continue,
            3..9 => packed.extend([(repeats as u8 - 2) << 5, 0]),
            _ => packed.extend([0xe0, (repeats - 9) as u8, 0]),
        }
        plain = &plain[repeats..];
    }
    packed
}

fn listpack(elements: &[Element]) -> Vec<u8> {
    let mut body = Vec::new();
    for element in elements {
        let entry = match element {
            Element::Integer(value @ 0..128) => vec![*value as u8],
            Element::Integer(value) if fits(*value, 13) => (0xc000 | *value as u16 & 0x1fff).to_be_bytes().into(),
            Element::Integer(value) => tagged(*value, &[(2, 0xf1), (3, 0xf2), (4, 0xf3), (8, 0xf4)]),
            Element::String(bytes) => match bytes.len() {
                len @ ..64 => [&[0x80 | len as u8][..], bytes].concat(),
                len @ 64..4096 => [&(0xe000 | len as u16).to_be_bytes()[..], bytes].concat(),
                len => [&[0xf0][..], &(len as u32).to_le_bytes(), bytes].concat(),
            },
        };
        let sevens = entry.len().ilog2() / 7;
        body.extend(&entry);
        body.extend((0..=sevens).rev().map(|at| (entry.len() >> (7 * at)) as u8 & 0x7f | u8::from(at < sevens) << 7));
    }
    [&(body.len() as u32 + 7).to_le_bytes()[..], &(elements.len() as u16).to_le_bytes(), &body, &[0xff]].concat()
}

fn old_size(size: usize) -> Vec<u8> {
    if size < 254 { vec![size as u8] } else { [&[0xfe][..], &(size as u32).to_le_bytes()].concat() }
}

fn ziplist(elements: &[Element]) -> Vec<u8> {
    let (mut body, mut last) = (Vec::new(), 0);
    for element in elements {
        let size_before = body.len() - std::mem::replace(&mut last, body.len());
        body.extend(old_size(size_before));
        body.extend(match element {
            Element::Integer(value @ 0..=12) => vec![0xf1 + *value as u8],
            Element::Integer(value) => tagged(*value, &[(1, 0xfe), (2, 0xc0), (3, 0xf0), (4, 0xd0), (8, 0xe0)]),
            Element::String(bytes) => [&length(bytes.len() as u64)[..], bytes].concat(),
        });
    }
    let sizes = [body.len() + 11, last + 10].map(|size| (size as u32).to_le_bytes()).concat();
    [&sizes[..], &(elements.len() as u16).to_le_bytes(), &body, &[0xff]].concat()
}

/// Every value is followed by two bytes of slack.
fn zipmap(elements: &[Element]) -> Vec<u8> {
    let mut bytes = vec![(elements.len() / 2) as u8];
    for (string, index) in elements.iter().map(Element::spelt).zip(0..) {
        bytes.extend(old_size(string.len()));
        bytes.extend(if index % 2 == 0 { string } else { [&[2][..], &string, b"??"].concat() });
    }
    [bytes, vec![0xff]].concat()
}

fn intset(elements: &[Element]) -> Vec<u8> {
    let members = elements.iter().map(|element| if let Element::Integer(value) = element { *value } else { 0 });
    let width = [2, 4, 8].into_iter().find(|width| members.clone().all(|member| fits(member, 8 * width))).unwrap();
    let head = [width, elements.len()].map(|number| (number as u32).to_le_bytes()).concat();
    head.into_iter().chain(members.flat_map(|member| member.to_le_bytes().into_iter().take(width))).collect()
}
