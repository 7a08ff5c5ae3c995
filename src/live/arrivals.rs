//! What to tell a user whose load has failed part of the way through.

use super::existing::harm_of_loading_twice;
use super::mode::Mode;
use super::send::Sending;
use crate::base::error::Error;
use crate::base::units::Count;
use crate::pipeline::Setup;

/// Adds to `error` what did and did not arrive, and how to go on. Each line had so many `keys` to write.
pub fn with_arrivals(error: Error, setup: &Setup, mode: Mode, lines: &[Sending<'_>], keys: &[u64]) -> Error {
    let arrivals = lines.iter().zip(keys).map(|(line, &keys)| {
        let [keys, whole, in_part, unsent] = [keys, line.whole, line.begun - line.whole, keys - line.begun].map(Count);
        format!("\n  {}: of {keys} keys, {whole} confirmed, {in_part} refused, incomplete or unconfirmed, {unsent} not sent", line.router.master())
    });
    let may_have_added = mode == Mode::Plain && lines.iter().any(|line| line.begun > 0);
    let again = match harm_of_loading_twice(setup).filter(|_| may_have_added) {
        Some(harm) if setup.output.merge => format!(
            "do not simply load again: --merge would {harm}, and --replace would drop what the keys held before\n\
             first put the keys back as they were, or use --replace with an input that has their older data too"
        ),
        Some(harm) => format!(
            "load again with --replace, which swaps each of the job's keys whole, as --merge would {harm}; \
             `rdbforge verify` shows what is there"
        ),
        None if mode == Mode::Sync => "run the same command again to finish".into(),
        None if mode == Mode::Since => {
            "run the same command again to finish; if a key was refused, the server no longer holds \
            what the dump does, so use --sync"
                .into()
        }
        None => "it is safe to load again; `rdbforge verify` shows what is there".into(),
    };
    error.amend(|message| format!("{message}{}", arrivals.collect::<String>())).and_hint(&again)
}
