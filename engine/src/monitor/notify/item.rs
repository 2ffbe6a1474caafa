//! One thing that an alert tells of, in a form for people and a form for programs.

use scrape_core::config::ChangeFields;
use scrape_core::text::{clip, printable};
use serde_json::{Value, json};
use siphasher::sip::SipHasher13;

use crate::monitor::health::{HealthAlert, HealthEvent};
use crate::monitor::repair_notes::{RepairNote, RepairTopic};
use crate::monitor::{Change, CheckFailure, Event};

const LINE_WIDTH: usize = 400;
/// The fields that identify an item. Digests are stored in checkpoints, so this list and its order are fixed.
const ID_FIELDS: [&str; 7] = ["event", "site", "kind", "check", "url", "change", "key"];
/// The fields of a change that hold whole records.
const RECORD_FIELDS: [&str; 2] = ["before", "after"];
/// A shortened item has no value that is longer than this.
const MAX_SHORT_VALUE_BYTES: usize = 500;

/// One event or failed check.
#[derive(Clone)]
pub struct Item {
    /// What is remembered of the item once it has been sent.
    pub id: ItemId,
    /// The item as a person reads it. It is one short line, which is not yet escaped.
    pub line: String,
    /// The item as a program reads it. It is an object with an `event` field.
    pub data: Value,
}

/// What identifies an item within its run.
#[derive(Clone)]
pub struct ItemId {
    /// A hash of the item that ignores a check's figures and a failure's detail.
    pub digest: u64,
    /// The URL of the page, if the item says that a page is down.
    pub down_url: Option<String>,
}

impl Item {
    /// Makes an item. Two items of a run count as the same if their `data` agree in the [`ID_FIELDS`].
    pub fn new(line: &str, data: Value) -> Self {
        let id_values: Vec<&Value> = ID_FIELDS.iter().map(|name| &data[name]).collect();
        let digest = SipHasher13::new().hash(json!(id_values).to_string().as_bytes());
        let down_url = if data["event"] == "down" { data["url"].as_str().map(str::to_owned) } else { None };
        Self { id: ItemId { digest, down_url }, line: printable(&clip(line, LINE_WIDTH)), data }
    }

    /// Describes a failed check. If one of the notes offers a repair for its site, so does the item.
    pub fn from_check_failure(failure: &CheckFailure, notes: &[RepairNote]) -> Self {
        let CheckFailure { site, kind, check, detail } = failure;
        let mut line = format!("Check failed on {failure}");
        let mut data = json!({ "event": "check", "site": site, "kind": kind, "check": check, "detail": detail });
        let is_about_site = |note: &&RepairNote| match &note.topic {
            RepairTopic::Offer(offered) => offered == site || offered.ends_with(&format!(".{site}")),
            _ => false,
        };
        if let Some(offer) = notes.iter().find(is_about_site) {
            line = format!("{line}. {}", offer.message);
            data["repair"] = offer.message.clone().into();
        }
        Self::new(&line, data)
    }

    /// Describes a repair that the engine has applied, if the note is about a new one.
    pub fn from_new_repair(note: &RepairNote) -> Option<Self> {
        let mut item =
            Self::new(&format!("The {}", note.message), json!({ "event": "repaired", "detail": note.message }));
        // Nothing else tells two repairs of one run apart.
        item.id.digest = SipHasher13::new().hash(note.message.as_bytes());
        (note.topic == RepairTopic::NewRepair).then_some(item)
    }

    /// Describes a change of health.
    pub fn from_health_alert(alert: &HealthAlert) -> Self {
        let line = match &alert.event {
            HealthEvent::Failed(problem) => format!("The crawl could not work: {}", problem.message()),
            HealthEvent::Recovered => "The crawl has recovered.".to_owned(),
        };
        let mut data = json!(alert.event);
        data["at"] = alert.at.to_string().into();
        Self::new(&line, data)
    }

    /// Describes a page or a record that differs from the baseline.
    pub fn from_event(event: &Event, change_fields: &ChangeFields) -> Self {
        match event {
            Event::Down { url, detail } => {
                Self::new(&format!("Down: {url} ({detail})"), json!({ "event": "down", "url": url, "detail": detail }))
            }
            Event::Up { url } => Self::new(&format!("Back up: {url}"), json!({ "event": "up", "url": url })),
            Event::Record(change) => Self::from_change(change, change_fields),
        }
    }

    fn from_change(change: &Change, change_fields: &ChangeFields) -> Self {
        // A `when` condition may have matched a field that does not otherwise count. Every field is shown then.
        let summary = if change.is_significant(change_fields) {
            change.summary(change_fields)
        } else {
            change.summary(&ChangeFields::default())
        };
        let line = format!("{} {}. {summary} {}", change.label(), change.change.name(), change.url());

        let mut data = json!(change);
        data["event"] = "change".into();
        // An empty summary leaves two spaces in a row.
        Self::new(&line.replace("  ", " "), data)
    }

    /// Leaves out the long fields of the item's records, and clips its own long texts. Returns whether there were any.
    pub fn remove_long_values(&mut self) -> bool {
        let Some(fields) = self.data.as_object_mut() else { return false };
        let mut is_shortened = false;
        for value in fields.values_mut() {
            match value {
                Value::Object(record) => {
                    let count_before = record.len();
                    record.retain(|_, value| value.to_string().len() <= MAX_SHORT_VALUE_BYTES);
                    is_shortened |= record.len() < count_before;
                }
                Value::String(text) if text.len() > MAX_SHORT_VALUE_BYTES => {
                    text.truncate(text.floor_char_boundary(MAX_SHORT_VALUE_BYTES));
                    is_shortened = true;
                }
                _ => {}
            }
        }
        self.mark_if(is_shortened)
    }

    /// Leaves out every field of the item's records. Returns whether there were any.
    pub fn empty_records(&mut self) -> bool {
        let mut is_shortened = false;
        for name in RECORD_FIELDS {
            if let Some(Value::Object(record)) = self.data.get_mut(name) {
                is_shortened |= !record.is_empty();
                record.clear();
            }
        }
        self.mark_if(is_shortened)
    }

    /// Returns whether part of the item has been left out.
    pub fn is_shortened(&self) -> bool {
        self.data["shortened"] == true
    }

    fn mark_if(&mut self, is_shortened: bool) -> bool {
        if is_shortened {
            self.data["shortened"] = true.into();
        }
        is_shortened
    }
}
