//! From the words of a layout to a [`Layout`], with errors that point at the place.

use super::command::{Argument, COMMANDS, Command, ID, KEY, Role};
use super::filter::Filter;
use super::numbers::TimeUnit;
use super::syntax::{Item, Layout, Part, Template};
use super::words::{Parser, Word};
use crate::base::error::{Error, Result};
use crate::data::batch::ColumnRef;
use crate::data::value::ValueType;
use std::iter::Peekable;

impl Layout {
    pub fn parse(text: &str) -> Result<Self> {
        let mut parser = Parser::new(text)?;
        let words = parser.words()?;
        let empty = || parser.error(0, "the layout is empty", "write it like -l 'HSET user:{1} name {2}'");
        let command = parser.command(words.first().ok_or_else(empty)?)?;
        parser.check_one_list(&words)?;
        if !command.has_options_last() {
            parser.refuse_expiry(command, &words)?;
        }
        let mut words = words.into_iter().peekable();
        words.next();
        Arguments { parser: &parser, command, words }.layout()
    }
}

impl Template {
    /// One argument on its own, as `--shard-by` takes it.
    pub fn parse(text: &str) -> Result<Self> {
        let mut parser = Parser::new(text)?;
        match <[Word; 1]>::try_from(parser.words()?) {
            Ok([word]) if word.template.0.iter().all(|part| part.list().is_none()) => parser.template(word),
            _ => Err(parser.error(0, "this should be one value", "write it like '{2|unhex|first:2|uint}'")),
        }
    }
}

/// The words after a command's name, as they are taken.
struct Arguments<'a> {
    parser: &'a Parser<'a>,
    command: &'static Command,
    words: Peekable<std::vec::IntoIter<Word>>,
}

impl Arguments<'_> {
    fn layout(mut self) -> Result<Layout> {
        let (key, mut items, mut expiry) = (self.take(&KEY)?, Vec::new(), None);
        if !self.command.has_options_last() {
            self.take_option();
        }
        let id = (self.command.value_type == ValueType::Stream).then(|| self.take(&ID)).transpose()?;
        if let Some(unit) = TimeUnit::of_command(self.command.name) {
            expiry = Some(self.take_expiry(unit)?);
        } else {
            while items.is_empty() || self.command.repeats && self.words.peek().is_some() {
                items.push(self.item()?);
            }
        }
        if self.command.has_options_last() {
            self.take_option();
            let unit = self
                .words
                .peek()
                .and_then(|word| TimeUnit::of_option(&String::from_utf8_lossy(word.template.constant()?)));
            if let Some(unit) = unit {
                self.words.next();
                expiry = Some(self.take_expiry(unit)?);
            }
            self.take_option();
        }
        match self.words.next() {
            Some(word) => {
                Err(self.error(word.at, "takes no further argument", "; put one with spaces in double quotes"))
            }
            None => Ok(Layout { command: self.command, key, id, items, expiry }),
        }
    }

    fn error(&self, at: usize, cause: &str, more: &str) -> Error {
        self.parser.error(at, format!("{} {cause}", self.command.name), format!("write {}{more}", self.command.usage()))
    }

    fn take_option(&mut self) {
        let variant = self.words.peek().and_then(|word| self.command.variant(word.template.constant()?));
        if let Some(variant) = variant.filter(|_| self.command.option.is_none()) {
            self.command = variant;
            self.words.next();
        }
    }

    /// A constant number is checked now instead of on every record.
    fn take(&mut self, argument: &Argument) -> Result<Template> {
        let Some(word) = self.words.next() else {
            return Err(self.error(self.parser.text.len(), "needs another argument", ""));
        };
        if let (Some(constant), Some(conversion)) = (word.template.constant(), &argument.conversion) {
            conversion.check(constant).map_err(|problem| {
                let hint = problem.hint().map_or_else(|| format!("write {}", self.command.usage()), str::to_owned);
                self.parser.error(word.at, format!("this {problem}"), hint)
            })?;
        }
        let is_framed = word.template.0.iter().any(|part| part.filters().contains(&Filter::Frame));
        if is_framed && (argument.is_required || argument.conversion.is_some()) {
            let (cause, hint) =
                (format!("frame is for values, and this is the {}", argument.name), "leave it out here");
            return Err(self.parser.error(word.at, cause, hint));
        }
        self.parser.template(word)
    }

    /// A date in the wrong unit would keep keys for decades, or drop them all.
    fn take_expiry(&mut self, unit: TimeUnit) -> Result<(TimeUnit, Template)> {
        let at = self.words.peek().map_or(0, |word| word.at);
        let time = self.take(&self.command.time(unit))?;
        let (filter, fitting) = match &time.0[..] {
            [Part::Column { filters, .. }] if filters.last() == Some(&Filter::Epoch) => {
                (Filter::Epoch, TimeUnit::UnixSeconds)
            }
            [Part::Column { filters, .. }] if filters.last() == Some(&Filter::EpochMs) => {
                (Filter::EpochMs, TimeUnit::UnixMilliseconds)
            }
            _ => return Ok((unit, time)),
        };
        let name = if self.command.has_options_last() { TimeUnit::option } else { TimeUnit::command };
        let cause = format!("{filter} gives a time in another unit than {} takes", name(unit));
        if unit == fitting {
            Ok((unit, time))
        } else {
            Err(self.parser.error(at, cause, format!("write {}", name(fitting))))
        }
    }

    fn item(&mut self) -> Result<Item> {
        if let Some([Part::Column { column: ColumnRef::Record { except }, filters }]) =
            self.words.peek().map(|word| &word.template.0[..])
            && filters.is_empty()
            && self.command.takes_all_columns()
        {
            let except = except.clone();
            self.words.next();
            return Ok(Item::AllColumns { except });
        }
        let (mut field, mut value, mut longitude, mut latitude) = Default::default();
        for argument in self.command.arguments {
            *match argument.role {
                Role::Field => &mut field,
                Role::Value => &mut value,
                Role::Longitude => &mut longitude,
                Role::Latitude => &mut latitude,
            } = self.take(argument)?;
        }
        Ok(match self.command.arguments {
            // INCR.
            [] => Item::Entry { field, value: Template(vec![Part::Literal(b"1".to_vec())]) },
            [Argument { role: Role::Longitude, .. }, ..] => Item::Place { longitude, latitude, member: field },
            _ => Item::Entry { field, value },
        })
    }
}

impl Parser<'_> {
    fn command(&self, word: &Word) -> Result<&'static Command> {
        let typed = word.template.constant().unwrap_or_default();
        COMMANDS.iter().find(|command| typed.eq_ignore_ascii_case(command.name.as_bytes())).ok_or_else(|| {
            let names: Vec<_> = COMMANDS.iter().filter(|it| it.option.is_none()).map(|it| it.name).collect();
            self.error(
                word.at,
                "this is not a command that a layout can use",
                format!("use one of {}", names.join(", ")),
            )
        })
    }

    /// A server would take the `EX 3600` in `HSET k f v EX 3600` for a field and its value, or for two
    /// members. In lower case and before a column, as in `px {price}`, it is more likely a field.
    fn refuse_expiry(&self, command: &Command, words: &[Word]) -> Result<()> {
        let [_command, key, _, .., option, time] = words else { return Ok(()) };
        let typed = self.text[option.at..time.at].trim_end();
        let is_meant = time.template.constant().is_some() || typed == typed.to_ascii_uppercase();
        let Some(unit) = TimeUnit::of_option(typed).filter(|_| is_meant) else { return Ok(()) };
        let hint = format!(
            "add the layout '{} {} {}', or give --ttl; to store the word, write \"{typed}\" in quotes",
            unit.command(),
            key.template,
            time.template
        );
        Err(self.error(option.at, format!("{typed} sets no expiry in {}", command.name), hint))
    }

    /// With two lists, the command could run for each pair or for each combination.
    fn check_one_list(&self, words: &[Word]) -> Result<()> {
        let mut first = None;
        for word in words {
            for part in &word.template.0 {
                let (Part::Column { filters, .. }, Some((column, making))) = (part, part.list()) else { continue };
                let list = (column, making.iter().filter(|it| **it != Filter::Optional).collect::<Vec<_>>());
                if filters[making.len()..].iter().any(Filter::expands) || *first.get_or_insert(list.clone()) != list {
                    let hint = "give each list a layout of its own";
                    return Err(self.error(word.at, "a command can run over only one list", hint));
                }
            }
        }
        Ok(())
    }

    pub(super) fn template(&self, word: Word) -> Result<Template> {
        let is_misplaced = |part: &Part| matches!(part, Part::Column { column: ColumnRef::Record { .. }, filters } if filters.first() != Some(&Filter::Json));
        if word.template.0.iter().any(is_misplaced) {
            let cause = "{*} stands only for whole field-value pairs in HSET or XADD";
            return Err(self.error(word.at, cause, "write it like HSET user:{id} {*}; for one value, write {*|json}"));
        }
        Ok(word.template)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn prints_what_it_parsed() {
        for (typed, printed) in [
            ("hset {1}{2|unhex|first:3}  {2| unhex |skip:3} 1", "HSET {1}{2|unhex|first:3} {2|unhex|skip:3} 1"),
            (r#"SET "a b\x00\n{{{first name}}}" ''"#, r#"SET "a b\x00\x0a{{{first name}}}" """#),
            (r"Sadd k 'it\'s\n' a\b", r#"SADD k "it\x27s\\n" "a\\b""#),
            ("ZADD k -inf {1} {2} b", "ZADD k -inf {1} {2} b"),
            ("SET {1} { 2..|lower}", "SET {1} {2..|lower}"),
            ("HSET k px {1} 'EX' 5", r#"HSET k "px" {1} "EX" 5"#),
            ("set k {a|default:N/A x} px 5 nx", r"SET k {a|default:N/A\x20x} NX PX 5"),
            (r"zadd {a?[]|trim} gt 1 {a[]}", "ZADD {a[]?|trim} GT 1 {a[]}"),
            (r#"XADD s {t}-* {*|except: a,b} c {"ok?"?}"#, r#"XADD s {t}-* {*|except:a,b} c {"ok?"?}"#),
            (r"SET {t|split:\x7c} {*|json|except:a}", r"SET {t|split:\x7c} {*|except:a|json}"),
            ("incr k", "INCR k"),
            ("pexpireat k {1|epoch_ms}", "PEXPIREAT k {1|epoch_ms}"),
            ("HSET {id} {*} f v", "HSET {id} {*} f v"),
        ] {
            assert_eq!(Layout::parse(typed).unwrap().to_string(), printed);
        }
    }

    #[test]
    fn errors_point_at_the_place() {
        for (layout, column, cause) in [
            ("SET é{1|unhx} 1", 8, "not a filter"),
            ("SET {1 1", 4, "never closed"),
            ("SET {0} 1", 5, "not a column"),
            ("SET a} 1", 5, "closes nothing"),
            ("SADD k {1|frame}", 7, "frame is for values"),
            ("SET k {1|frame|hex}", 15, "frame must be the last"),
            ("SET {1} 1 XX", 10, "no further argument"),
            ("SET k v EX {1|epoch}", 11, "another unit than EX"),
            ("EXPIREAT k {1|epoch_ms}", 11, "another unit than EXPIREAT"),
            ("SET {1} 1 EX 0", 13, "above zero"),
            ("XADD s * a {1}", 7, "clock"),
            ("SADD {a[]} {b|split:;}", 11, "only one list"),
            ("INCRBY k 1.5", 9, "not an increment"),
            ("GEOADD k 0 86 m", 11, "not a latitude"),
            ("SADD k {1|split:|}", 10, "needs a separator"),
            ("HSET k{1} f {2} EX 3600", 16, "no expiry"),
            ("HSET {id} {*} PXAT {until}", 14, "no expiry"),
            ("sadd k {1} ex 60", 11, "no expiry"),
            ("SET {0..} 1", 5, "not a column"),
            ("HSET k f", 8, "another argument"),
            ("GET k", 0, "not a command"),
            ("SADD k {*}", 7, "{*}"),
            ("ZADD k XX 1 m", 7, "not a score"),
            ("SETBIT k 1 2", 11, "0 or 1"),
            ("SET {1|mod:0} 1", 7, "from 1"),
            (r"SET a\x00 1", 5, "double quotes"),
            ("SET \"a 1", 4, "never closed"),
        ] {
            let message = Layout::parse(layout).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
            assert_eq!(message.lines().last().unwrap().find('^'), Some(column + 2), "{message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_is_refused_or_survives_printing(text in r#"(SET|HSET|SADD|ZADD|RPUSH|SETBIT|INCR|EXPIRE|XADD|GEOADD)? (NX|EX|\{b\?\}|\{b\|split:|\[\]|\{1\}|\{a\|hex\}|\{\*\}|\\x4f|[ {}|:"'\\1aé世]| |\PC){0,12}"#) {
            if let Ok(layout) = Layout::parse(&text) {
                prop_assert_eq!(Layout::parse(&layout.to_string()).unwrap(), layout);
            }
        }
    }
}
