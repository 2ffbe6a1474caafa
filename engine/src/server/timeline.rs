//! A run's counts and response times over the time that it has spent crawling, in a bounded number of steps.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::store::Chunk;
use scrape_core::model::Stats;

const MAX_STEPS: usize = 120;
const FIRST_STEP_MS: u64 = 200;

/// How many responses took each time, which is cut to its first six bits and so is right to 3%.
#[derive(Clone, Default)]
pub struct Times {
    counts: BTreeMap<u64, u64>,
    total_ms: u64,
}

struct Step {
    /// The run's, at the end of the step: milliseconds, fetched, failed, queued and records.
    counts: [u64; 5],
    times: Times,
}

#[derive(Default)]
pub struct Timeline {
    steps: Vec<Step>,
    doublings: u32,
    stats: Stats,
    pub times: Times,
}

impl Times {
    fn note(&mut self, ms: u64) {
        let dropped = ms.checked_ilog2().unwrap_or(0).saturating_sub(5);
        *self.counts.entry(ms >> dropped << dropped).or_default() += 1;
        self.total_ms += ms;
    }

    fn add(&mut self, other: &Self) {
        other.counts.iter().for_each(|(ms, count)| *self.counts.entry(*ms).or_default() += count);
        self.total_ms += other.total_ms;
    }

    pub fn mean(&self) -> Option<f64> {
        (!self.counts.is_empty()).then(|| self.total_ms as f64 / self.counts.values().sum::<u64>() as f64)
    }

    pub fn p95(&self) -> Option<u64> {
        let (rank, mut seen) = ((self.counts.values().sum::<u64>() * 95).div_ceil(100), 0);
        let is_reached = |(_, count): &(&u64, &u64)| {
            seen += **count;
            seen >= rank
        };
        self.counts.iter().find(is_reached).map(|(ms, _)| *ms)
    }
}

impl Timeline {
    pub fn add(&mut self, chunk: &Chunk) {
        if chunk.reopens {
            self.stats.forget_failures();
        }
        let mut responses = chunk.pages.iter().filter(|page| page.status.is_some());
        for commit in &chunk.counts {
            let mut times = Times::default();
            responses.by_ref().take(commit.responses as usize).for_each(|page| times.note(page.elapsed_ms));
            self.times.add(&times);
            self.stats.add(commit);
            let stats = &self.stats;
            self.push(Step {
                counts: [stats.active_ms, stats.fetched, stats.failed(), stats.queued(), stats.records],
                times,
            });
            while self.steps.len() > MAX_STEPS {
                self.doublings += 1;
                std::mem::take(&mut self.steps).into_iter().for_each(|step| self.push(step));
            }
        }
    }

    fn push(&mut self, step: Step) {
        let width = FIRST_STEP_MS << self.doublings;
        match self.steps.last_mut().filter(|last| last.counts[0] / width == step.counts[0] / width) {
            Some(last) => {
                last.counts = step.counts;
                last.times.add(&step.times);
            }
            None => self.steps.push(step),
        }
    }

    pub fn steps(&self) -> Value {
        let step = |Step { counts: [ms, fetched, failed, queued, records], times }: &Step| json!({ "ms": ms, "fetched": fetched, "failed": failed, "queued": queued, "records": records, "mean": times.mean(), "p95": times.p95() });
        self.steps.iter().map(step).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use scrape_core::model::PageEntry;

    #[test]
    fn a_long_run_keeps_few_steps_and_its_percentile() {
        let mut timeline = Timeline::default();
        for ms in 1..=10_000 {
            let pages = vec![PageEntry { status: Some(200), elapsed_ms: ms, ..PageEntry::default() }];
            let counts = vec![Stats { fetched: 1, responses: 1, active_ms: 500, ..Stats::default() }];
            timeline.add(&Chunk { pages, counts, ..Chunk::default() });
        }
        assert!((MAX_STEPS / 2..=MAX_STEPS).contains(&timeline.steps.len()));
        assert_eq!(timeline.steps.last().unwrap().counts[..2], [5_000_000, 10_000]);
        assert_eq!((timeline.times.mean(), timeline.times.p95()), (Some(5000.5), Some(9472)));
    }
}
