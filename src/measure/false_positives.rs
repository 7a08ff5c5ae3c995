//! How often the keys of a layout with fingerprints find an id that is absent.

use super::prefix::pattern;
use crate::layout::{Layout, Part};
use crate::report::Report;

/// Chance makes the largest bucket seem to come from a fuller set of buckets than it does at most this often.
const DOUBT: f64 = 0.001;

/// A line that says whether the `layout` keeps to the `allowed` rate. `None` if it has no fingerprints.
pub(super) fn check(report: &Report, layout: &Layout, allowed: f64) -> Option<Result<String, String>> {
    let ((buckets, bytes), pattern) = (layout.fingerprints()?, pattern(&layout.key));
    let has_one_set_of_buckets = layout.key.0.iter().filter(|part| matches!(part, Part::Column { .. })).count() == 1;
    let per_bucket = match report.prefixes.iter().find(|prefix| prefix.prefix == pattern).map(|prefix| prefix.fill) {
        Some([_, entries, _]) if has_one_set_of_buckets => entries / buckets as f64,
        Some([keys, entries, largest]) => (entries / keys.max(buckets as f64)).max(least_mean(largest, keys)),
        None if report.dumps.is_empty() => 0.0,
        // Among the keys of a dump, the layout's are not counted apart.
        None if has_one_set_of_buckets => report.records.saturating_sub(report.duplicates) as f64 / buckets as f64,
        None => {
            return Some(Err(format!(
                "false positives are not checked, as the keys {pattern} are mixed with a dump's; \
                 check them without --base, and take the rate out of this job"
            )));
        }
    };
    let rate = per_bucket / (8.0 * bytes as f64).exp2();
    let facts = format!("the keys {pattern} find {rate:.2e} of absent ids, and the job allows {allowed:e}");
    Some(match rate <= allowed {
        true => Ok(format!("false positives within the limit: {facts}")),
        false => Err(format!("too many false positives: {facts}; plan the job again for a layout that holds them")),
    })
}

/// The lowest mean at which one of so many `keys` could have `largest` entries by chance, by Chernoff's bound.
fn least_mean(largest: f64, keys: f64) -> f64 {
    let surprise = |mean: f64| largest * (largest / mean).ln() - largest + mean;
    let means = (1..=1000).map(|step| largest * f64::from(step) / 1000.0);
    means.take_while(|&mean| surprise(mean) > (keys / DOUBT).ln()).last().unwrap_or(0.0)
}
