//! What a language must be able to say.

/// One function of the generated file.
pub struct Function {
    pub name: String,
    /// Lines of comment. Users' text is in them only as string literals.
    pub comment: Vec<String>,
    pub parameters: Vec<String>,
    pub body: Returns,
    /// Arguments as literals, and the result as a literal.
    pub vectors: Vec<(String, String)>,
}

pub enum Returns {
    /// Returns a list of these expressions.
    List(Vec<String>),
    /// Returns this expression, a small decimal in bytes, as a number.
    Number(String),
    /// Takes `reply` before its parameters, and returns this expression.
    Answer(Answer, String),
}

/// What a reply can mean. All but flags and lists may be null.
#[derive(Clone, Copy)]
pub enum Answer {
    Flag,
    Value,
    Integer,
    Score,
    Row,
    Flags,
    Values,
    Scores,
}

impl Answer {
    /// Completes "Returns ...".
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Flag => "whether the record is there",
            Self::Value => "the stored bytes, if there are any",
            Self::Integer => "the number, if there is one",
            Self::Score => "the score, if there is one",
            Self::Row => "the row by column, if there is one. A cell without a value is left out",
            Self::Flags => "whether each member is there",
            Self::Values => "each value",
            Self::Scores => "the score of each member that has one",
        }
    }
}

impl Function {
    pub fn takes_reply(&self) -> bool {
        matches!(self.body, Returns::Answer(..))
    }
}

pub trait Grammar {
    /// Helper functions and imports. Each follows a line `@@ NAME...`, is needed by code that
    /// mentions one of those names, and stands before the helpers that need it.
    fn helpers(&self) -> &'static str;
    /// A string literal with one character for each byte.
    fn string(&self, bytes: &[u8]) -> String;
    /// An expression for these bytes.
    fn bytes(&self, bytes: &[u8]) -> String;
    /// A literal for any unsigned 64-bit number.
    fn wide(&self, number: u64) -> String;
    fn call(&self, helper: &str, arguments: &str) -> String {
        format!("{helper}({arguments})")
    }
    /// One level of indentation.
    fn indent(&self) -> &'static str {
        "    "
    }
    /// As [`call`](Self::call), with a line for each argument.
    fn call_on_lines(&self, helper: &str, arguments: &[String]) -> String {
        self.call(helper, &(indented(&format!("\n{}", arguments.join(",\n")), self.indent()) + "\n"))
    }
    /// An expression for no bytes if `cell` has none, and only otherwise for `value`.
    fn unless_empty(&self, cell: &str, value: &str) -> String {
        format!("{cell}.length > 0 ? {value} : {}", self.bytes(b""))
    }
    /// `helpers` gives those of the helpers that a piece of code needs: the imports, and the rest.
    fn file(&self, functions: &[Function], helpers: &dyn Fn(&str) -> [String; 2]) -> String;
}

/// The lines of a function's comment, each after `marker`.
pub fn comment(function: &Function, marker: &str) -> String {
    function.comment.iter().map(|line| format!("{marker} {line}\n")).collect()
}

/// `text` with `indent` before every line but the first.
pub fn indented(text: &str, indent: &str) -> String {
    text.replace('\n', &format!("\n{indent}"))
}
