//! What one destination has been sent, and the checkpoint that stores it.
//!
//! The checkpoint starts with the state of the oldest run that may still have something to send. Every earlier run is
//! done. The states of later runs follow, and a run that has none has been sent nothing.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use bincode::config::standard;
use bincode::{Decode, Encode};
use scrape_core::config::{Destination, Notify};
use scrape_core::text::hex;
use sha2::{Digest, Sha256};

use super::item::ItemId;
use crate::store::OutputCheckpoint;

/// A checkpoint lists at most this many of a run's items. Any others are sent again after a crash or a reopening.
pub const MAX_REMEMBERED_ITEMS: usize = 20_000;
/// How much of the hash of a destination goes into the name of its checkpoint.
const NAME_HASH_BYTES: usize = 12;

/// Stores a destination's checkpoint.
pub type SaveCheckpoint<'a> = &'a dyn Fn(&OutputCheckpoint) -> Result<()>;

/// What has been sent or skipped of one run, so that a run that is reopened sends only what is new.
///
/// It is stored in checkpoints, so the order of its fields is fixed.
#[derive(Encode, Decode)]
pub struct SentState {
    run: u32,
    /// Whether no item of the run is left to send.
    is_complete: bool,
    /// The digests of the items that have been sent or skipped.
    pub digests: BTreeSet<u64>,
    /// The pages that have been reported as down.
    pub down_urls: BTreeSet<String>,
}

impl SentState {
    fn new(run: u32) -> Self {
        Self { run, is_complete: false, digests: BTreeSet::new(), down_urls: BTreeSet::new() }
    }
}

/// The states of the runs from the oldest that is not done up to the latest.
pub struct Progress<'a> {
    states: BTreeMap<u32, SentState>,
    latest: u32,
    save: SaveCheckpoint<'a>,
}

impl<'a> Progress<'a> {
    /// Adds the runs since `checkpoint` to it, and saves it. A destination that has none starts at the latest run.
    pub fn resume(
        checkpoint: Option<OutputCheckpoint>,
        kept_runs: &[u32],
        latest: u32,
        save: SaveCheckpoint<'a>,
    ) -> Result<Self> {
        let mut stored_states = decode(&checkpoint.unwrap_or_default().state);
        let oldest = stored_states.keys().next().copied().unwrap_or(latest);

        let mut states = BTreeMap::new();
        for &run in kept_runs {
            if (oldest..latest).contains(&run) {
                states.insert(run, stored_states.remove(&run).unwrap_or_else(|| SentState::new(run)));
            }
        }
        // The latest run may have been reopened. An earlier one is not sent again, even if the config asks for more.
        let latest_state = stored_states.remove(&latest).unwrap_or_else(|| SentState::new(latest));
        states.insert(latest, SentState { is_complete: false, ..latest_state });

        let progress = Self { states, latest, save };
        progress.save()?;
        Ok(progress)
    }

    /// Returns the numbers of the runs that may have something to send, oldest first.
    pub fn due_runs(&self) -> Vec<u32> {
        self.states.values().filter(|state| !state.is_complete).map(|state| state.run).collect()
    }

    /// Returns the state of a run.
    pub fn state(&mut self, run: u32) -> &mut SentState {
        self.states.entry(run).or_insert_with(|| SentState::new(run))
    }

    /// Notes that items have been sent or skipped, and saves that.
    pub fn remember<'b>(&mut self, run: u32, ids: impl Iterator<Item = &'b ItemId>) -> Result<()> {
        let state = self.state(run);
        let room = MAX_REMEMBERED_ITEMS.saturating_sub(state.digests.len());
        if room == 0 {
            return Ok(());
        }
        for id in ids.take(room) {
            state.digests.insert(id.digest);
            state.down_urls.extend(id.down_url.clone());
        }
        self.save()
    }

    /// Notes that a run has nothing left to send. This is saved with the next change.
    pub fn complete(&mut self, run: u32) {
        let can_be_reopened = run == self.latest;
        let state = self.state(run);
        state.is_complete = true;
        if !can_be_reopened {
            state.digests.clear();
            state.down_urls.clear();
        }
    }

    /// Stores the checkpoint.
    pub fn save(&self) -> Result<()> {
        let mut state_bytes = Vec::new();
        let mut oldest = self.latest;
        for state in self.states.values().skip_while(|state| state.is_complete && state.run != self.latest) {
            bincode::encode_into_std_write(state, &mut state_bytes, standard())?;
            oldest = oldest.min(state.run);
        }
        (self.save)(&OutputCheckpoint { run: oldest, cursor: None, state: state_bytes })
    }
}

/// Reads states up to the end of the bytes, or up to the first that cannot be decoded.
fn decode(mut bytes: &[u8]) -> BTreeMap<u32, SentState> {
    let mut states = BTreeMap::new();
    while let Ok((state, length)) = bincode::decode_from_slice::<SentState, _>(bytes, standard()) {
        states.insert(state.run, state);
        bytes = &bytes[length..];
    }
    states
}

/// Returns the name of the checkpoint of `notify`, which must be a reference into `tables`.
///
/// Several tables may share a destination, so the name also counts the earlier tables that have it.
pub fn checkpoint_name(tables: &[Notify], notify: &Notify) -> String {
    let name = destination_name(&notify.destination);
    let earlier_tables = tables.iter().take_while(|other| !std::ptr::eq(*other, notify));
    let occurrence = earlier_tables.filter(|other| destination_name(&other.destination) == name).count();
    format!("{name} {occurrence}")
}

/// A webhook's URL is a secret, so only its hash is used. Email goes by its recipients, so that the alerts that wait
/// are delivered once a wrong server or password has been corrected.
fn destination_name(destination: &Destination) -> String {
    let (kind, hash) = match destination {
        Destination::Webhook(webhook) => ("webhook", Sha256::digest(webhook.endpoint.url.as_str())),
        Destination::Email(email) => {
            let mut addresses: Vec<&str> = email.to.iter().map(|mailbox| mailbox.address.as_str()).collect();
            addresses.sort_unstable();
            ("email", Sha256::digest(addresses.join(" ")))
        }
    };
    format!("{kind} {}", hex(&hash[..NAME_HASH_BYTES]))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::path::Path;

    use scrape_core::config::{RawConfig, ResolveOptions};
    use serde_json::json;

    use super::*;

    /// What the first release stores when it has sent part of run 2: the digest 7, and that the page `u` is down.
    const PART_OF_RUN_2: [u8; 7] = [2, 0, 1, 7, 1, 1, b'u'];

    #[test]
    fn a_checkpoint_of_the_first_release_keeps_its_meaning_and_its_encoding() {
        let saved = RefCell::new(OutputCheckpoint::default());
        let save = |checkpoint: &OutputCheckpoint| {
            saved.replace(checkpoint.clone());
            Ok(())
        };
        let released = OutputCheckpoint { run: 2, cursor: None, state: PART_OF_RUN_2.into() };

        Progress::resume(Some(released.clone()), &[1, 2], 2, &save).unwrap();
        assert_eq!(*saved.borrow(), released);

        let mut progress = Progress::resume(Some(released), &[1, 2, 3, 4], 4, &save).unwrap();
        assert_eq!(progress.due_runs(), [2, 3, 4]);
        assert_eq!(progress.state(2).digests, BTreeSet::from([7]));

        // A later run can be done while an earlier one waits.
        progress.complete(3);
        progress.save().unwrap();
        assert!(saved.borrow().state.starts_with(&PART_OF_RUN_2));
        let progress = Progress::resume(Some(saved.take()), &[1, 2, 3, 4, 5], 5, &save).unwrap();
        assert_eq!(progress.due_runs(), [2, 4, 5]);
    }

    #[test]
    fn a_webhooks_checkpoint_has_the_name_that_the_first_release_gave_it() {
        let table = json!({ "webhook": "https://alerts.example/hook" });
        let raw = RawConfig::from_json(Path::new("job.toml"), &json!({ "notify": [table, table] }), &[]).unwrap();
        let (config, _) = raw.resolve(ResolveOptions::new(|_, _| Ok(String::new())));

        let name = checkpoint_name(&config.notifications, &config.notifications[1]);
        assert_eq!(name, "webhook 0bc3ad12186bb4db4682db96 1");
    }
}
