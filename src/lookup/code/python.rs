//! Generated Python.

use super::grammar::{Answer, Function, Grammar, Returns, comment, indented};
use crate::format::words::escape;

pub(super) struct Python;

impl Grammar for Python {
    fn helpers(&self) -> &'static str {
        include_str!("python.txt")
    }

    fn string(&self, bytes: &[u8]) -> String {
        format!("\"{}\"", escape(bytes))
    }

    fn bytes(&self, bytes: &[u8]) -> String {
        format!("b{}", self.string(bytes))
    }

    fn wide(&self, number: u64) -> String {
        number.to_string()
    }

    fn call(&self, helper: &str, arguments: &str) -> String {
        format!("_{helper}({arguments})")
    }

    fn unless_empty(&self, cell: &str, value: &str) -> String {
        format!("{cell} and {value}")
    }

    fn file(&self, functions: &[Function], helpers: &dyn Fn(&str) -> [String; 2]) -> String {
        let definitions: String = functions.iter().map(definition).collect();
        let checks: String = functions.iter().map(checks).collect();
        let [imports, helpers] = helpers(&format!("{definitions}{checks}"));
        let imports = if imports.is_empty() { imports } else { imports + "\n" };
        let helpers = helpers.replace("\n\ndef", "\n\n\ndef");
        format!(
            r#""""Finds records in data built by rdbforge. Run this file to check its test vectors.

Columns are bytes, text (taken as UTF-8) or integers. ValueError means that the
layout refuses the record or writes nothing for it, and TypeError that a reply does
not fit the layout.
"""

from __future__ import annotations

{imports}
{definitions}{helpers}


if __name__ == "__main__":
{checks}    print("ok")
"#
        )
    }
}

fn definition(function: &Function) -> String {
    let columns = function.parameters.iter().map(|name| format!("{name}: bytes | str | int"));
    let parameters: Vec<_> =
        function.takes_reply().then(|| "reply: object".into()).into_iter().chain(columns).collect();
    let (returns, value) = match &function.body {
        Returns::List(items) => (
            "list[bytes]",
            format!("[\n{}    ]", items.iter().map(|it| format!("        {it},\n")).collect::<String>()),
        ),
        Returns::Number(decimal) => ("int", format!("int({decimal})")),
        Returns::Answer(answer, value) => {
            let returns = match answer {
                Answer::Flag => "bool",
                Answer::Flags => "list[bool]",
                Answer::Value => "bytes | None",
                Answer::Values => "list[bytes | None]",
                Answer::Integer => "int | None",
                Answer::Score => "float | None",
                Answer::Scores => "list[float | None]",
                Answer::Row => "dict[str, bytes] | None",
            };
            (returns, indented(value, "    "))
        }
    };
    let (comment, name) = (comment(function, "#"), &function.name);
    format!("{comment}def {name}({}) -> {returns}:\n    return {value}\n\n\n", parameters.join(", "))
}

fn checks(function: &Function) -> String {
    let check = |(arguments, expected): &(String, String)| match function.body {
        Returns::List(_) => format!("    _check(_shown({}({arguments})), {expected})\n", function.name),
        _ => format!("    _check({}({arguments}), {expected})\n", function.name),
    };
    function.vectors.iter().map(check).collect()
}
