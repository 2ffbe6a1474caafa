//! Telling webhooks what finished runs have found: at least once, and with a key by which a repeat can be known.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use sha2::{Digest, Sha256};
use tokio::runtime::Runtime;

use super::message::{Item, compose};
use super::{Event, Review, events};
use crate::config::{Config, Notify, Service, Topic};
use crate::console::hex;
use crate::fetch::{HttpFetcher, status_line};
use crate::policy::domain::host_of;
use crate::store::{Delivery, Run, Store};

const ITEMS_A_MESSAGE: usize = 500;
const LEAST_RETRIES: u32 = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub struct Notifier<'a, S> {
    pub config: &'a Config,
    pub store: &'a S,
    pub fetcher: &'a HttpFetcher,
    pub runtime: &'a Runtime,
}

impl<S: Store> Notifier<'_, S> {
    /// Tells of `latest`, and first of any kept run that this webhook has missed.
    pub fn catch_up(&self, notify: &Notify, latest: &Run) -> Result<()> {
        // Two tables may share a webhook, and its URL must not be stored.
        let twins = self.config.notifications.iter().take_while(|other| !std::ptr::eq(*other, notify));
        let twins = twins.filter(|other| other.webhook == notify.webhook).count();
        let name = format!("webhook {} {twins}", hex(&Sha256::digest(notify.webhook.as_str())[..12]));
        let save = |delivery: &Delivery| self.runtime.block_on(self.store.save_delivery(&name, delivery));
        // The run that it is in, and the keys of the messages about that run which it has had.
        let mut told = self
            .runtime
            .block_on(self.store.delivery(&name))?
            .unwrap_or(Delivery { run: latest.number, ..Delivery::default() });
        let runs = self.store.runs();
        for number in runs
            .numbers()?
            .into_iter()
            .filter(|number| (told.run.min(latest.number)..=latest.number).contains(number))
            .collect::<Vec<_>>()
        {
            let Some(run) = runs.run(number)?.filter(|run| !run.is_replay) else { continue };
            let Some(review) = Review::stored(&*runs, number)?.filter(|review| review.baseline.is_some()) else {
                continue;
            };
            // What an earlier run was told by an earlier config is not told again.
            if number == told.run && number < latest.number && told.cursor.is_some() {
                continue;
            }
            if number != told.run {
                told = Delivery { run: number, ..Delivery::default() };
            }
            told.cursor = None;
            save(&told)?;
            let breaches = review
                .new_breaches
                .iter()
                .filter(|_| notify.on.contains(&Topic::Checks))
                .map(|breach| Ok(Item::of_breach(breach)));
            let events =
                events(&*runs, number)?.filter(|event| event.as_ref().map_or(true, |event| self.wants(notify, event)));
            let mut items =
                breaches.chain(events.map(|event| event.map(|event| Item::of_event(&event, &self.config.watched))));
            while let some @ [_, ..] = &items.by_ref().take(ITEMS_A_MESSAGE).collect::<Result<Vec<_>>>()?[..] {
                // A chat gets one message, and a program gets everything.
                let total = some.len() + if notify.format == Service::Json { 0 } else { items.by_ref().count() };
                let (media_type, body) = compose(notify.format, &self.config.name, number, some, total);
                let key =
                    &Sha256::new().chain_update(run.id()).chain_update(&name).chain_update(&body).finalize()[..16];
                if !told.mark.chunks(key.len()).any(|sent| sent == key) {
                    let sent = self.runtime.block_on(self.send(notify, media_type, &body, &hex(key)));
                    sent.with_context(|| {
                        format!("the webhook at {} has not been told of run {number}", host_of(&notify.webhook))
                    })?;
                    told.mark.extend(key);
                    save(&told)?;
                }
            }
            told.cursor = Some(Default::default());
        }
        save(&told)
    }

    fn wants(&self, notify: &Notify, event: &Event) -> bool {
        let Event::Record(change) = event else { return notify.on.contains(&Topic::Pages) };
        let is_met = match &notify.when[..] {
            [] => change.counts(&self.config.watched),
            when => when.iter().any(|condition| condition.holds(change.before.as_ref(), change.after.as_ref())),
        };
        is_met && notify.on.contains(&Topic::Changes) && notify.kind.as_ref().is_none_or(|kind| *kind == change.kind)
    }

    async fn send(&self, notify: &Notify, media_type: &'static str, body: &str, key: &str) -> Result<()> {
        let (mut headers, retry) = (notify.headers.clone(), &self.config.retry);
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(media_type));
        headers.insert("idempotency-key", key.parse()?);
        let (timeout, mut rng) = (self.config.sites.default().timeout, fastrand::Rng::new());
        for retries in 0.. {
            let sent =
                tokio::time::timeout(timeout, self.fetcher.post(&notify.webhook, headers.clone(), body.into())).await;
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
