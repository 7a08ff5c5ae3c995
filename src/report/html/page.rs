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

pub fn render(report: &Report, candidates: &[ChartedCandidate]) -> String {
    let layouts: String = report.layouts.iter().map(|layout| format!("<code>{}</code>", Escaped(layout))).collect();
    let banners = [
        paragraphs("bad", &report.failed_checks),
        paragraphs("good", &report.passed_checks),
        paragraphs("note", report.projection_note().filter(|_| !report.memory.is_empty())),
    ];
    let figures = report.leading().map(|(target, memory)| {
        let advice = paragraphs("note", report.advice.iter().map(|advice| advice.message.replace('`', "\"")));
        let cards = cards(report, target, memory, candidates).concat();
        format!("{}{advice}\n<div class=\"cards\">{cards}</div>", tiles(report, target, memory))
    });
    format!(
        "{HEAD}\n<style>\n{}</style>\n<main>\n<header><h1>Capacity report</h1><p class=\"soft\">{}</p>{layouts}</header>\n{}{}\n</main>\n",
        include_str!("page.css"),
        Escaped(&report.summary()),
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
    let usage = memory.usage;
    let on =
        if report.context.target.is_none() { "the most of any that it loads on".into() } else { "once settled".into() };
    let tiles = [
        (format!("Used on {target}"), Size(usage.used_bytes).to_string(), usage.range_bytes.map_or(on, span)),
        ("Per record".into(), format!("{:.1} B", memory.bytes_per_record), {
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
        let body = charts::candidates(candidates) + &table(&candidate_table(candidates), Some(1));
        cards.push(card("wide", "Layouts", "Lower and further left is better.", &body));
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
    let notes = report.assumptions.iter().chain(&report.input_notes);
    let notes: String = notes.map(|note| format!("<li>{}</li>", Escaped(note))).collect();
    let body = format!("{}<ul class=\"soft\">{notes}</ul>", table(&report.target_table(), None));
    cards.push(card("wide", "Targets", report.footnote().unwrap_or_default(), &body));
    cards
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
        [number.to_string(), candidate.layouts.join("\n"), candidate.label.clone()].into_iter().chain(figures).collect()
    });
    Grid { head: vec!["", "layout", "", "memory", "read cost"], text_columns: 3, rows: rows.collect() }
}

/// The column `long` holds users' text, which may wrap.
fn table(table: &Grid, long: Option<usize>) -> String {
    let cell = |tag: &str, column: usize, text: &str| {
        let class = if long == Some(column) {
            "text long"
        } else if column < table.text_columns {
            "text"
        } else {
            ""
        };
        format!("<{tag} class=\"{class}\">{}</{tag}>", Escaped(text))
    };
    let head: String = table.head.iter().enumerate().map(|(column, name)| cell("th", column, name)).collect();
    let row = |row: &Vec<String>| {
        format!(
            "<tr>{}</tr>\n",
            row.iter().enumerate().map(|(column, text)| cell("td", column, text)).collect::<String>()
        )
    };
    format!(
        "<div class=\"scroll\"><table><tr>{head}</tr>\n{}</table></div>",
        table.rows.iter().map(row).collect::<String>()
    )
}
