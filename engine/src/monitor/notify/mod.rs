//! Sends alerts about runs to webhooks and by email, and requests the heartbeat.
//!
//! An alert passes through these files in order: `selection` finds a run's items, `batch` groups them, `message`
//! formats a group, and `sender` sends it. `delivery` decides what follows from each answer, and `progress` stores
//! what is done. Each item is delivered at least once or is reported as skipped, and none holds up a later one.
//! Alerts about a change of health take a shorter way, through `health`.

mod backlog;
mod batch;
mod delivery;
#[cfg(feature = "email")]
mod email;
mod escape;
mod health;
mod item;
mod message;
mod outcome;
mod progress;
mod selection;
mod sender;
mod webhook;

use anyhow::{Result, anyhow};
use scrape_core::config::Notify;
use scrape_core::model::Timestamp;

use self::delivery::Delivery;
pub use self::health::{health_destinations, notify_of_health};
use self::progress::Progress;
pub use self::sender::Sender;
use crate::monitor::health::HealthAlert;
use crate::store::{OutputCheckpoint, Run, Store};

/// The alerts that did not arrive.
#[derive(Default)]
pub struct MissedAlerts {
    /// Why each destination that is behind could not be notified. The next run tries again.
    pub undelivered: Vec<anyhow::Error>,
    /// A sentence about each group of alerts that will not be sent again.
    pub skipped: Vec<String>,
}

/// Notifies each `[[notify]]` table of `latest`, and before that of any kept run that it has missed. It blocks.
///
/// `health_alerts` are sent just before the latest run's own, and only those that have to wait are left in it.
pub fn notify_all(
    sender: &Sender,
    store: &impl Store,
    latest: &Run,
    health_alerts: &mut Vec<HealthAlert>,
) -> MissedAlerts {
    let mut missed = MissedAlerts::default();
    for notify in &sender.config.notifications {
        if let Err(error) = catch_up(sender, store, notify, latest, health_alerts, &mut missed) {
            missed.undelivered.push(error.context(format!("{} has not been notified", notify.destination)));
        }
    }
    missed
}

/// Sends one destination all that it is due. An error is the store's: a destination's failures go into `missed`.
fn catch_up(
    sender: &Sender,
    store: &impl Store,
    notify: &Notify,
    latest: &Run,
    health_alerts: &mut Vec<HealthAlert>,
    missed: &mut MissedAlerts,
) -> Result<()> {
    let checkpoint_name = progress::checkpoint_name(&sender.config.notifications, notify);
    let checkpoint = sender.runtime.block_on(store.output_checkpoint(&checkpoint_name))?;
    let save = |checkpoint: &OutputCheckpoint| {
        sender.runtime.block_on(store.save_output_checkpoint(&checkpoint_name, checkpoint))
    };
    let runs = store.runs();
    let progress = Progress::resume(checkpoint, &runs.numbers()?, latest.number, &save)?;
    let due_numbers = progress.due_runs();

    let mut delivery = Delivery::new(sender, notify, &checkpoint_name, progress, latest.number);
    let mut due_runs = Vec::new();
    for number in due_numbers {
        let stored_run = if number == latest.number { Some(latest.clone()) } else { runs.run(number)? };
        let Some(run) = stored_run else { continue };
        if number == latest.number {
            health::send(sender, notify, health_alerts, missed);
        }
        delivery.send_run(&*runs, &run)?;
        due_runs.push(run);
    }

    let mut waiting_runs = due_runs;
    waiting_runs.retain(|run| delivery.is_waiting(run.number));
    let start_times: Vec<Timestamp> = waiting_runs.iter().map(|run| run.opened_at).collect();
    let (expired_runs, waiting_runs) = waiting_runs.split_at(backlog::expired_count(&start_times, latest.opened_at));
    for run in expired_runs {
        delivery.give_up(run.number);
    }

    let last_failure = delivery.finish(&mut missed.skipped)?;
    if let Some(runs) = backlog::describe(waiting_runs) {
        missed.undelivered.push(anyhow!("{} has not been notified of {runs}: {last_failure}", notify.destination));
    }
    Ok(())
}
