//! Telling webhooks what finished runs have found: at least once, and with a key by which a repeat can be known.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bincode::{Decode, Encode};
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use sha2::{Digest, Sha256};
use tokio::runtime::Handle;

use super::message::{Item, compose};
use super::{Event, RunAnalysis, events};
use crate::net::fetch::HttpFetcher;
use crate::store::{OutputCheckpoint, Run, Store};
use scrape_core::config::{Config, Notify, NotifyTopic, Service};
use scrape_core::policy::domain::host_of;
use scrape_core::response::status_line;
use scrape_core::text::hex;

const ITEMS_A_MESSAGE: usize = 500;
/// Past this many in one run, a crash or a reopening repeats the rest.
const ITEMS_REMEMBERED: usize = 20_000;
const LEAST_RETRIES: u32 = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// What a webhook has heard of the run that it is in. A run that is reopened is told only what is new.
#[derive(Default, Encode, Decode)]
struct Told {
    run: u32,
    is_whole: bool,
    items: BTreeSet<u64>,
    /// The pages that it has been told are down.
    down: BTreeSet<String>,
}

impl Told {
    fn note(&mut self, item: &Item) {
        if self.items.len() < ITEMS_REMEMBERED {
            self.items.insert(item.digest());
            self.down.extend(item.page_that_is_down().map(str::to_owned));
        }
    }
}

pub struct Notifier<'a, S> {
    pub config: &'a Config,
    pub store: &'a S,
    pub fetcher: &'a HttpFetcher,
    pub runtime: &'a Handle,
}

impl<S: Store> Notifier<'_, S> {
    /// Tells of `latest`, and first of any kept run that this webhook has missed.
    pub fn catch_up(&self, notify: &Notify, latest: &Run) -> Result<()> {
        // Two tables may share a webhook, and its URL must not be stored.
        let twins = self.config.notifications.iter().take_while(|other| !std::ptr::eq(*other, notify));
        let twins = twins.filter(|other| other.webhook == notify.webhook).count();
        let name = format!("webhook {} {twins}", hex(&Sha256::digest(notify.webhook.as_str())[..12]));

        let saved = self.runtime.block_on(self.store.output_checkpoint(&name))?;
        let told = saved.and_then(|saved| bincode::decode_from_slice(&saved.state, bincode::config::standard()).ok());
        let mut told = told.map_or(Told { run: latest.number, ..Told::default() }, |(told, _)| told);
        let (runs, first) = (self.store.runs(), told.run.min(latest.number));
        for number in runs.numbers()?.into_iter().filter(|number| (first..=latest.number).contains(number)) {
            let Some(run) = runs.run(number)?.filter(|run| !run.is_replay) else { continue };
            let Some(analysis) = RunAnalysis::stored(&*runs, number)?.filter(|analysis| analysis.baseline.is_some())
            else {
                continue;
            };
            if number != told.run {
                told = Told { run: number, ..Told::default() };
            }
            // What an earlier run was told by an earlier config is not told again.
            if number == latest.number || !told.is_whole {
                let unheard =
                    || format!("the webhook at {} has not been told of run {number}", host_of(&notify.webhook));
                self.tell(notify, &name, (&run, &analysis), &mut told).with_context(unheard)?;
            }
        }
        self.save(&name, &told)
    }

    fn save(&self, name: &str, told: &Told) -> Result<()> {
        let mark = bincode::encode_to_vec(told, bincode::config::standard())?;
        self.runtime.block_on(
            self.store.save_output_checkpoint(name, &OutputCheckpoint { run: told.run, cursor: None, state: mark }),
        )
    }

    fn tell(&self, notify: &Notify, name: &str, (run, analysis): (&Run, &RunAnalysis), told: &mut Told) -> Result<()> {
        told.is_whole = false;
        self.save(name, told)?;
        let (runs, heard, mut recovered) = (self.store.runs(), told.items.clone(), told.down.clone());
        for event in events(&*runs, run.number)?.take_while(|_| !told.down.is_empty()) {
            if let Event::Down { url, .. } = event? {
                recovered.remove(&url);
            }
        }
        let events = recovered.into_iter().map(|url| Ok(Event::Up { url })).chain(events(&*runs, run.number)?);
        let events = events.filter(|event| event.as_ref().map_or(true, |event| self.wants(notify, event)));
        let failed_checks = analysis
            .new_failed_checks
            .iter()
            .filter(|_| notify.on.contains(&NotifyTopic::Checks))
            .map(|breach| Ok(Item::of_breach(breach)));
        let items = failed_checks
            .chain(events.map(|event| event.map(|event| Item::of_event(&event, &self.config.change_fields))));
        let mut items = items.filter(|item| !item.as_ref().is_ok_and(|item| heard.contains(&item.digest())));
        while let some @ [_, ..] = &items.by_ref().take(ITEMS_A_MESSAGE).collect::<Result<Vec<_>>>()?[..] {
            // A chat gets one message, and a program gets everything.
            let (mut total, was_full) = (some.len(), told.items.len() >= ITEMS_REMEMBERED);
            some.iter().for_each(|item| told.note(item));
            for item in items.by_ref().take(if notify.format == Service::Json { 0 } else { usize::MAX }) {
                told.note(&item?);
                total += 1;
            }
            let (media_type, body) = compose(notify.format, &self.config.name, run.number, some, total);
            let key = Sha256::new().chain_update(run.id()).chain_update(name).chain_update(&body).finalize();
            self.runtime.block_on(self.send(notify, media_type, &body, &hex(&key[..16])))?;
            if !was_full {
                self.save(name, told)?;
            }
        }
        told.is_whole = true;
        Ok(())
    }

    fn wants(&self, notify: &Notify, event: &Event) -> bool {
        let Event::Record(change) = event else { return notify.on.contains(&NotifyTopic::Pages) };
        let is_met = match &notify.when[..] {
            [] => change.counts(&self.config.change_fields),
            when => when.iter().any(|condition| condition.holds(change.before.as_ref(), change.after.as_ref())),
        };
        is_met
            && notify.on.contains(&NotifyTopic::Changes)
            && notify.kind.as_ref().is_none_or(|kind| *kind == change.kind)
    }

    async fn send(&self, notify: &Notify, media_type: &'static str, body: &str, key: &str) -> Result<()> {
        let (mut headers, retry) = (notify.headers.clone(), &self.config.retry);
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(media_type));
        headers.insert("idempotency-key", key.parse()?);
        let (timeout, mut rng) = (self.config.sites.default().timeout, fastrand::Rng::new());
        for retries in 0.. {
            let sent =
                tokio::time::timeout(timeout, self.fetcher.send(&notify.webhook, headers.clone(), Some(body.into())))
                    .await;
            let (reason, asked_wait) = match sent {
                Ok(Ok(response)) if (200..300).contains(&response.status) => break,
                Ok(Ok(response)) if !matches!(response.status, 408 | 429 | 500..) => {
                    bail!("it answered {}", status_line(response.status))
                }
                Ok(Ok(response)) => (format!("it answered {}", status_line(response.status)), response.retry_after()),
                Ok(Err(fault)) => (fault.failure.detail, None),
                Err(_) => ("it does not answer".to_owned(), None),
            };
            if retries >= retry.max_retries.clamp(LEAST_RETRIES, 20) {
                bail!(reason);
            }
            tokio::time::sleep(asked_wait.unwrap_or_else(|| retry.backoff(retries, &mut rng)).min(LONGEST_WAIT)).await;
        }
        Ok(())
    }
}
