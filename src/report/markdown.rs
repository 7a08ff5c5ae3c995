//! The report as Markdown, for a pull request: the verdict, and the prefixes that have changed.
//!
//! Whatever a user wrote ends up in a code span. Backslashes would stop markup, but code hosts find mentions,
//! references to issues and links in the rendered text, and pass over only code.

use super::result::Report;
use super::terminal::Grid;
use crate::base::quote;
use crate::base::units::Size;
use std::io::Read;

/// The first line. It lets a script find its earlier comment, and a later run recognise the file.
const MARK: &str = "<!-- rdbforge -->\n";
const FAILED: &str = "### Memory check failed";
/// Rows in a table, which keeps a comment far below the limits of code hosts.
const ROWS: usize = 20;

/// `is_planned` says that the report is for the layouts that `plan` chose.
pub fn render(report: &Report, is_planned: bool) -> String {
    let verdict = match (&report.failed_checks[..], &report.passed_checks[..]) {
        ([], []) => "### Memory estimate",
        ([], _) => "### Memory check passed",
        _ => FAILED,
    };
    let checks = list("**Failed:** ", &report.failed_checks) + &list("Passed: ", &report.passed_checks);
    let mut blocks = vec![format!("{MARK}{verdict}\n"), checks];
    if let Some((target, memory)) = report.leading() {
        let (used, scope) = (Size(memory.usage.used_bytes), report.scope());
        blocks.push(format!("{scope}: **{used}** on {target}. The input has {}.\n", report.summary()));
        if let Some(change) = &report.baseline {
            let unknown = if change.prefixes.is_empty() { " The baseline lists no prefixes." } else { "" };
            blocks.extend([format!("{}.{unknown}\n", change.summary()), table(&change.table(ROWS))]);
        }
        if report.baseline.as_ref().is_none_or(|change| change.prefixes.is_empty()) {
            blocks.push(table(&report.prefix_table(target, ROWS)));
        }
        let notes = [report.unpriced_note(), report.shard_summary(target), report.projection_note()];
        let advice = report.advice.iter().map(|advice| advice.message.replace('`', "\""));
        let warnings = report.input_warnings().map(|warning| format!("Warning: {warning}"));
        blocks.push(list("", notes.into_iter().flatten().chain(warnings).chain(advice)));
    }
    if is_planned {
        let layouts: Vec<_> = report.layouts.iter().map(|layout| code(layout)).collect();
        blocks.push(format!("These figures are for the planned layout: {}\n", layouts.join(", ")));
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

/// Whether `file` is ours and has a failed check, or is empty, as the one that a CI service provides for a summary.
pub fn may_replace(file: std::fs::File) -> bool {
    let (failed, mut head) = (format!("{MARK}{FAILED}"), Vec::new());
    file.take(failed.len() as u64).read_to_end(&mut head).is_ok() && (head.is_empty() || head == failed.as_bytes())
}

fn list(label: &str, sentences: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    sentences.into_iter().map(|sentence| format!("- {label}{}\n", prose(sentence.as_ref()))).collect()
}

/// A sentence that may quote anything. Each word that could mean something to a renderer becomes code.
fn prose(sentence: &str) -> String {
    let is_plain = |word: &str| {
        let is_harmless = |c: char| c.is_ascii_alphanumeric() || ",.;()%-'\"".contains(c);
        word.trim_end_matches(':').chars().all(is_harmless) && !word.to_ascii_lowercase().contains("www.")
    };
    let as_code = |word: &str| {
        let bare = word.strip_suffix([',', ';', ':', '.']).unwrap_or(word);
        code(bare) + &word[bare.len()..]
    };
    Vec::from_iter(sentence.split(' ').map(|word| if is_plain(word) { word.into() } else { as_code(word) })).join(" ")
}

/// A code span on one line. It is fenced by more backticks than `text` has in a row.
fn code(text: &str) -> String {
    let text = quote::value(text.as_bytes());
    let fence = "`".repeat(1 + text.split(|c| c != '`').map(str::len).max().unwrap_or(0));
    // A renderer takes one space off each end.
    let pad = if text.is_empty() || text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']) { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// The first column holds users' text. A table without rows is left out.
fn table(grid: &Grid) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let alignments = (0..grid.head.len()).map(|column| if column < grid.text_columns { "---" } else { "--:" });
    let head =
        line(grid.head.iter().map(|name| name.to_string()).collect()) + &line(alignments.map(String::from).collect());
    let rows = grid.rows.iter().map(|row| {
        // A pipe ends a cell even within code, unless a backslash precedes it. Renderers disagree on two of those.
        let name = code(&row[0]).replace("\\|", "\\\\x7c").replace('|', "\\|");
        line([name].into_iter().chain(row[1..].iter().cloned()).collect())
    });
    if grid.rows.is_empty() { String::new() } else { head + &rows.collect::<String>() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn punctuation_stays_outside_code() {
        assert_eq!(super::prose("for recent:{u}, see @ann."), "for `recent:{u}`, see `@ann`.");
    }
}
