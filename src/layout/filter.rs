//! The filters of the layout language, and their names.

use crate::format::words;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    /// The `[]` in `{items[]}`. It comes first.
    Elements,
    /// The `?` in `{brand?}`. Only `[]` comes before it.
    Optional,
    Default(Vec<u8>),
    /// At a separator that is not empty.
    Split(Vec<u8>),
    Json,
    /// It comes last, and only in a value.
    Frame,
    F32,
    Epoch,
    EpochMs,
    Integer,
    Trim,
    Int,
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

const WITHOUT_NUMBER: [(&str, Filter); 21] = [
    ("json", Filter::Json),
    ("frame", Filter::Frame),
    ("f32", Filter::F32),
    ("epoch", Filter::Epoch),
    ("epoch_ms", Filter::EpochMs),
    ("integer", Filter::Integer),
    ("trim", Filter::Trim),
    ("int", Filter::Int),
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
    /// Whether it makes a list, for each element of which the command runs.
    pub fn expands(&self) -> bool {
        matches!(self, Self::Elements | Self::Split(_))
    }

    pub fn is_default(&self) -> bool {
        matches!(self, Self::Default(_))
    }

    pub(super) fn separator(&self) -> Option<&[u8]> {
        if let Self::Split(separator) = self { Some(separator) } else { None }
    }

    /// Whether it is written straight after the column, without a bar.
    pub(super) fn is_mark(&self) -> bool {
        matches!(self, Self::Elements | Self::Optional)
    }

    /// The error says what is wrong with `text`.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        if let Some((name, argument)) = text.split_once(':') {
            match (&*name.trim().to_ascii_lowercase(), unescape(argument)) {
                ("default", text) => return Ok(Self::Default(text)),
                ("split", separator) if !separator.is_empty() => return Ok(Self::Split(separator)),
                _ => {}
            }
        }
        let text = text.to_ascii_lowercase().replace(' ', "");
        if let Some((_, filter)) = WITHOUT_NUMBER.iter().find(|(name, _)| *name == text) {
            return Ok(filter.clone());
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
            "split" => return Err(r"`split` needs a separator, as in `split:;`; write a pipe as `split:\x7c`".into()),
            "except" => return Err("`except` is only for all columns, as in {*|except:cost,notes}".into()),
            _ => {
                let others = WITHOUT_NUMBER.map(|(name, _)| name).join(", ");
                return Err(format!(
                    "`{text}` is not a filter; the filters are first:N, last:N, skip:N, drop:N, div:N, mod:N, pack:N, width:N, default:TEXT, split:TEXT, {others}"
                ));
            }
        })
    }
}

/// A filter's text, in which `\xNN` is one byte.
fn unescape(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let Some((&first, after)) = rest.split_first() {
        let escape = words::unescape(after).filter(|_| rest.starts_with(br"\x"));
        let (byte, extra) = escape.unwrap_or((first, 0));
        bytes.push(byte);
        rest = &after[extra..];
    }
    bytes
}

fn escape(bytes: &[u8]) -> String {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !br#"|{}\'""#.contains(&byte);
    bytes.iter().map(|&byte| if is_plain(byte) { char::from(byte).into() } else { format!("\\x{byte:02x}") }).collect()
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Elements => f.write_str("[]"),
            Self::Optional => f.write_str("?"),
            Self::Default(text) => write!(f, "default:{}", escape(text)),
            Self::Split(separator) => write!(f, "split:{}", escape(separator)),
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
