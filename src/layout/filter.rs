//! The filters of the layout language, and their names.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    Lower,
    Upper,
    First(usize),
    Last(usize),
    Skip(usize),
    Drop(usize),
    /// Every value must be as wide as the first record's.
    Unhex,
    UnhexAny,
    Hex,
    Base64,
    Uuid,
    Md5,
    Sha1,
    Sha256,
    Crc32,
    /// Never zero.
    Div(u64),
    /// Never zero.
    Mod(u64),
    Uint,
    /// 1 to 8.
    Pack(usize),
    /// Changes nothing, and refuses all but an unsigned 64-bit decimal without leading zeros.
    Canonical,
    /// Changes nothing, and refuses a value of any other length.
    Width(usize),
}

const WITHOUT_NUMBER: [(&str, Filter); 13] = [
    ("lower", Filter::Lower),
    ("upper", Filter::Upper),
    ("unhex", Filter::Unhex),
    ("unhex:any", Filter::UnhexAny),
    ("hex", Filter::Hex),
    ("base64", Filter::Base64),
    ("uuid", Filter::Uuid),
    ("md5", Filter::Md5),
    ("sha1", Filter::Sha1),
    ("sha256", Filter::Sha256),
    ("crc32", Filter::Crc32),
    ("uint", Filter::Uint),
    ("canonical", Filter::Canonical),
];

impl Filter {
    /// The error says what is wrong with `text`.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let text = text.to_ascii_lowercase().replace(' ', "");
        if let Some((_, filter)) = WITHOUT_NUMBER.iter().find(|(name, _)| *name == text) {
            return Ok(*filter);
        }
        let (name, argument) = text.split_once(':').unwrap_or((&text, ""));
        let number = |least: u64, most: u64| {
            let number = argument.parse().ok().filter(|number| (least..=most).contains(number));
            number.ok_or_else(|| format!("`{name}` needs a whole number from {least} to {most}, as in `{name}:3`"))
        };
        let length = || number(0, u32::MAX.into()).map(|length| length as usize);
        Ok(match name {
            "first" => Self::First(length()?),
            "last" => Self::Last(length()?),
            "skip" => Self::Skip(length()?),
            "drop" => Self::Drop(length()?),
            "width" => Self::Width(length()?),
            "div" => Self::Div(number(1, u64::MAX)?),
            "mod" => Self::Mod(number(1, u64::MAX)?),
            "pack" => Self::Pack(number(1, 8)? as usize),
            _ => {
                let others = WITHOUT_NUMBER.map(|(name, _)| name).join(", ");
                return Err(format!(
                    "`{text}` is not a filter; the filters are first:N, last:N, skip:N, drop:N, div:N, mod:N, pack:N, width:N, {others}"
                ));
            }
        })
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::First(n) => write!(f, "first:{n}"),
            Self::Last(n) => write!(f, "last:{n}"),
            Self::Skip(n) => write!(f, "skip:{n}"),
            Self::Drop(n) => write!(f, "drop:{n}"),
            Self::Width(n) => write!(f, "width:{n}"),
            Self::Div(n) => write!(f, "div:{n}"),
            Self::Mod(n) => write!(f, "mod:{n}"),
            Self::Pack(n) => write!(f, "pack:{n}"),
            _ => WITHOUT_NUMBER.iter().filter(|(_, filter)| filter == self).try_for_each(|(name, _)| f.write_str(name)),
        }
    }
}
