//! Builds from rows that borrow the program's own memory: `cargo run --example from_lines -- rows.csv LAYOUT out.rdb`.
//!
//! The reader knows only commas and line breaks, and no quotes. `scripts/bench matrix` times `Table` with it.

use rdbforge::{Control, Job, Table};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [input, layout, output] = <[String; 3]>::try_from(Vec::from_iter(std::env::args().skip(1)))
        .map_err(|_| "usage: from_lines INPUT LAYOUT OUTPUT")?;
    let text = std::fs::read_to_string(input)?;
    let mut rows = text.lines().map(|line| line.as_bytes().split(|&byte| byte == b','));
    let names = rows.next().ok_or("the input has no header")?.map(String::from_utf8_lossy);
    let job = Job { layouts: vec![layout], output: Some(output.into()), ..Job::default() };
    print!("{}", Table::new(names, rows).build(&job, &Control::default())?);
    Ok(())
}
