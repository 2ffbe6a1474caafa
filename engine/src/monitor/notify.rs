//! Notifies webhooks of what finished runs have found.
//!
//! Each item is delivered at least once. Every message has an idempotency key, by which a receiver can detect a repeat.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bincode::{Decode, Encode};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use scrape_core::config::{Config, Notify, NotifyTopic, Service};
use scrape_core::policy::domain::host_of;
use scrape_core::response::status_line;
use scrape_core::text::hex;
use sha2::{Digest, Sha256};
use tokio::runtime::Handle;

use super::message::{Item, Message};
use super::{Event, RunAnalysis, events};
use crate::net::fetch::HttpFetcher;
use crate::store::{OutputCheckpoint, Run, Runs, Store};

const ITEMS_PER_MESSAGE: usize = 500;
/// A checkpoint lists at most this many of a run's items. Any others are sent again after a crash or a reopening.
const MAX_REMEMBERED_ITEMS: usize = 20_000;
/// The crawl's `max_retries` applies to webhooks too, but is raised to at least this.
const MIN_RETRIES: u32 = 5;
const MAX_RETRIES: u32 = 20;
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);
/// How much of the hash of a webhook's URL goes into the name of its checkpoint.
const URL_HASH_BYTES: usize = 12;
const IDEMPOTENCY_KEY_BYTES: usize = 16;

/// What has been sent to a webhook about one run, so that a run that is reopened sends only what is new.
///
/// It is the state in the webhook's checkpoint, so the order of its fields is fixed.
#[derive(Encode, Decode)]
struct SentState {
    run: u32,
    /// Whether every item of the run has been sent.
    is_complete: bool,
    /// The digests of the items that have been sent.
    digests: BTreeSet<u64>,
    /// The pages that have been reported as down.
    down_urls: BTreeSet<String>,
}

impl SentState {
    fn new(run: u32) -> Self {
        Self { run, is_complete: false, digests: BTreeSet::new(), down_urls: BTreeSet::new() }
    }

    fn is_full(&self) -> bool {
        self.digests.len() >= MAX_REMEMBERED_ITEMS
    }

    fn remember(&mut self, item: &Item) {
        if self.is_full() {
            return;
        }
        self.digests.insert(item.digest());
        if let Some(url) = item.down_url() {
            self.down_urls.insert(url.to_owned());
        }
    }
}

/// The outcome of one request to a webhook.
enum Attempt {
    Delivered,
    /// The webhook refused the message, and would do so again.
    Rejected {
        reason: String,
    },
    /// The request failed in a way that may pass. `retry_after` is the delay that the server asked for.
    Transient {
        reason: String,
        retry_after: Option<Duration>,
    },
}

/// Sends a crawl's notifications. Its methods block.
pub struct Notifier<'a, S> {
    /// The crawl's config.
    pub config: &'a Config,
    /// The store that holds the runs and the webhooks' checkpoints.
    pub store: &'a S,
    /// The client that makes the requests.
    pub fetcher: &'a HttpFetcher,
    /// The runtime on which the requests and the store's calls run.
    pub runtime: &'a Handle,
}

impl<S: Store> Notifier<'_, S> {
    /// Notifies a webhook of `latest`, and before that of any kept run that it has missed.
    ///
    /// `notify` must be a reference into the config's own list of notifications.
    pub fn catch_up(&self, notify: &Notify, latest: &Run) -> Result<()> {
        let checkpoint_name = self.checkpoint_name(notify);
        let mut state = self.load_state(&checkpoint_name)?.unwrap_or_else(|| SentState::new(latest.number));
        let runs = self.store.runs();
        let due_runs = state.run.min(latest.number)..=latest.number;

        for number in runs.numbers()? {
            if !due_runs.contains(&number) {
                continue;
            }
            // Replays and first runs send nothing.
            let Some(run) = runs.run(number)? else { continue };
            if run.is_replay {
                continue;
            }
            let Some(analysis) = RunAnalysis::load(&*runs, number)? else { continue };
            if analysis.baseline.is_none() {
                continue;
            }

            if number != state.run {
                state = SentState::new(number);
            }
            // An earlier run that was sent in full is not sent again, even if the config now asks for more.
            if number == latest.number || !state.is_complete {
                self.send_run(notify, &checkpoint_name, &run, &analysis, &mut state).with_context(|| {
                    format!("the webhook at {} has not been notified of run {number}", host_of(&notify.webhook))
                })?;
            }
        }
        self.save_state(&checkpoint_name, &state)
    }

    /// Returns the name of a webhook's checkpoint. The URL is a secret, so only its hash is used. Several `[[notify]]`
    /// tables may share a URL, so the name also counts the earlier tables that have it.
    fn checkpoint_name(&self, notify: &Notify) -> String {
        let earlier_tables = self.config.notifications.iter().take_while(|other| !std::ptr::eq(*other, notify));
        let occurrence = earlier_tables.filter(|other| other.webhook == notify.webhook).count();
        let url_hash = Sha256::digest(notify.webhook.as_str());
        format!("webhook {} {occurrence}", hex(&url_hash[..URL_HASH_BYTES]))
    }

    /// Returns `None` if there is no checkpoint, or if it cannot be decoded.
    fn load_state(&self, checkpoint_name: &str) -> Result<Option<SentState>> {
        let checkpoint = self.runtime.block_on(self.store.output_checkpoint(checkpoint_name))?;
        let Some(checkpoint) = checkpoint else { return Ok(None) };
        match bincode::decode_from_slice(&checkpoint.state, bincode::config::standard()) {
            Ok((state, _)) => Ok(Some(state)),
            Err(_) => Ok(None),
        }
    }

    fn save_state(&self, checkpoint_name: &str, state: &SentState) -> Result<()> {
        let encoded = bincode::encode_to_vec(state, bincode::config::standard())?;
        let checkpoint = OutputCheckpoint { run: state.run, cursor: None, state: encoded };
        self.runtime.block_on(self.store.save_output_checkpoint(checkpoint_name, &checkpoint))
    }

    /// Sends the items of one run that have not been sent yet, and saves the state after each message.
    fn send_run(
        &self,
        notify: &Notify,
        checkpoint_name: &str,
        run: &Run,
        analysis: &RunAnalysis,
        state: &mut SentState,
    ) -> Result<()> {
        state.is_complete = false;
        self.save_state(checkpoint_name, state)?;

        let runs = self.store.runs();
        let already_sent = state.digests.clone();
        let recovered = recovered_pages(&*runs, run.number, &state.down_urls)?;
        let recoveries = recovered.into_iter().map(|url| Ok(Event::Up { url }));
        let all_events = recoveries.chain(events(&*runs, run.number)?);
        let mut unsent = self.wanted_items(notify, analysis, all_events).filter(|item| match item {
            Ok(item) => !already_sent.contains(&item.digest()),
            Err(_) => true,
        });

        loop {
            let batch: Vec<Item> = unsent.by_ref().take(ITEMS_PER_MESSAGE).collect::<Result<_>>()?;
            if batch.is_empty() {
                break;
            }

            let was_full = state.is_full();
            for item in &batch {
                state.remember(item);
            }

            // A program gets every item, in as many messages as that takes. A chat gets one, which counts the others.
            let mut total = batch.len();
            if notify.format != Service::Json {
                for item in unsent.by_ref() {
                    state.remember(&item?);
                    total += 1;
                }
            }

            let message = Message::new(notify.format, &self.config.name, run.number, &batch, total);
            let key = idempotency_key(run, checkpoint_name, &message);
            self.runtime.block_on(self.send(notify, &message, &key))?;
            // A state that was already full has not changed.
            if !was_full {
                self.save_state(checkpoint_name, state)?;
            }
        }

        state.is_complete = true;
        Ok(())
    }

    /// Returns the items that a webhook subscribes to: first the new check failures, and then the events.
    fn wanted_items(
        &self,
        notify: &Notify,
        analysis: &RunAnalysis,
        events: impl Iterator<Item = Result<Event>>,
    ) -> impl Iterator<Item = Result<Item>> {
        let wants_checks = notify.on.contains(&NotifyTopic::Checks);
        let failures = if wants_checks { analysis.new_failed_checks.as_slice() } else { &[] };
        let failure_items = failures.iter().map(|failure| Ok(Item::from_check_failure(failure)));

        let event_items = events.filter_map(move |event| match event {
            Ok(event) if self.wants(notify, &event) => Some(Ok(Item::from_event(&event, &self.config.change_fields))),
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        });
        failure_items.chain(event_items)
    }

    /// Returns whether an event passes a webhook's `on`, `kind` and `when` settings.
    fn wants(&self, notify: &Notify, event: &Event) -> bool {
        let Event::Record(change) = event else { return notify.on.contains(&NotifyTopic::Pages) };

        let is_wanted_kind = notify.kind.as_ref().is_none_or(|kind| *kind == change.kind);
        if !notify.on.contains(&NotifyTopic::Changes) || !is_wanted_kind {
            return false;
        }
        if notify.when.is_empty() {
            return change.is_significant(&self.config.change_fields);
        }
        notify.when.iter().any(|condition| change.meets(condition))
    }

    /// Posts a message, and retries after transient failures.
    async fn send(&self, notify: &Notify, message: &Message, idempotency_key: &str) -> Result<()> {
        let mut headers = notify.headers.clone();
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(message.media_type));
        headers.insert("idempotency-key", idempotency_key.parse()?);

        let policy = &self.config.retry;
        let max_retries = policy.max_retries.clamp(MIN_RETRIES, MAX_RETRIES);
        let mut rng = fastrand::Rng::new();
        let mut retries = 0;
        loop {
            match self.post(notify, headers.clone(), &message.body).await {
                Attempt::Delivered => return Ok(()),
                Attempt::Rejected { reason } => bail!(reason),
                Attempt::Transient { reason, .. } if retries >= max_retries => bail!(reason),
                Attempt::Transient { retry_after, .. } => {
                    let delay = retry_after.unwrap_or_else(|| policy.backoff(retries, &mut rng));
                    tokio::time::sleep(delay.min(MAX_RETRY_DELAY)).await;
                    retries += 1;
                }
            }
        }
    }

    /// Makes one request to a webhook.
    async fn post(&self, notify: &Notify, headers: HeaderMap, body: &str) -> Attempt {
        let timeout = self.config.sites.default().timeout;
        let request = self.fetcher.send(&notify.webhook, headers, Some(body.into()));
        let response = match tokio::time::timeout(timeout, request).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => return Attempt::Transient { reason: error.failure.detail, retry_after: None },
            Err(_elapsed) => return Attempt::Transient { reason: "it does not answer".to_owned(), retry_after: None },
        };
        if (200..300).contains(&response.status) {
            return Attempt::Delivered;
        }

        let reason = format!("it answered {}", status_line(response.status));
        match response.status {
            408 | 429 | 500.. => Attempt::Transient { reason, retry_after: response.retry_after() },
            _ => Attempt::Rejected { reason },
        }
    }
}

/// Returns the pages that were reported as down, but that the run no longer lists as down because a retry fetched them.
fn recovered_pages(runs: &dyn Runs, run: u32, reported_down: &BTreeSet<String>) -> Result<BTreeSet<String>> {
    let mut recovered = reported_down.clone();
    if recovered.is_empty() {
        return Ok(recovered);
    }
    for event in events(runs, run)? {
        if let Event::Down { url, .. } = event? {
            recovered.remove(&url);
        }
    }
    Ok(recovered)
}

/// Returns a key that is the same whenever the same message about the same run is sent to the same webhook.
fn idempotency_key(run: &Run, checkpoint_name: &str, message: &Message) -> String {
    let mut hasher = Sha256::new();
    hasher.update(run.id());
    hasher.update(checkpoint_name);
    hasher.update(&message.body);
    hex(&hasher.finalize()[..IDEMPOTENCY_KEY_BYTES])
}
