//! Builds an RDB from rows that the program makes: `cargo run --example from_rows -- users.rdb`.

use rdbforge::{Control, Job, Table, Target};

fn main() -> rdbforge::Result<()> {
    let job = Job {
        layouts: vec!["HSET user:{id} name {name}".into(), "SADD team:{id|mod:100} {id}".into()],
        target: Some(Target::Redis74),
        ttl: Some("2d".parse()?),
        output: Some(std::env::args_os().nth(1).unwrap_or("users.rdb".into()).into()),
        ..Job::default()
    };
    let rows = (1..=100_000).map(|id: u32| [id.to_string(), format!("user number {id}")]);
    let report = Table::new(["id", "name"], rows).build(&job, &Control::default())?;
    print!("{report}");
    Ok(())
}
