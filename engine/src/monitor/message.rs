//! What a webhook is sent. A site's text never becomes a mention, a link or markup there.

use serde_json::{Value, json};
use siphasher::sip::SipHasher13;

use super::{CheckFailure, Event};
use scrape_core::config::{ChangeFields, Service};
use scrape_core::text::{clip, grouped};

/// In bytes. Discord takes 2,000 characters, which escapes count toward.
const MAX_TEXT: usize = 1800;

/// One thing to tell, for a person and for a program.
pub struct Item {
    line: String,
    data: Value,
}

impl Item {
    /// The same for the same news, even if a check's figures or a failure's detail have moved on.
    pub fn digest(&self) -> u64 {
        let subject = ["event", "site", "kind", "check", "url", "change", "key"].map(|name| &self.data[name]);
        SipHasher13::new().hash(json!(subject).to_string().as_bytes())
    }

    pub fn page_that_is_down(&self) -> Option<&str> {
        self.data["url"].as_str().filter(|_| self.data["event"] == "down")
    }

    pub fn of_breach(breach: &CheckFailure) -> Self {
        let CheckFailure { site, kind, check, detail } = breach;
        let data = json!({ "event": "check", "site": site, "kind": kind, "check": check, "detail": detail });
        Self { line: format!("Check failed on {breach}"), data }
    }

    pub fn of_event(event: &Event, change_fields: &ChangeFields) -> Self {
        let (line, data) = match event {
            Event::Down { url, detail } => {
                (format!("Down: {url} ({detail})"), json!({ "event": "down", "url": url, "detail": detail }))
            }
            Event::Up { url } => (format!("Back up: {url}"), json!({ "event": "up", "url": url })),
            Event::Record(change) => {
                let mut data = json!(change);
                data["event"] = "change".into();
                // A condition may be about a field that does not otherwise count.
                let summary = if change.counts(change_fields) {
                    change.summary(change_fields)
                } else {
                    change.summary(&ChangeFields::default())
                };
                (format!("{} {}. {} {}", change.label(), change.change.name(), summary, change.url()), data)
            }
        };
        Self { line: clip(&line.replace("  ", " "), 400), data }
    }
}

fn for_slack(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn for_discord(text: &str) -> String {
    let escape = |word: &str| match word.starts_with("http") && !word.contains(['<', '>', '[']) {
        true => format!("<{word}>"),
        false => {
            word.chars().flat_map(|c| "\\*_~`|>#-[]<@".contains(c).then_some('\\').into_iter().chain([c])).collect()
        }
    };
    text.split(' ').map(escape).collect::<Vec<_>>().join(" ")
}

/// As many lines as fit, and a count of the rest of `total`.
fn text(title: &str, items: &[Item], total: usize, escape: fn(&str) -> String) -> String {
    let (mut text, mut shown) = (escape(title), 0);
    for line in items.iter().map(|item| escape(&item.line)) {
        if text.len() + line.len() > MAX_TEXT {
            break;
        }
        text.extend(["\n", &line]);
        shown += 1;
    }
    if shown < total { format!("{text}\nand {} more", grouped((total - shown) as u64)) } else { text }
}

/// The media type and the body. `total` counts the items that this message stands for.
pub fn compose(service: Service, crawl: &str, run: u32, items: &[Item], total: usize) -> (&'static str, String) {
    let title = format!("{}, run {run}:", clip(crawl, 100));
    let text = |escape| text(&title, items, total, escape);
    let body = match service {
        Service::Ntfy => return ("text/plain; charset=utf-8", text(str::to_owned)),
        Service::Slack => json!({ "text": text(for_slack), "mrkdwn": false, "unfurl_links": false }),
        Service::Discord => json!({ "content": text(for_discord), "allowed_mentions": { "parse": [] } }),
        Service::Json => {
            json!({ "text": text(for_slack), "crawl": crawl, "run": run, "events": items.iter().map(|item| &item.data).collect::<Vec<_>>() })
        }
    };
    ("application/json", body.to_string())
}
