//! Generated JavaScript.

use super::grammar::{Function, Grammar, Returns, comment, indented};
use crate::format::words::escape;

pub(super) struct Javascript;

impl Grammar for Javascript {
    fn helpers(&self) -> &'static str {
        include_str!("javascript.txt")
    }

    /// `<` is escaped too, so that the code can stand in a web page.
    fn string(&self, bytes: &[u8]) -> String {
        format!("\"{}\"", escape(bytes).replace('<', r"\x3c"))
    }

    fn bytes(&self, bytes: &[u8]) -> String {
        format!("bytes({})", self.string(bytes))
    }

    fn wide(&self, number: u64) -> String {
        format!("{number}n")
    }

    fn indent(&self) -> &'static str {
        "  "
    }

    fn file(&self, functions: &[Function], helpers: &dyn Fn(&str) -> [String; 2]) -> String {
        let definitions: String = functions.iter().map(definition).collect();
        let checks: String = functions.iter().map(checks).collect();
        let [imports, helpers] = helpers(&format!("{definitions}{checks}"));
        let names = functions.iter().map(|function| &function.name[..]).collect::<Vec<_>>().join(", ");
        format!(
            r#"// Finds records in data built by rdbforge. Run this file to check its test vectors.
//
// Columns are Buffers, strings (taken as UTF-8), BigInts or safe integers. A RangeError
// means that the layout refuses the record or writes nothing for it, and a TypeError that a
// reply does not fit the layout.
"use strict";

{imports}
{definitions}{helpers}

module.exports = {{ {names} }};

if (require.main === module) {{
{checks}  console.log("ok");
}}
"#
        )
    }
}

fn definition(function: &Function) -> String {
    let value = match &function.body {
        Returns::List(items) => {
            format!("[\n{}  ]", items.iter().map(|item| format!("    {item},\n")).collect::<String>())
        }
        Returns::Number(decimal) => format!("Number(number({decimal}))"),
        Returns::Answer(_, value) => indented(value, "  "),
    };
    let columns = function.parameters.iter().map(String::as_str);
    let parameters: Vec<_> = function.takes_reply().then_some("reply").into_iter().chain(columns).collect();
    let (comment, name) = (comment(function, "//"), &function.name);
    format!("{comment}function {name}({}) {{\n  return {value};\n}}\n\n", parameters.join(", "))
}

fn checks(function: &Function) -> String {
    let check = |(arguments, expected): &(String, String)| match function.body {
        Returns::List(_) => format!("  assert.equal(shown({}({arguments})), {expected});\n", function.name),
        _ => format!("  assert.equal({}({arguments}), {expected});\n", function.name),
    };
    function.vectors.iter().map(check).collect()
}
