//! Builds the bodies that are sent to webhooks. Text from a site never becomes a mention, a disguised link or markup.

use scrape_core::config::{ChangeFields, Service};
use scrape_core::text::{clip, grouped};
use serde_json::{Value, json};
use siphasher::sip::SipHasher13;

use super::{Change, CheckFailure, Event};

/// The limit on a message's lines. Discord takes 2,000 characters, and escapes count towards those.
const MAX_TEXT_BYTES: usize = 1800;
const LINE_WIDTH: usize = 400;
const CRAWL_NAME_WIDTH: usize = 100;
/// The fields that identify an item. Digests are stored in checkpoints, so this list and its order are fixed.
const ID_FIELDS: [&str; 7] = ["event", "site", "kind", "check", "url", "change", "key"];
/// The characters that have a meaning in Discord's Markdown or in its mentions.
const DISCORD_SPECIAL_CHARACTERS: &str = "\\*_~`|>#-[]<@";

/// One event or failed check in a message.
pub struct Item {
    /// The item as a person reads it.
    line: String,
    /// The item as a program reads it.
    data: Value,
}

impl Item {
    /// Describes a failed check.
    pub fn from_check_failure(failure: &CheckFailure) -> Self {
        let CheckFailure { site, kind, check, detail } = failure;
        let data = json!({ "event": "check", "site": site, "kind": kind, "check": check, "detail": detail });
        Self { line: format!("Check failed on {failure}"), data }
    }

    /// Describes a page or a record that differs from the baseline.
    pub fn from_event(event: &Event, change_fields: &ChangeFields) -> Self {
        let mut item = match event {
            Event::Down { url, detail } => Self {
                line: format!("Down: {url} ({detail})"),
                data: json!({ "event": "down", "url": url, "detail": detail }),
            },
            Event::Up { url } => Self { line: format!("Back up: {url}"), data: json!({ "event": "up", "url": url }) },
            Event::Record(change) => Self::from_change(change, change_fields),
        };
        // An empty summary leaves two spaces in a row.
        item.line = clip(&item.line.replace("  ", " "), LINE_WIDTH);
        item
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
        Self { line, data }
    }

    /// Returns a hash that identifies the item, and that ignores a check's figures and a failure's detail.
    pub fn digest(&self) -> u64 {
        let id: Vec<&Value> = ID_FIELDS.iter().map(|name| &self.data[name]).collect();
        SipHasher13::new().hash(json!(id).to_string().as_bytes())
    }

    /// Returns the URL of the page, if the item says that a page is down.
    pub fn down_url(&self) -> Option<&str> {
        if self.data["event"] == "down" { self.data["url"].as_str() } else { None }
    }
}

/// The content of one request to a webhook.
pub struct Message {
    /// The value for the `Content-Type` header.
    pub media_type: &'static str,
    /// The request's body.
    pub body: String,
}

impl Message {
    /// Formats items for a service. `total` is the number of items that the message stands for, which may be more.
    pub fn new(service: Service, crawl_name: &str, run: u32, items: &[Item], total: usize) -> Self {
        let title = format!("{}, run {run}:", clip(crawl_name, CRAWL_NAME_WIDTH));
        match service {
            Service::Ntfy => {
                let text = format_text(&title, items, total, str::to_owned);
                Self { media_type: "text/plain; charset=utf-8", body: text }
            }
            Service::Slack => {
                let text = format_text(&title, items, total, escape_for_slack);
                Self::from_json(json!({ "text": text, "mrkdwn": false, "unfurl_links": false }))
            }
            Service::Discord => {
                let text = format_text(&title, items, total, escape_for_discord);
                Self::from_json(json!({ "content": text, "allowed_mentions": { "parse": [] } }))
            }
            Service::Json => {
                let text = format_text(&title, items, total, escape_for_slack);
                let events: Vec<&Value> = items.iter().map(|item| &item.data).collect();
                Self::from_json(json!({ "text": text, "crawl": crawl_name, "run": run, "events": events }))
            }
        }
    }

    fn from_json(body: Value) -> Self {
        Self { media_type: "application/json", body: body.to_string() }
    }
}

/// Returns the title, as many items' lines as fit, and a count of the remainder of `total`.
fn format_text(title: &str, items: &[Item], total: usize, escape: fn(&str) -> String) -> String {
    let mut text = escape(title);
    let mut shown = 0;
    for item in items {
        let line = escape(&item.line);
        if text.len() + line.len() > MAX_TEXT_BYTES {
            break;
        }
        text.push('\n');
        text.push_str(&line);
        shown += 1;
    }

    if shown < total {
        text.push_str(&format!("\nand {} more", grouped((total - shown) as u64)));
    }
    text
}

fn escape_for_slack(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn escape_for_discord(text: &str) -> String {
    let words: Vec<String> = text.split(' ').map(escape_word_for_discord).collect();
    words.join(" ")
}

fn escape_word_for_discord(word: &str) -> String {
    // Backslashes would break a URL. Angle brackets keep it whole, and stop Discord from showing a preview.
    if word.starts_with("http") && !word.contains(['<', '>', '[']) {
        return format!("<{word}>");
    }

    let mut escaped = String::with_capacity(word.len());
    for character in word.chars() {
        if DISCORD_SPECIAL_CHARACTERS.contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
