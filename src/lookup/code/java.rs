//! Generated Java.

use super::grammar::{Answer, Function, Grammar, Returns, comment, indented};

pub(super) struct Java;

impl Grammar for Java {
    fn helpers(&self) -> &'static str {
        include_str!("java.txt")
    }

    /// Octal throughout: the compiler reads `\u` as an escape even inside a comment.
    fn string(&self, bytes: &[u8]) -> String {
        let escaped = |&byte: &u8| match byte {
            b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
            _ => format!("\\{byte:03o}"),
        };
        format!("\"{}\"", bytes.iter().map(escaped).collect::<String>())
    }

    fn bytes(&self, bytes: &[u8]) -> String {
        format!("bytes({})", self.string(bytes))
    }

    fn wide(&self, number: u64) -> String {
        if i64::try_from(number).is_ok() { format!("{number}L") } else { format!("{number:#x}L") }
    }

    fn file(&self, functions: &[Function], helpers: &dyn Fn(&str) -> [String; 2]) -> String {
        let definitions: String = functions.iter().map(definition).collect();
        let checks: String = functions.iter().map(checks).collect();
        let main = format!("public static void main(String[] args) {{\n{checks}    System.out.println(\"ok\");\n}}");
        let [imports, helpers] = helpers(&format!("{definitions}{main}"));
        let indented = |line: &str| if line.is_empty() { "\n".to_owned() } else { format!("    {line}\n") };
        let members: String = format!("{definitions}{helpers}\n\n{main}").lines().map(indented).collect();
        format!(
            r"// Finds records in data built by rdbforge. Run this file to check its test vectors.
//
// Columns are byte arrays or strings (taken as UTF-8). An IllegalArgumentException means
// that the layout refuses the record or writes nothing for it, and an IllegalStateException
// that a reply does not fit the layout.

{imports}
final class Layout {{
{members}}}
"
        )
    }
}

fn definition(function: &Function) -> String {
    let (returns, value) = match &function.body {
        Returns::List(items) => {
            let items: String = items.iter().map(|item| format!("        {item},\n")).collect();
            ("byte[][]", format!("new byte[][] {{\n{items}    }}"))
        }
        Returns::Number(decimal) => ("int", format!("(int) number({decimal})")),
        Returns::Answer(answer, value) => {
            let returns = match answer {
                Answer::Flag => "boolean",
                Answer::Flags => "List<Boolean>",
                Answer::Value => "byte[]",
                Answer::Values => "List<byte[]>",
                Answer::Integer => "Long",
                Answer::Score => "Double",
                Answer::Scores => "List<Double>",
                Answer::Row => "Map<String, byte[]>",
            };
            (returns, indented(value, "    "))
        }
    };
    let each = |reply: &str, before: &str, after: &str| {
        let columns = function.parameters.iter().map(|name| format!("{before}{name}{after}"));
        function.takes_reply().then(|| reply.to_owned()).into_iter().chain(columns).collect::<Vec<_>>().join(", ")
    };
    let name = &function.name;
    let method = |kind: &str, value: &str| {
        format!("public static {returns} {name}({}) {{\n    return {value};\n}}\n\n", each("Object reply", kind, ""))
    };
    let mut text = comment(function, "//") + &method("byte[] ", &value);
    if !function.parameters.is_empty() {
        text += &method("String ", &format!("{name}({})", each("reply", "", ".getBytes(StandardCharsets.UTF_8)")));
    }
    text
}

fn checks(function: &Function) -> String {
    let check = |(arguments, expected): &(String, String)| match function.body {
        Returns::List(_) => format!("    check(shown({}({arguments})), {expected});\n", function.name),
        _ => format!("    check({}({arguments}), {expected});\n", function.name),
    };
    function.vectors.iter().map(check).collect()
}
