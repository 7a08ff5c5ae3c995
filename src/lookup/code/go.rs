//! Generated Go.

use super::grammar::{Answer, Function, Grammar, Returns, comment, indented};
use crate::format::words::escape;

pub(super) struct Go;

impl Grammar for Go {
    fn helpers(&self) -> &'static str {
        include_str!("go.txt")
    }

    fn string(&self, bytes: &[u8]) -> String {
        format!("\"{}\"", escape(bytes))
    }

    /// A Go string holds any bytes.
    fn bytes(&self, bytes: &[u8]) -> String {
        self.string(bytes)
    }

    fn wide(&self, number: u64) -> String {
        number.to_string()
    }

    /// The underscore keeps helpers apart from packages such as `hex`.
    fn call(&self, helper: &str, arguments: &str) -> String {
        format!("_{helper}({arguments})")
    }

    fn call_on_lines(&self, helper: &str, arguments: &[String]) -> String {
        self.call(helper, &format!("\n\t{},\n", arguments.join(",\n\t")))
    }

    fn unless_empty(&self, cell: &str, value: &str) -> String {
        self.call("unless_empty", &format!("{cell}, func() string {{ return {value} }}"))
    }

    fn file(&self, functions: &[Function], helpers: &dyn Fn(&str) -> [String; 2]) -> String {
        let definitions: String = functions.iter().map(definition).collect();
        let checks: String = functions.iter().map(checks).collect();
        let main = format!("func main() {{\n{checks}\tfmt.Println(\"ok\")\n}}");
        let [imports, helpers] = helpers(&format!("{definitions}{main}"));
        format!(
            r"// Finds records in data built by rdbforge. `go run` this file to check its test vectors.
// To use it, give it a folder of its own and change the name of its package.
//
// Columns are strings, which may hold any bytes. ErrRefused means that the layout refuses
// the record or writes nothing for it, and ErrReply that a reply does not fit the layout.
package main

import (
{imports})

{definitions}{helpers}

{main}
"
        )
    }
}

fn exported(function: &Function) -> String {
    function.name[..1].to_uppercase() + &function.name[1..]
}

fn definition(function: &Function) -> String {
    let (returns, value) = match &function.body {
        Returns::List(items) => {
            ("[]string", format!("[]string{{\n{}}}", items.iter().map(|it| format!("\t{it},\n")).collect::<String>()))
        }
        Returns::Number(decimal) => ("int", format!("int(_number({decimal}))")),
        Returns::Answer(answer, value) => {
            let returns = match answer {
                Answer::Flag => "bool",
                Answer::Flags => "[]bool",
                Answer::Value => "[]byte",
                Answer::Values => "[][]byte",
                Answer::Integer => "*int64",
                Answer::Score => "*float64",
                Answer::Scores => "[]*float64",
                Answer::Row => "map[string]string",
            };
            (returns, value.clone())
        }
    };
    let columns = function.parameters.iter().map(|name| format!("{name} string"));
    let parameters: Vec<_> =
        function.takes_reply().then(|| "reply any".to_owned()).into_iter().chain(columns).collect();
    format!(
        "{}func {}({}) (result {returns}, err error) {{\n\tdefer _catch(&err)\n\treturn {}, nil\n}}\n\n",
        comment(function, "//"),
        exported(function),
        parameters.join(", "),
        indented(&value, "\t")
    )
}

fn checks(function: &Function) -> String {
    let check = |(arguments, expected): &(String, String)| {
        let found = format!("_must({}({arguments}))", exported(function));
        match function.body {
            Returns::List(_) => format!("\t_check(_shown({found}), {expected})\n"),
            _ => format!("\t_check({found}, {expected})\n"),
        }
    };
    function.vectors.iter().map(check).collect()
}
