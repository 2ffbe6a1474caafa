//! A run's counts and response times, over the time that it has spent crawling. The number of steps is bounded: when
//! there are too many, their width doubles and neighbours merge.

use std::collections::BTreeMap;

use scrape_core::model::Stats;
use serde_json::{Value, json};

use crate::store::Chunk;

const MAX_STEPS: usize = 120;
/// The width of a step before any doubling.
const INITIAL_STEP_MS: u64 = 200;
/// A response time is rounded down to this many significant bits, which is accurate to 3%.
const SIGNIFICANT_BITS: u32 = 6;

/// A histogram of response times.
#[derive(Clone, Default)]
pub struct ResponseTimes {
    /// How many responses took each rounded number of milliseconds.
    buckets: BTreeMap<u64, u64>,
    /// The sum of the exact times.
    total_ms: u64,
}

impl ResponseTimes {
    fn record(&mut self, ms: u64) {
        let bit_length = u64::BITS - ms.leading_zeros();
        let dropped_bits = bit_length.saturating_sub(SIGNIFICANT_BITS);
        let rounded_ms = (ms >> dropped_bits) << dropped_bits;
        *self.buckets.entry(rounded_ms).or_default() += 1;
        self.total_ms += ms;
    }

    fn merge(&mut self, other: &Self) {
        for (&ms, &count) in &other.buckets {
            *self.buckets.entry(ms).or_default() += count;
        }
        self.total_ms += other.total_ms;
    }

    fn response_count(&self) -> u64 {
        self.buckets.values().sum()
    }

    /// Returns the exact mean in milliseconds, or `None` if there has been no response.
    pub fn mean(&self) -> Option<f64> {
        if self.buckets.is_empty() {
            return None;
        }
        Some(self.total_ms as f64 / self.response_count() as f64)
    }

    /// Returns the rounded 95th percentile in milliseconds, or `None` if there has been no response.
    pub fn p95(&self) -> Option<u64> {
        let rank = (self.response_count() * 95).div_ceil(100);
        let mut responses_so_far = 0;
        for (&ms, &count) in &self.buckets {
            responses_so_far += count;
            if responses_so_far >= rank {
                return Some(ms);
            }
        }
        None
    }
}

/// A run's totals at one moment.
struct Totals {
    /// How long the run had spent crawling.
    active_ms: u64,
    fetched: u64,
    failed: u64,
    queued: u64,
    records: u64,
}

impl Totals {
    fn from_stats(stats: &Stats) -> Self {
        Self {
            active_ms: stats.active_ms,
            fetched: stats.fetched,
            failed: stats.failed(),
            queued: stats.queued(),
            records: stats.records,
        }
    }
}

/// One point of the dashboard's charts.
struct Step {
    /// The run's totals at the end of the step.
    totals: Totals,
    /// The times of the responses in this step alone.
    response_times: ResponseTimes,
}

impl Step {
    fn to_json(&self) -> Value {
        json!({
            "ms": self.totals.active_ms,
            "fetched": self.totals.fetched,
            "failed": self.totals.failed,
            "queued": self.totals.queued,
            "records": self.totals.records,
            "mean": self.response_times.mean(),
            "p95": self.response_times.p95(),
        })
    }
}

/// The steps of one run, the oldest first.
#[derive(Default)]
pub struct Timeline {
    steps: Vec<Step>,
    /// How many times the width of a step has doubled.
    doublings: u32,
    /// The sum of all commits so far.
    pub stats: Stats,
    /// The response times of the whole run.
    pub response_times: ResponseTimes,
}

impl Timeline {
    /// Adds the commits of a chunk of the log.
    pub fn add(&mut self, chunk: &Chunk) {
        if chunk.reopens {
            self.stats.forget_failures();
        }

        // Pages are in the order of their commits, so each commit's count of responses says which ones are its own.
        let mut responses = chunk.pages.iter().filter(|page| page.status.is_some());
        for commit in &chunk.counts {
            let mut response_times = ResponseTimes::default();
            for page in responses.by_ref().take(commit.responses as usize) {
                response_times.record(page.elapsed_ms);
            }
            self.response_times.merge(&response_times);
            self.stats.add(commit);

            self.push(Step { totals: Totals::from_stats(&self.stats), response_times });
            while self.steps.len() > MAX_STEPS {
                self.double_step_width();
            }
        }
    }

    /// Appends a step, or merges it into the last one if both end in the same interval.
    fn push(&mut self, step: Step) {
        let width_ms = INITIAL_STEP_MS << self.doublings;
        if let Some(last) = self.steps.last_mut()
            && last.totals.active_ms / width_ms == step.totals.active_ms / width_ms
        {
            last.totals = step.totals;
            last.response_times.merge(&step.response_times);
        } else {
            self.steps.push(step);
        }
    }

    fn double_step_width(&mut self) {
        self.doublings += 1;
        for step in std::mem::take(&mut self.steps) {
            self.push(step);
        }
    }

    /// Returns the steps as a JSON array.
    pub fn to_json(&self) -> Value {
        self.steps.iter().map(Step::to_json).collect()
    }
}

#[cfg(test)]
mod tests {
    use scrape_core::model::PageEntry;

    use super::*;

    #[test]
    fn a_long_run_keeps_few_steps_and_its_percentile() {
        let mut timeline = Timeline::default();
        for ms in 1..=10_000 {
            let pages = vec![PageEntry { status: Some(200), elapsed_ms: ms, ..PageEntry::default() }];
            let counts = vec![Stats { fetched: 1, responses: 1, active_ms: 500, ..Stats::default() }];
            timeline.add(&Chunk { pages, counts, ..Chunk::default() });
        }

        assert!((MAX_STEPS / 2..=MAX_STEPS).contains(&timeline.steps.len()));
        let totals = &timeline.steps.last().unwrap().totals;
        assert_eq!(totals.active_ms, 5_000_000);
        assert_eq!(totals.fetched, 10_000);
        assert_eq!(timeline.response_times.mean(), Some(5000.5));
        assert_eq!(timeline.response_times.p95(), Some(9472));
    }
}
