//! The alerts that a change of health causes.

use scrape_core::model::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Health, Problem};

/// A change of health that is worth an alert. It is stored, with these names, until the alert has been delivered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum HealthEvent {
    /// A run could not work, for this reason, although the run before it could.
    Failed(Problem),
    /// The crawl was failing, and no longer is.
    Recovered,
}

impl HealthEvent {
    /// Returns the name that the event has in a `json` message.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Failed(_) => "failed",
            Self::Recovered => "recovered",
        }
    }

    /// Returns the event, if any, for a crawl whose problems change from `before` to `after`.
    ///
    /// A check that starts to fail is no such event, because it has an alert of its own.
    pub fn between(before: &[Problem], after: &[Problem]) -> Option<Self> {
        let could_work_before = !before.iter().any(|problem| problem.cause.prevents_work());
        if could_work_before && let Some(problem) = after.iter().find(|problem| problem.cause.prevents_work()) {
            return Some(Self::Failed(problem.clone()));
        }

        let was_failing = Health::from_problems(before) == Health::Failing;
        let is_failing = Health::from_problems(after) == Health::Failing;
        (was_failing && !is_failing).then_some(Self::Recovered)
    }
}

/// An alert that some destinations have not been given yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HealthAlert {
    /// What has happened.
    pub event: HealthEvent,
    /// The run that it happened in, unless no run could be opened.
    pub run: Option<u32>,
    /// When it happened, which also tells this alert from any other.
    pub at: Timestamp,
    /// The names of the destinations that still need it.
    pub destinations: Vec<String>,
}

impl HealthAlert {
    /// Notes that the destination with this name no longer needs the alert.
    pub fn mark_sent(&mut self, destination: &str) {
        self.destinations.retain(|name| name != destination);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::monitor::health::Cause::{self, Check, Login, NoPages, Records};

    #[test]
    fn only_a_crawl_that_stops_working_or_stops_failing_has_an_event() {
        let failed = |cause| Some(HealthEvent::Failed(Problem::new(cause, "")));
        let cases: [(&[Cause], &[Cause], _); 9] = [
            (&[], &[Records], None),
            (&[], &[Check], None),
            (&[], &[NoPages, Check], failed(NoPages)),
            (&[Check], &[Login], failed(Login)),
            (&[Login], &[NoPages], None),
            (&[NoPages], &[Check], None),
            (&[NoPages], &[], Some(HealthEvent::Recovered)),
            (&[Check], &[Records], Some(HealthEvent::Recovered)),
            (&[Records], &[], None),
        ];

        let problems = |causes: &[Cause]| causes.iter().map(|&cause| Problem::new(cause, "")).collect::<Vec<_>>();
        for (before, after, event) in cases {
            assert_eq!(HealthEvent::between(&problems(before), &problems(after)), event, "{before:?} to {after:?}");
        }
    }
}
