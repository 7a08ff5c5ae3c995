//! The commands that a layout can use: what each takes, and what it does to its key.

use super::numbers::TimeUnit;
use super::step::Step;
use crate::data::action::{Action, Fold};
use crate::data::value::ValueType;

#[derive(Debug, PartialEq, Eq)]
pub struct Command {
    pub name: &'static str,
    /// The word, such as `NX`, that tells this from the plain command of the same name.
    pub option: Option<&'static str>,
    /// Means nothing if the fold is [`Fold::Expire`].
    pub value_type: ValueType,
    pub fold: Fold,
    /// What follows the key, for one entry.
    pub(super) arguments: &'static [Argument],
    /// Whether the arguments of further entries may follow.
    pub(super) repeats: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Argument {
    /// What messages call it.
    pub name: &'static str,
    pub role: Role,
    /// What checks the text and packs it, unless it is stored as it is.
    pub conversion: Option<Step>,
    /// Whether an empty cell in it makes a bad record.
    pub is_required: bool,
    /// Whether a JSON array in it could mean one entry or several.
    pub is_ambiguous: bool,
}

/// What an argument becomes: a part of an [`Entry`](crate::data::value::Entry), or of a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Field,
    Value,
    Longitude,
    Latitude,
}

pub(super) const VALUE: Argument =
    Argument { name: "value", role: Role::Value, conversion: None, is_required: false, is_ambiguous: false };
pub(super) const KEY: Argument = Argument { name: "key", is_required: true, ..VALUE };
pub(super) const ID: Argument = Argument { name: "id", conversion: Some(Step::StreamId), ..VALUE };
pub(super) const SHARD: Argument = Argument { conversion: Some(Step::ShardValue), ..KEY };
const FIELD: Argument = Argument { name: "field", role: Role::Field, ..KEY };
const MEMBER: Argument = Argument { name: "member", ..FIELD };
const SET_MEMBER: Argument = Argument { is_ambiguous: true, ..MEMBER };
const OFFSET: Argument = Argument { name: "offset", conversion: Some(Step::Offset), ..FIELD };
const ELEMENT: Argument = Argument { name: "element", is_ambiguous: true, ..VALUE };
const OBSERVED: Argument = Argument { conversion: Some(Step::Observe), is_required: true, ..ELEMENT };
const SCORE: Argument = Argument { name: "score", conversion: Some(Step::Score), ..VALUE };
const INCREMENT: Argument = Argument { name: "increment", conversion: Some(Step::Increment), ..VALUE };
const BIT: Argument = Argument { name: "0|1", conversion: Some(Step::Bit), ..VALUE };
const LONGITUDE: Argument =
    Argument { name: "longitude", role: Role::Longitude, conversion: Some(Step::Longitude), ..VALUE };
const LATITUDE: Argument =
    Argument { name: "latitude", role: Role::Latitude, conversion: Some(Step::Latitude), ..VALUE };

/// The first command of each type is its plain one.
pub(super) const COMMANDS: &[Command] = &[
    Command::once("SET", ValueType::String, Fold::Last, &[VALUE]),
    Command::once("SET", ValueType::String, Fold::First, &[VALUE]).with("NX"),
    Command::once("APPEND", ValueType::String, Fold::Append, &[VALUE]),
    Command::once("INCR", ValueType::String, Fold::Sum, &[]),
    Command::once("INCRBY", ValueType::String, Fold::Sum, &[INCREMENT]),
    Command::repeating("HSET", ValueType::Hash, Fold::Last, &[FIELD, VALUE]),
    Command::once("HSETNX", ValueType::Hash, Fold::First, &[FIELD, VALUE]),
    Command::once("HINCRBY", ValueType::Hash, Fold::Sum, &[FIELD, INCREMENT]),
    Command::repeating("SADD", ValueType::Set, Fold::Last, &[SET_MEMBER]),
    Command::repeating("ZADD", ValueType::Zset, Fold::Last, &[SCORE, MEMBER]),
    Command::repeating("ZADD", ValueType::Zset, Fold::First, &[SCORE, MEMBER]).with("NX"),
    Command::repeating("ZADD", ValueType::Zset, Fold::Greatest, &[SCORE, MEMBER]).with("GT"),
    Command::repeating("ZADD", ValueType::Zset, Fold::Least, &[SCORE, MEMBER]).with("LT"),
    Command::once("ZINCRBY", ValueType::Zset, Fold::Sum, &[Argument { name: "increment", ..SCORE }, MEMBER]),
    Command::repeating("GEOADD", ValueType::Zset, Fold::Last, &[LONGITUDE, LATITUDE, MEMBER]),
    Command::repeating("GEOADD", ValueType::Zset, Fold::First, &[LONGITUDE, LATITUDE, MEMBER]).with("NX"),
    Command::repeating("RPUSH", ValueType::List, Fold::Append, &[ELEMENT]),
    Command::repeating("LPUSH", ValueType::List, Fold::Prepend, &[ELEMENT]),
    Command::once("SETBIT", ValueType::Bitmap, Fold::Last, &[OFFSET, BIT]),
    Command::repeating("PFADD", ValueType::HyperLogLog, Fold::Greatest, &[OBSERVED]),
    Command::repeating("XADD", ValueType::Stream, Fold::Append, &[FIELD, VALUE]),
    Command::once("EXPIRE", ValueType::String, Fold::Expire, &[]),
    Command::once("PEXPIRE", ValueType::String, Fold::Expire, &[]),
    Command::once("EXPIREAT", ValueType::String, Fold::Expire, &[]),
    Command::once("PEXPIREAT", ValueType::String, Fold::Expire, &[]),
];

impl Command {
    const fn once(name: &'static str, value_type: ValueType, fold: Fold, arguments: &'static [Argument]) -> Self {
        Self { name, option: None, value_type, fold, arguments, repeats: false }
    }

    const fn repeating(name: &'static str, value_type: ValueType, fold: Fold, arguments: &'static [Argument]) -> Self {
        Self { repeats: true, ..Self::once(name, value_type, fold, arguments) }
    }

    const fn with(self, option: &'static str) -> Self {
        Self { option: Some(option), ..self }
    }

    /// The usual command for a type, such as `HSET` for a hash.
    pub fn plain(value_type: ValueType) -> &'static Self {
        COMMANDS.iter().find(|command| command.value_type == value_type).expect("a command for every type")
    }

    pub fn append() -> &'static Self {
        COMMANDS.iter().find(|command| command.name == "APPEND").expect("a row for APPEND")
    }

    /// The command of this name with `option`, in any case.
    pub(super) fn variant(&self, option: &[u8]) -> Option<&'static Self> {
        let has_it = |other: &Self| other.option.is_some_and(|known| option.eq_ignore_ascii_case(known.as_bytes()));
        COMMANDS.iter().find(|other| other.name == self.name && has_it(other))
    }

    /// `SET` has its options after the value, and the others after the key.
    pub(super) fn has_options_last(&self) -> bool {
        self.name == "SET"
    }

    /// Whether `{*}` can stand for its arguments.
    pub(super) fn takes_all_columns(&self) -> bool {
        self.repeats && self.arguments == [FIELD, VALUE]
    }

    pub(super) fn action(&self) -> Action {
        Action::new(self.value_type, self.fold)
    }

    pub(super) fn argument(&self, role: Role) -> &'static Argument {
        self.arguments.iter().find(|argument| argument.role == role).unwrap_or(&VALUE)
    }

    /// The argument in which this command gives an expiry.
    pub(super) fn time(&self, unit: TimeUnit) -> Argument {
        Argument {
            name: "time",
            conversion: Some(Step::Lifetime { unit, is_in_set: self.fold != Fold::Expire }),
            ..VALUE
        }
    }

    /// Such as `SADD key member [member ...]`.
    pub(super) fn usage(&self) -> String {
        let entry: String = self.arguments.iter().map(|argument| format!(" {}", argument.name)).collect();
        let more = if self.repeats { format!(" [{} ...]", entry.trim_start()) } else { String::new() };
        let options: Vec<_> = COMMANDS.iter().filter(|it| it.name == self.name).filter_map(|it| it.option).collect();
        let before = match self {
            _ if self.has_options_last() => return "SET key value [NX] [EX|PX|EXAT|PXAT time]".into(),
            Self { fold: Fold::Expire, .. } => " time".into(),
            Self { value_type: ValueType::Stream, .. } => " id".into(),
            _ if options.is_empty() => String::new(),
            _ => format!(" [{}]", options.join("|")),
        };
        format!("{} key{before}{entry}{more}", self.name)
    }
}
