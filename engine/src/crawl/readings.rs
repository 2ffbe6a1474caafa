//! What all the plugins make of one page, in the form that the store takes.

use std::sync::{Arc, Once};
use std::time::Instant;

use crate::console;
use crate::model::{Cause, Failure, Fingerprint};
use crate::page::Page;
use crate::plugin::{FollowUp, Occasion, Plugins};
use crate::policy::identity::Identity;
use crate::store::Reading;

#[derive(Default)]
pub struct Readings {
    pub readings: Vec<Reading>,
    pub follow_ups: Vec<FollowUp>,
    /// The first failure.
    pub failure: Option<Failure>,
    /// The plugins that gave a record or a request.
    pub fruitful: Vec<String>,
}

impl Readings {
    /// `fingerprint` is that of the page's request.
    pub fn of(
        page: &Arc<Page>,
        fingerprint: Fingerprint,
        plugins: &Plugins,
        identity: &Identity,
        occasion: Occasion,
    ) -> Self {
        let mut all = Self::default();
        for slot in plugins.slots().iter() {
            let start = Instant::now();
            let Some((plugin, result)) = slot.read(page, occasion) else { continue };
            let fingerprint = identity.of_reading(fingerprint, page.status, plugin.name());
            let mut reading = Reading {
                plugin: plugin.name().to_owned(),
                version: plugin.hash().to_owned(),
                time: start.elapsed(),
                fingerprint,
                records: Vec::new(),
                failure: None,
            };
            match result {
                Ok(extraction) => {
                    all.fruitful.extend((!extraction.is_empty()).then(|| reading.plugin.clone()));
                    reading.records = extraction.records;
                    all.follow_ups.extend(extraction.follow_ups);
                }
                Err(failure) => {
                    reading.failure =
                        (failure.cause == Cause::Plugin).then(|| format!("{}: {}", page.url, failure.detail));
                    all.failure.get_or_insert(failure);
                }
            }
            all.readings.push(reading);
        }
        let is_unread = |asked: &&FollowUp| asked.custom.context.is_some() && !plugins.want(&asked.url, 200, None);
        if let Some(FollowUp { url, .. }) = all.follow_ups.iter().find(is_unread) {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                console::warn(format_args!("a plugin has asked for {url} with a context, but no plugin's `match` is found in that URL, so its answer is not read"))
            });
        }
        all
    }
}
