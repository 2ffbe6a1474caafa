//! Runs the `steps` of a table in a page. Each waits until its element can be used, acts, and then lets the page react.
//!
//! An error names its step, and never holds the text that a step types.

use std::time::{Duration, Instant};

use scrape_core::config::{Action, RenderSpec, Step};
use scrape_core::model::{Cause, InputRow};
use scrape_core::response::FetchError;
use scrape_core::text::duration;
use serde_json::{Value, json};

use super::driver::{NETWORK_IDLE_TIMEOUT, POLL_INTERVAL};
use super::network::{PageNetwork, Phase};
use super::page_script::PageScript;
use super::tab::TabSession;
use super::{input, permanent_error};

/// However short the table's `quiet` is, a page gets this long to begin the requests that an action causes.
const MIN_QUIET_PERIOD: Duration = Duration::from_millis(100);

/// Runs the steps of one page.
pub(super) struct StepRunner<'a> {
    /// The tab that shows the page.
    pub session: &'a TabSession,
    /// The page's network, which must be served while the steps run.
    pub network: &'a PageNetwork<'a>,
    /// The engine's script in the tab.
    pub script: &'a PageScript<'a>,
    /// The table that has the steps.
    pub spec: &'a RenderSpec,
    /// The input row that the page stems from, whose values the steps may type.
    pub row: Option<&'a InputRow>,
    /// When the last step must have ended.
    pub deadline: Instant,
}

impl StepRunner<'_> {
    /// Waits until the page has loaded and its scripts have had time to attach their handlers, or it has redirected.
    pub async fn wait_until_ready(&self) -> Result<(), FetchError> {
        // The tabs of a headless browser otherwise take the focus from each other.
        self.session.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true })).await?;
        self.wait_for_reaction(self.spec.steps.len()).await
    }

    /// Runs every step in order. From now on the page may go to another of its site.
    pub async fn run(&self) -> Result<(), FetchError> {
        self.network.traffic().phase = Phase::Steps;
        for (index, step) in self.spec.steps.iter().enumerate() {
            let steps_left = self.spec.steps.len() - index - 1;
            let mut problem = None;
            let attempt = self.run_step(step, steps_left, &mut problem);
            let mut error = match tokio::time::timeout_at(self.deadline.into(), attempt).await {
                Ok(Ok(())) => continue,
                Ok(Err(error)) => error,
                Err(_) => self.timeout_error(problem),
            };
            error.failure.detail = format!("step {} ({}) failed: {}", index + 1, step.action, error.failure.detail);
            return Err(error);
        }
        Ok(())
    }

    /// Returns the error of a step that has reached the deadline. `problem` is what it was waiting to change.
    fn timeout_error(&self, problem: Option<String>) -> FetchError {
        // A site that is slow to answer may be quicker on another attempt.
        if self.network.traffic().is_navigating() {
            return FetchError::timeout(self.spec.timeout);
        }
        let timeout = duration(self.spec.timeout);
        let detail = match problem {
            Some(problem) => format!("{problem} (the `timeout` is {timeout})"),
            None => format!("it did not end within the `timeout` of {timeout}"),
        };
        permanent_error(Cause::Timeout, detail)
    }

    /// Runs one step, and keeps in `problem` the reason why its element cannot be used yet.
    async fn run_step(&self, step: &Step, steps_left: usize, problem: &mut Option<String>) -> Result<(), FetchError> {
        let text = self.text_for(&step.action)?;
        let mut last_point = Value::Null;
        let readiness = loop {
            self.network.traffic().check_navigation()?;
            let readiness = self.prepare(&step.action, &text).await?;
            if step.is_optional && readiness["isAbsent"] == true {
                return Ok(());
            }

            // An element that is sliding into place would be gone from its point before the click arrived.
            let is_moving = !readiness["point"].is_null() && readiness["point"] != last_point;
            *problem = readiness["problem"].as_str().or(is_moving.then_some("it keeps moving")).map(str::to_owned);
            if problem.is_none() {
                break readiness;
            }
            last_point = readiness["point"].clone();
            tokio::time::sleep(POLL_INTERVAL).await;
        };

        match &step.action {
            Action::Fill { .. } if readiness["needsTyping"] == true => {
                input::type_text(self.session, &text).await?;
            }
            Action::Click(_) => input::click(self.session, &readiness["point"]).await?,
            Action::Press(key) => input::press(self.session, *key).await?,
            Action::Wait(time) => tokio::time::sleep(*time).await,
            // Preparing the element was all that these had to do.
            Action::Fill { .. }
            | Action::Choose { .. }
            | Action::ScrollTo(_)
            | Action::ScrollToBottom
            | Action::WaitFor(_) => {}
        }
        if matches!(step.action, Action::Wait(_) | Action::WaitFor(_)) {
            return self.network.traffic().check_navigation();
        }
        self.wait_for_reaction(steps_left).await
    }

    /// Returns what an action types or chooses on this page. It is empty for an action that does neither.
    fn text_for(&self, action: &Action) -> Result<String, FetchError> {
        let Some(text) = action.text() else { return Ok(String::new()) };
        text.for_row(self.row).map_err(|reason| permanent_error(Cause::Body, reason))
    }

    /// Makes one try at the part of an action that the script does. It returns a `Readiness` of `scripts/controls.js`.
    async fn prepare(&self, action: &Action, text: &str) -> Result<Value, FetchError> {
        match action {
            Action::Fill { css, .. } => {
                let readiness = self.script.call("focusField", &[json!(css), json!(text)]).await?;
                if readiness["problem"].is_null() {
                    self.network.traffic().begin_typing();
                }
                Ok(readiness)
            }
            Action::Choose { css, .. } => self.script.call("chooseOption", &[json!(css), json!(text)]).await,
            Action::Click(css) => self.script.call("pointToClick", &[json!(css)]).await,
            Action::ScrollTo(css) => self.script.call("scrollToElement", &[json!(css)]).await,
            Action::ScrollToBottom => self.script.call("scrollOnce", &[]).await,
            Action::WaitFor(css) => {
                let is_there = self.script.call("has", &[json!(css)]).await? == true;
                Ok(if is_there { Value::Null } else { json!({ "problem": "nothing matches" }) })
            }
            Action::Press(_) | Action::Wait(_) => Ok(Value::Null),
        }
    }

    /// Waits for any navigation to end, and then for the page to load and its network to be quiet. A page that is never
    /// quiet gets only a share of the time that is left, so that the later steps have theirs.
    async fn wait_for_reaction(&self, steps_left: usize) -> Result<(), FetchError> {
        let quiet_period = self.spec.quiet_period.max(MIN_QUIET_PERIOD);
        let start = Instant::now();
        let share = self.deadline.saturating_duration_since(start).div_f64(steps_left as f64 + 2.0);
        let end = start + share.min(NETWORK_IDLE_TIMEOUT + quiet_period);
        self.network.traffic().last_activity = start;

        loop {
            let has_loaded = self.script.call("hasLoaded", &[]).await? == true;
            let is_done = {
                let mut traffic = self.network.traffic();
                traffic.check_navigation()?;
                let is_quiet = has_loaded && traffic.is_idle_for(quiet_period);
                let is_out_of_time = Instant::now() >= end && !traffic.is_navigating();
                is_quiet || is_out_of_time || traffic.redirect.is_some()
            };
            if is_done {
                return Ok(());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}
