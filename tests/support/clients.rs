//! Running the code that `lookup` writes, in every language, as an application would.
//!
//! Each client in tests/lookup reads lines of a port, a function's name, a command and columns in hex. Without a
//! command it prints what the function returns. With one it asks the server, and prints what the matching `answer`
//! makes of the reply, which it also tries in the other forms that client libraries give.

use super::{Output, Workspace};
use std::process::Command;

/// The name for `--code`, the file, and the command that runs it.
pub const LANGUAGES: [(&str, &str, &[&str]); 4] = [
    ("python", "layout.py", &["python3"]),
    ("javascript", "layout.js", &["node"]),
    ("java", "Layout.java", &["java", "-XX:TieredStopAtLevel=1"]),
    ("go", "layout.go", &["go", "run"]),
];

pub fn run_program(work: &Workspace, words: &[&str]) -> Output {
    let output = Command::new(words[0]).args(&words[1..]).current_dir(work.dir()).output();
    output.unwrap_or_else(|cause| panic!("{}: {cause}", words[0])).into()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Bytes as the clients print them. They print `none` for a null, and lists in brackets.
pub fn shown(bytes: impl AsRef<[u8]>) -> String {
    format!("x{}", hex(bytes.as_ref()))
}

pub fn shown_row<'a>(cells: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> String {
    let mut pairs: Vec<_> = cells.into_iter().map(|(name, value)| hex(name.as_bytes()) + "=" + &hex(value)).collect();
    pairs.sort();
    format!("{{{}}}", pairs.join(","))
}

/// Lines for the clients, each with what they must print: an answer, `refused` or, for a bad reply, `misfit`.
#[derive(Default)]
pub struct Questions(Vec<(String, String)>);

impl Questions {
    pub fn call(&mut self, function: &str, columns: &[impl AsRef<[u8]>], expected: impl ToString) {
        self.ask(0, function, "", columns, expected);
    }

    /// The words of `command` after the first follow the key and fields.
    pub fn ask(
        &mut self,
        port: u16,
        function: &str,
        command: &str,
        columns: &[impl AsRef<[u8]>],
        expected: impl ToString,
    ) {
        let columns: String = columns.iter().map(|column| format!("\t{}", hex(column.as_ref()))).collect();
        self.0.push((format!("{port}\t{function}\t{command}{columns}\n"), expected.to_string()));
    }

    /// Puts them to the code of `rdbforge lookup args...`, which must also pass its own test vectors.
    #[track_caller]
    pub fn check(&self, work: &Workspace, args: &[&str]) {
        assert!(!self.0.is_empty());
        work.write("asked.tsv", self.0.iter().map(|(line, _)| &line[..]).collect::<String>());
        let mut wrong = Vec::new();
        for (language, file, program) in LANGUAGES {
            let code = work.run(&[&["lookup", "--code", language], args].concat()).success().text();
            assert!(code.is_ascii());
            work.write(file, &code);
            let (itself, client) = prepare(work, language, &code);
            assert_eq!(run_program(work, &[program, &[itself.unwrap_or(file)]].concat()).success().text(), "ok\n");
            let answers = run_program(work, &[program, client, &["asked.tsv"]].concat()).success().text();
            assert_eq!(answers.lines().count(), self.0.len(), "{language}");
            let differing = self.0.iter().zip(answers.lines()).filter(|((_, expected), found)| expected != found);
            let described = |((line, expected), found): (&(String, String), &str)| {
                format!("{language}: {:.200} gives {found:.200}, not {expected:.200}", line.trim_end())
            };
            wrong.extend(differing.take(20).map(described));
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }
}

/// Writes the client. Returns what runs the code itself, if not its file, and what runs the client.
fn prepare(work: &Workspace, language: &str, code: &str) -> (Option<&'static str>, &'static [&'static str]) {
    match language {
        "python" => {
            work.write("client.py", include_str!("../lookup/client.py"));
            (None, &["client.py"])
        }
        "javascript" => {
            work.write("client.js", include_str!("../lookup/client.js"));
            (None, &["client.js"])
        }
        "java" => {
            work.write("Client.java", include_str!("../lookup/Client.java"));
            let quick = "-J-XX:TieredStopAtLevel=1";
            run_program(work, &["javac", quick, "-Xlint:all", "-Werror", "Layout.java", "Client.java"]).success();
            (Some("Layout"), &["Client"])
        }
        _ => {
            let names = code.lines().filter_map(|line| line.strip_prefix("func ")?.split('(').next());
            let exported = names.filter(|name| name.starts_with(char::is_uppercase));
            let table: String = exported.map(|name| format!("\"{}\": layout.{name},\n", name.to_lowercase())).collect();
            let client = include_str!("../lookup/client.go");
            work.write("client/client.go", format!("{client}\nvar functions = map[string]any{{\n{table}}}\n"));
            work.write("layout/layout.go", code.replace("\npackage main\n", "\npackage layout\n"));
            work.write("go.mod", "module client\n\ngo 1.18\n");
            (None, &["client/client.go"])
        }
    }
}
