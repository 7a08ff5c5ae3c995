//! The parts of the page, in order. Whatever a user wrote goes through [`Escaped`].

use super::charts::{self, ChartedCandidate};
use super::svg::Escaped;
use crate::base::units::Size;
use crate::forecast::{MemoryReport, span};
use crate::report::parts::percent;
use crate::report::result::Report;
use crate::report::terminal::Grid;
use crate::target::Target;
use std::io::Read;

/// The policy lets nothing load or run, whatever the page holds.
const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Capacity report</title>"#;

/// The most rows in a table of prefixes.
const PREFIX_ROWS: usize = 25;

pub fn render(report: &Report, candidates: &[ChartedCandidate]) -> String {
    let dumps = report.dumps.iter().map(|dump| &dump.path);
    let job: String = dumps.chain(&report.layouts).map(|text| format!("<code>{}</code>", Escaped(text))).collect();
    let intro = paragraphs("soft", [&report.summary()].into_iter().chain(&report.input_notes));
    let banners = [
        paragraphs("bad", &report.failed_checks),
        paragraphs("good", &report.passed_checks),
        paragraphs("note", report.unpriced_note()),
        paragraphs("note", report.projection_note().filter(|_| !report.memory.is_empty())),
    ];
    let figures = report.leading().map(|(target, memory)| {
        let advice = paragraphs("note", report.advice.iter().map(|advice| advice.message.replace('`', "\"")));
        let cards = cards(report, target, memory, candidates).concat();
        format!("{}{advice}\n<div class=\"cards\">{cards}</div>", tiles(report, target, memory))
    });
    format!(
        "{HEAD}\n<style>\n{}</style>\n<main>\n<header><h1>Capacity report</h1>{intro}{job}</header>\n{}{}\n</main>\n",
        include_str!("page.css"),
        banners.concat(),
        figures.unwrap_or_default(),
    )
}

/// Whether `file` is a page of ours with a failed check on it.
pub fn shows_failed_check(mut file: std::fs::File) -> bool {
    let mut head = [0; HEAD.len()];
    file.read_exact(&mut head).is_ok()
        && head == HEAD.as_bytes()
        && std::io::read_to_string(file).is_ok_and(|rest| rest.contains(r#"<p class="bad">"#))
}

fn paragraphs(class: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().map(|line| format!("<p class=\"{class}\">{}</p>\n", Escaped(line.as_ref()))).collect()
}

fn tiles(report: &Report, target: Target, memory: &MemoryReport) -> String {
    let (usage, (each, unit)) = (memory.usage, report.bytes_for_each(memory));
    let on =
        if report.context.target.is_none() { "the most of any that it loads on".into() } else { "once settled".into() };
    let tiles = [
        (format!("Used on {target}"), Size(usage.used_bytes).to_string(), usage.range_bytes.map_or(on, span)),
        (format!("Per {unit}"), format!("{each:.1} B"), {
            format!("{} of it is payload", percent(memory.payload_bytes, usage.used_bytes))
        }),
        ("Peak while loading".into(), Size(usage.peak_bytes).to_string(), format!("RSS {}", span(usage.rss_bytes))),
        ("RAM to provision".into(), Size(usage.provision_bytes).to_string(), "with room for a fork".into()),
    ];
    let tile = |(name, figure, note): (String, String, String)| {
        format!("<div><p class=\"soft\">{name}</p><b>{figure}</b><p class=\"soft\">{note}</p></div>")
    };
    format!(
        "<h2 class=\"scope\">{}</h2><div class=\"tiles\">{}</div>\n",
        Escaped(&report.scope()),
        tiles.map(tile).concat()
    )
}

fn card(class: &str, title: &str, note: &str, body: &str) -> String {
    format!(
        "<section class=\"{class}\"><h2>{}</h2><p class=\"soft\">{}</p>{body}</section>\n",
        Escaped(title),
        Escaped(note)
    )
}

fn cards(report: &Report, target: Target, memory: &MemoryReport, candidates: &[ChartedCandidate]) -> Vec<String> {
    let (mut cards, on) = (Vec::new(), format!("On {target}."));
    if !candidates.is_empty() {
        let label = |candidate: &ChartedCandidate| format!("<small>{}</small>", Escaped(&candidate.label));
        let labels: Vec<_> = candidates.iter().map(label).collect();
        let body = charts::candidates(candidates) + &table_with(&candidate_table(candidates), Some(1), &labels);
        let note = "Lower and further left is better. The rest of the page is for the layout at its top.";
        cards.push(card("wide", "Layouts", note, &body));
    }
    if let Some(change) = &report.baseline {
        let changes = change.table(PREFIX_ROWS);
        let body = if changes.rows.is_empty() { String::new() } else { table(&changes, Some(0)) };
        cards.push(card("wide changes", "Change", &format!("{}.", change.summary()), &body));
    }
    if report.has_prefixes() {
        cards.push(card("wide prefixes", "Prefixes", &on, &prefixes(report, target)));
    }
    if !report.databases.is_empty() {
        cards.push(card("", "Databases", &on, &table(&report.database_table(target), None)));
    }
    let shares = format!("The shares are those of {target}. {}", report.footnote().unwrap_or_default());
    cards.push(card("", "Where the bytes go", &shares, &(charts::parts(report) + &legend(memory))));
    if !report.growth.is_empty() {
        let server = if report.shards.len() > 1 { "The fullest shard" } else { "One server" };
        let note = format!("{server} on {target}, with the range of the projection.");
        cards.push(card("", "Memory against records", &note, &charts::growth(report, target)));
    }
    for spread in &report.entries_per_key {
        cards.push(card("", &format!("Entries per {}", spread.kind), &spread.summary(), &charts::entries(spread)));
    }
    if let Some(summary) = report.shard_summary(target) {
        cards.push(card("", "Shard balance", &summary, &charts::shards(report, target)));
        cards.push(card("", "Shards", &on, &table(&report.shard_table(target), None)));
    }
    let keys = table(&memory.encoding_table(), None) + &table(&report.largest_table(target), Some(0));
    cards.push(card("", "Keys", &on, &keys));
    let notes: String = report.assumptions.iter().map(|note| format!("<li>{}</li>", Escaped(note))).collect();
    let body = format!("{}<ul class=\"soft\">{notes}</ul>", table(&report.target_table(), None));
    cards.push(card("wide", "Targets", report.footnote().unwrap_or_default(), &body));
    cards
}

/// The table of prefixes, with a bar below each.
fn prefixes(report: &Report, target: Target) -> String {
    let grid = report.prefix_table(target, PREFIX_ROWS);
    let mut bytes = Vec::from_iter(report.prefixes_on(target).iter().map(|prefix| prefix.memory[&target].used_bytes));
    let last_row = bytes.split_off(grid.rows.len() - 1).iter().sum();
    bytes.push(last_row);
    let most = bytes.iter().copied().fold(1, u64::max) as f64;
    let bar = |bytes: &u64| format!("<i class=\"bar\" style=\"width:{:.1}%\"></i>", 100.0 * *bytes as f64 / most);
    table_with(&grid, Some(0), &Vec::from_iter(bytes.iter().map(bar)))
}

fn legend(memory: &MemoryReport) -> String {
    let parts = memory.parts().into_iter().enumerate().filter(|(_, (_, bytes))| *bytes > 0);
    let entry = |(colour, (name, bytes))| {
        format!("<span><i class=\"c{colour}\"></i>{name} {}</span>", percent(bytes, memory.usage.used_bytes))
    };
    format!("<div class=\"legend\">{}</div>", parts.map(entry).collect::<String>())
}

fn candidate_table(candidates: &[ChartedCandidate]) -> Grid {
    let rows = candidates.iter().zip(1..).map(|(candidate, number): (_, u32)| {
        let figures = [Size(candidate.used_bytes).to_string(), format!("{:.1}×", candidate.read_cost)];
        [number.to_string(), candidate.layouts.join("\n")].into_iter().chain(figures).collect()
    });
    Grid { head: vec!["", "layout", "memory", "read"], text_columns: 2, rows: rows.collect() }
}

/// The column `long` holds users' text, which may wrap.
fn table(table: &Grid, long: Option<usize>) -> String {
    table_with(table, long, &[])
}

/// As [`table`], with each row's `markup` after its long text.
fn table_with(table: &Grid, long: Option<usize>, markup: &[String]) -> String {
    let cell = |tag: &str, column: usize, text: &str, markup: &str| {
        let (class, markup) = match column {
            _ if long == Some(column) => ("text long", markup),
            _ if column < table.text_columns => ("text", ""),
            _ => ("", ""),
        };
        format!("<{tag} class=\"{class}\">{}{markup}</{tag}>", Escaped(text))
    };
    let head: String = table.head.iter().enumerate().map(|(column, name)| cell("th", column, name, "")).collect();
    let row = |(index, row): (usize, &Vec<String>)| {
        let markup = markup.get(index).map_or("", String::as_str);
        let cells: String = row.iter().enumerate().map(|(column, text)| cell("td", column, text, markup)).collect();
        format!("<tr>{cells}</tr>\n")
    };
    let rows: String = table.rows.iter().enumerate().map(row).collect();
    format!("<div class=\"scroll\"><table><tr>{head}</tr>\n{rows}</table></div>")
}
