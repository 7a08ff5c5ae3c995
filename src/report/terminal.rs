//! Laying out tables and sentences for a terminal.

use std::fmt::{self, Formatter};

/// Sentences are wrapped to this many columns.
pub const WIDTH: usize = 100;

/// Cells that the terminal, the page and Markdown lay out in their own ways.
pub struct Grid {
    pub head: Vec<&'static str>,
    /// How many columns, from the left, hold text. The others hold numbers.
    pub text_columns: usize,
    pub rows: Vec<Vec<String>>,
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let head = self.head.iter().map(|name| name.to_string()).collect();
        let rows = || [&head].into_iter().chain(&self.rows);
        let width = |column: usize| rows().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..self.head.len()).map(width).collect();
        for row in rows() {
            let cell = |(column, (cell, &width)): (usize, (&String, &usize))| {
                if column < self.text_columns { format!("  {cell:<width$}") } else { format!("  {cell:>width$}") }
            };
            writeln!(f, "{}", row.iter().zip(&widths).enumerate().map(cell).collect::<String>())?;
        }
        Ok(())
    }
}

/// Wraps `text`, with `start` before its first line and `indent` spaces before the others.
pub fn write_wrapped(f: &mut Formatter<'_>, start: &str, indent: usize, text: &str) -> fmt::Result {
    let indent = " ".repeat(indent);
    let options = textwrap::Options::new(WIDTH).initial_indent(start).subsequent_indent(&indent);
    writeln!(
        f,
        "{}",
        textwrap::fill(text, options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation))
    )
}

pub fn write_sentences(f: &mut Formatter<'_>, sentences: impl IntoIterator<Item = impl AsRef<str>>) -> fmt::Result {
    sentences.into_iter().try_for_each(|sentence| write_wrapped(f, "  ", 4, sentence.as_ref()))
}

/// Wraps the first line of `text`. The others are commands, which must stay whole to be pasted.
pub fn write_step(f: &mut Formatter<'_>, label: &str, text: &str) -> fmt::Result {
    let mut lines = text.lines();
    write_wrapped(f, &format!("  {label:2} "), 5, lines.next().unwrap_or_default())?;
    lines.try_for_each(|command| writeln!(f, "     {command}"))
}
