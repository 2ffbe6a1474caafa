//! Sends one destination its batches, and decides what becomes of a batch that fails.
//!
//! A batch that is refused is halved until the item at fault is alone, and only that item is skipped. A batch that
//! fails for an unknown cause waits, and later ones are attempted. Once one of those is accepted the destination is
//! known to work, so the batch is sent again, and another failure counts as a refusal.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use scrape_core::config::Notify;
use scrape_core::text::counted;

use super::batch::{Batch, Batcher};
use super::message::Message;
use super::outcome::{Failure, Fault};
use super::progress::Progress;
use super::selection::select;
use super::sender::Sender;
use crate::store::{Run, Runs};

/// After this many of a run's batches have failed, its others wait too, and the next run's are attempted.
const MAX_FAILED_BATCHES_PER_RUN: usize = 3;
/// Once a destination has failed for this long, only the latest run's batches are attempted.
const MAX_TIME_FAILING: Duration = Duration::from_secs(120);
/// After this many refusals in a row, the destination seems to refuse everything, and batches are skipped whole.
const MAX_REFUSALS_IN_A_ROW: usize = 64;
/// One accepted message is taken as proof against at most this many others, as the destination may have failed again.
const MAX_BLAMED_IN_A_ROW: usize = 3;

/// Whether a message is retried after a transient failure.
#[derive(Clone, Copy, PartialEq)]
enum Retries {
    Yes,
    No,
}

/// What a failure with an unknown cause is blamed on.
#[derive(Clone, Copy, PartialEq)]
enum Blame {
    Destination,
    Message,
}

/// A batch that has failed for an unknown cause.
struct FailedBatch {
    batch: Batch,
    /// The number of messages that had been accepted when it failed.
    accepted_count: usize,
}

/// The items of one run that were skipped for one reason.
struct SkippedItems {
    run: u32,
    count: usize,
    reason: String,
}

/// The sending of everything that one destination is due after a run. Its methods block, and fail only if the
/// checkpoint cannot be saved.
pub struct Delivery<'a> {
    sender: &'a Sender<'a>,
    notify: &'a Notify,
    checkpoint_name: &'a str,
    progress: Progress<'a>,
    latest_run: u32,

    failed_batches: Vec<FailedBatch>,
    /// The runs with items that are left for the next run, apart from those in `failed_batches`.
    postponed_runs: BTreeSet<u32>,
    /// The reason for the latest failure that left something waiting.
    last_failure: String,
    /// When the first failure since the last accepted message happened.
    failing_since: Option<Instant>,
    /// Whether the destination cannot take any message now.
    is_unavailable: bool,
    /// Whether single items have been tried in vain since the last accepted message.
    has_tried_single_items: bool,
    accepted_count: usize,
    refusals_in_a_row: usize,
    /// The size of the smallest message that was refused as too large.
    too_large_bytes: usize,

    skipped_items: Vec<SkippedItems>,
    /// The sentences for the user about what will not be sent again.
    skip_reports: Vec<String>,
}

impl<'a> Delivery<'a> {
    /// Prepares to send.
    pub fn new(
        sender: &'a Sender<'a>,
        notify: &'a Notify,
        checkpoint_name: &'a str,
        progress: Progress<'a>,
        latest_run: u32,
    ) -> Self {
        Self {
            sender,
            notify,
            checkpoint_name,
            progress,
            latest_run,
            failed_batches: Vec::new(),
            postponed_runs: BTreeSet::new(),
            last_failure: String::new(),
            failing_since: None,
            is_unavailable: false,
            has_tried_single_items: false,
            accepted_count: 0,
            refusals_in_a_row: 0,
            too_large_bytes: usize::MAX,
            skipped_items: Vec::new(),
            skip_reports: Vec::new(),
        }
    }

    /// Sends the items of one run that have not been sent yet. A run that cannot be read waits, and holds up no other.
    pub fn send_run(&mut self, runs: &dyn Runs, run: &Run) -> Result<()> {
        let state = self.progress.state(run.number);
        match select(runs, run, self.sender.config, self.notify, &state.down_urls) {
            Ok(items) => {
                let mut batcher = Batcher::new(items, run, &self.notify.destination, state.digests.clone());
                self.send_batches(run.number, &mut batcher)?;
                for error in batcher.malformed {
                    self.count_skipped(run.number, 1, format!("{error}"));
                }
            }
            Err(error) => self.postpone(run.number, format!("{error:#}")),
        }

        if !self.is_waiting(run.number) {
            self.progress.complete(run.number);
        }
        Ok(())
    }

    /// Returns whether some of a run's items are left for the next run to send.
    pub fn is_waiting(&self, run: u32) -> bool {
        self.postponed_runs.contains(&run) || self.failed_count(run) > 0
    }

    /// Skips whatever is left of a run.
    pub fn give_up(&mut self, run: u32) {
        self.postponed_runs.remove(&run);
        self.failed_batches.retain(|failed| failed.batch.run != run);
        let destination = &self.notify.destination;
        let reason = &self.last_failure;
        self.skip_reports
            .push(format!("skipped the alerts of run {run} for {destination}, which waited too long: {reason}"));
    }

    /// Saves the checkpoint, adds what was skipped to `skip_reports`, and returns why something is left waiting.
    pub fn finish(mut self, skip_reports: &mut Vec<String>) -> Result<String> {
        skip_reports.append(&mut self.skip_reports);
        for SkippedItems { run, count, reason } in &self.skipped_items {
            let alerts = counted(*count as u64, "alert");
            skip_reports.push(format!("skipped {alerts} of run {run} for {}: {reason}", self.notify.destination));
        }
        for run in self.progress.due_runs() {
            if !self.is_waiting(run) {
                self.progress.complete(run);
            }
        }
        self.progress.save()?;
        Ok(self.last_failure)
    }

    fn send_batches(&mut self, run: u32, batcher: &mut Batcher) -> Result<()> {
        loop {
            let batch = match batcher.next_batch() {
                Ok(Some(batch)) => batch,
                Ok(None) => return Ok(()),
                Err(error) => {
                    self.postpone(run, format!("{error:#}"));
                    return Ok(());
                }
            };
            if !self.may_attempt(run) {
                self.postponed_runs.insert(run);
                return Ok(());
            }

            self.send(batch, self.usual_retries(), Blame::Destination)?;
            if run != self.latest_run {
                self.try_single_items()?;
            }
            self.resend_failed_batches()?;
        }
    }

    fn may_attempt(&self, run: u32) -> bool {
        let is_out_of_time = self.failing_since.is_some_and(|since| since.elapsed() > MAX_TIME_FAILING);
        if self.is_unavailable || (is_out_of_time && run != self.latest_run) {
            return false;
        }
        self.failed_count(run) < MAX_FAILED_BATCHES_PER_RUN
    }

    fn failed_count(&self, run: u32) -> usize {
        self.failed_batches.iter().filter(|failed| failed.batch.run == run).count()
    }

    /// Only the first of several failures in a row is retried, so that a long backlog does not take long to fail.
    fn usual_retries(&self) -> Retries {
        if self.failing_since.is_none() { Retries::Yes } else { Retries::No }
    }

    /// Sends a batch, and then its parts if it is refused.
    fn send(&mut self, batch: Batch, retries: Retries, blame: Blame) -> Result<()> {
        if self.is_unavailable {
            self.postponed_runs.insert(batch.run);
            return Ok(());
        }
        let message = self.message(&batch);
        if message.body.len() >= self.too_large_bytes && batch.items.len() > 1 {
            return self.send_halves(batch, blame);
        }
        let Err(failure) = self.attempt(&batch, &message, retries)? else { return Ok(()) };

        match failure.fault {
            Fault::Destination => {
                self.is_unavailable = true;
                self.postpone(batch.run, failure.reason);
                Ok(())
            }
            Fault::Unknown if blame == Blame::Destination => {
                self.failing_since.get_or_insert_with(Instant::now);
                self.last_failure = failure.reason;
                self.failed_batches.push(FailedBatch { batch, accepted_count: self.accepted_count });
                Ok(())
            }
            Fault::Size => {
                self.too_large_bytes = self.too_large_bytes.min(message.body.len());
                self.send_less(batch, failure, blame)
            }
            Fault::Content | Fault::Unknown => self.send_less(batch, failure, blame),
        }
    }

    /// Follows a refusal by sending the batch's halves, or a shorter form of its only item. Failing that, it skips it.
    fn send_less(&mut self, mut batch: Batch, refusal: Failure, blame: Blame) -> Result<()> {
        self.refusals_in_a_row += 1;
        if self.refusals_in_a_row <= MAX_REFUSALS_IN_A_ROW {
            let [item] = batch.items.as_mut_slice() else { return self.send_halves(batch, blame) };
            if item.remove_long_values() || (refusal.fault == Fault::Size && item.empty_records()) {
                return self.send_part(batch, blame);
            }
        }
        self.count_skipped(batch.run, batch.total(), refusal.reason);
        self.progress.remember(batch.run, batch.ids())
    }

    fn send_halves(&mut self, batch: Batch, blame: Blame) -> Result<()> {
        for half in batch.halves() {
            self.send_part(half, blame)?;
        }
        Ok(())
    }

    fn send_part(&mut self, part: Batch, blame: Blame) -> Result<()> {
        // The whole has already failed every retry twice if the message is blamed.
        let retries = if blame == Blame::Message { Retries::No } else { self.usual_retries() };
        self.send(part, retries, blame)
    }

    /// Sends the last and then the first item of the batch that has just failed, each alone, until one is accepted.
    /// That shows whether the destination works even if no later batch ever comes.
    fn try_single_items(&mut self) -> Result<()> {
        if self.has_tried_single_items || self.is_unavailable {
            return Ok(());
        }
        let accepted_count = self.accepted_count;
        let is_suitable =
            |failed: &mut FailedBatch| failed.accepted_count == accepted_count && failed.batch.items.len() > 1;
        let Some(mut failed) = self.failed_batches.pop_if(is_suitable) else { return Ok(()) };

        self.has_tried_single_items = true;
        for index in [failed.batch.items.len() - 1, 0] {
            let single = failed.batch.single(index);
            if self.attempt(&single, &self.message(&single), Retries::No)?.is_ok() {
                failed.batch.items.remove(index);
                break;
            }
        }
        self.failed_batches.push(failed);
        Ok(())
    }

    /// Sends again each failed batch after which another has been accepted.
    fn resend_failed_batches(&mut self) -> Result<()> {
        let accepted_count = self.accepted_count;
        let due: Vec<_> = self.failed_batches.extract_if(.., |failed| failed.accepted_count < accepted_count).collect();

        let mut blamed_in_a_row = 0;
        for FailedBatch { batch, .. } in due {
            if blamed_in_a_row == MAX_BLAMED_IN_A_ROW {
                self.postponed_runs.insert(batch.run);
                continue;
            }
            let accepted_before = self.accepted_count;
            self.send(batch, Retries::Yes, Blame::Message)?;
            blamed_in_a_row = if self.accepted_count > accepted_before { 0 } else { blamed_in_a_row + 1 };
        }
        Ok(())
    }

    fn message(&self, batch: &Batch) -> Message {
        Message::for_batch(&self.notify.destination, &self.sender.config.name, batch, self.checkpoint_name)
    }

    /// Sends a batch's message, and saves the progress if it is accepted. The outer error is the store's.
    fn attempt(&mut self, batch: &Batch, message: &Message, retries: Retries) -> Result<Result<(), Failure>> {
        let destination = &self.notify.destination;
        let refused_recipients = match self.sender.send(destination, message, retries == Retries::Yes) {
            Ok(refused_recipients) => refused_recipients,
            Err(failure) => return Ok(Err(failure)),
        };
        for reason in refused_recipients {
            self.count_skipped(batch.run, batch.total(), reason);
        }
        if let Some(item) = batch.items.iter().find(|item| item.is_shortened()) {
            tracing::warn!("{destination} took this alert only without some of its fields: {}", item.line);
        }

        self.accepted_count += 1;
        self.refusals_in_a_row = 0;
        self.failing_since = None;
        self.has_tried_single_items = false;
        self.progress.remember(batch.run, batch.ids())?;
        Ok(Ok(()))
    }

    fn postpone(&mut self, run: u32, reason: String) {
        self.postponed_runs.insert(run);
        self.last_failure = reason;
    }

    fn count_skipped(&mut self, run: u32, count: usize, reason: String) {
        match self.skipped_items.iter_mut().find(|skipped| skipped.run == run && skipped.reason == reason) {
            Some(skipped) => skipped.count += count,
            None => self.skipped_items.push(SkippedItems { run, count, reason }),
        }
    }
}
