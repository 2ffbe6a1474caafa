//! Sends the alerts about a change of health. Each is a message of its own, because a run that could not work may have
//! no state in which to note what else has been sent.

use anyhow::anyhow;
use scrape_core::config::{Config, Notify, NotifyTopic};

use super::MissedAlerts;
use super::message::Message;
use super::outcome::{Failure, Fault};
use super::progress::checkpoint_name;
use super::sender::Sender;
use crate::monitor::health::HealthAlert;

/// Returns a name for each `[[notify]]` table that wants alerts about health. An alert is stored with those names.
pub fn health_destinations(config: &Config) -> Vec<String> {
    let tables = config.notifications.iter().filter(|notify| notify.on.contains(&NotifyTopic::Checks));
    tables.map(|notify| checkpoint_name(&config.notifications, notify)).collect()
}

/// Sends every destination the alerts that it still needs, and leaves in `alerts` only what has to wait. It blocks.
pub fn notify_of_health(sender: &Sender, alerts: &mut Vec<HealthAlert>) -> MissedAlerts {
    let mut missed = MissedAlerts::default();
    for notify in &sender.config.notifications {
        send(sender, notify, alerts, &mut missed);
    }
    missed
}

/// Sends one destination the alerts that it still needs, the oldest first.
///
/// An alert that has failed is skipped once a later one is delivered. It would otherwise arrive when it was untrue.
pub(super) fn send(sender: &Sender, notify: &Notify, alerts: &mut Vec<HealthAlert>, missed: &mut MissedAlerts) {
    let name = checkpoint_name(&sender.config.notifications, notify);
    let destination = &notify.destination;
    let mut waiting: Vec<(&mut HealthAlert, String)> = Vec::new();
    let mut skip = |alert: &mut HealthAlert, reason: &str| {
        missed.skipped.push(format!("skipped the alert `{}` for {destination}: {reason}", alert.event.name()));
        alert.mark_sent(&name);
    };

    for alert in alerts.iter_mut().filter(|alert| alert.destinations.contains(&name)) {
        let message = Message::for_health(destination, &sender.config.name, alert, &name);
        match sender.send(destination, &message, waiting.is_empty()) {
            Ok(refused_recipients) => {
                for (earlier, reason) in waiting.drain(..) {
                    skip(earlier, &reason);
                }
                for reason in refused_recipients {
                    skip(alert, &reason);
                }
                alert.mark_sent(&name);
            }
            Err(Failure { fault: Fault::Size | Fault::Content, reason, .. }) => skip(alert, &reason),
            Err(Failure { fault, reason, .. }) => {
                waiting.push((alert, reason));
                if fault == Fault::Destination {
                    break;
                }
            }
        }
    }

    if let Some((alert, reason)) = waiting.pop() {
        missed
            .undelivered
            .push(anyhow!("{destination} has not been sent the alert `{}`: {reason}", alert.event.name()));
    }
    alerts.retain(|alert| !alert.destinations.is_empty());
}
