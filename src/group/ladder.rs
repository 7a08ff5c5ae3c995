//! Searching a sorted list of hashes in about constant time.
//!
//! Every record of a skewed job is looked up among thousands of cuts, and a plain binary search there
//! costs as much as sorting the record does.

pub(super) struct Ladder {
    rungs: Vec<u64>,
    /// For each equal share of the range from the first rung, how many rungs lie below it.
    below: Vec<u32>,
    first: u64,
    shift: u32,
}

impl Ladder {
    /// `rungs` is ascending.
    pub fn new(rungs: Vec<u64>) -> Self {
        let (first, last) = (rungs.first().map_or(0, |rung| *rung), rungs.last().map_or(0, |rung| *rung));
        let shift = (last - first).max(1).ilog2().saturating_sub(rungs.len().max(1).ilog2() + 2);
        let starts =
            (0..=(last - first) >> shift).map(|share| rungs.partition_point(|&rung| rung < first + (share << shift)));
        Self { below: starts.chain([rungs.len()]).map(|count| count as u32).collect(), rungs, first, shift }
    }

    /// How many rungs are less than `value`.
    #[inline(always)]
    pub fn below(&self, value: u64) -> usize {
        let share = (value.saturating_sub(self.first) >> self.shift).min(self.below.len() as u64 - 2) as usize;
        let (start, end) = (self.below[share] as usize, self.below[share + 1] as usize);
        if end - start <= 1 {
            start + usize::from(self.rungs.get(start).is_some_and(|&rung| rung < value))
        } else {
            start + self.rungs[start..end].partition_point(|&rung| rung < value)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_binary_search() {
        for rungs in [vec![], vec![5], vec![0, 0, 1, 9, 9, 700], (0..99).map(|n| n * n * n).chain([u64::MAX]).collect()]
        {
            let ladder = Ladder::new(rungs.clone());
            let values =
                rungs.iter().flat_map(|rung| [rung.wrapping_sub(1), *rung, rung.wrapping_add(1)]).chain([0, u64::MAX]);
            values.for_each(|value| {
                assert_eq!(ladder.below(value), rungs.partition_point(|&rung| rung < value), "{value}")
            });
        }
    }
}
