//! Formats items as a message for a webhook's service or for email.

use scrape_core::config::{Destination, Service};
use scrape_core::text::{clip, counted, grouped, hex, printable};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::batch::Batch;
use super::escape;
use super::item::Item;
use crate::monitor::health::HealthAlert;

/// The limit on a webhook's lines. Discord takes 2,000 characters, and escapes count towards those.
const MAX_CHAT_TEXT_BYTES: usize = 1800;
/// The limit on an email's lines.
const MAX_EMAIL_TEXT_BYTES: usize = 80_000;
/// The limit on one line after it is escaped, so that there is always room for it.
const MAX_LINE_BYTES: usize = MAX_CHAT_TEXT_BYTES / 2 - 1;
const CRAWL_NAME_WIDTH: usize = 100;
const KEY_BYTES: usize = 16;
const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";
const TEST_LINE: &str = "This is a test message from engine notify. Nothing has happened, and alerts will arrive here.";

/// The content of one request to a webhook, or of one email.
pub struct Message {
    /// The subject of an email. It has no text from a site.
    pub subject: String,
    /// The media type of the body.
    pub media_type: &'static str,
    /// The body.
    pub body: String,
    /// A key that is the same whenever the same message about the same run is sent to the same destination.
    pub key: String,
}

/// What a message says, in no particular format.
struct Content<'a> {
    crawl_name: &'a str,
    /// The run's number, which is 0 in a test. It is `None` if no run could be opened.
    run: Option<u32>,
    items: &'a [Item],
    /// The number of items that the message stands for, which may be more than it lists.
    total: usize,
}

impl Message {
    /// Formats a batch for the destination whose checkpoint has this name.
    pub fn for_batch(destination: &Destination, crawl_name: &str, batch: &Batch, checkpoint_name: &str) -> Self {
        let content = Content { crawl_name, run: Some(batch.run), items: &batch.items, total: batch.total() };
        Self::new(destination, &content, &format!("{}{checkpoint_name}", batch.run_id))
    }

    /// Formats an alert about health for the destination whose checkpoint has this name.
    pub fn for_health(destination: &Destination, crawl_name: &str, alert: &HealthAlert, checkpoint_name: &str) -> Self {
        let items = [Item::from_health_alert(alert)];
        let content = Content { crawl_name, run: alert.run, items: &items, total: items.len() };
        let message = Self::new(destination, &content, &format!("{}{checkpoint_name}", alert.at));
        Self { subject: format!("{} {}", content.title(), alert.event.name()), ..message }
    }

    /// Formats a test message. Each has a new key, so that no receiver discards it as a repeat.
    pub fn for_test(destination: &Destination, crawl_name: &str) -> Self {
        let items = [Item::new(TEST_LINE, json!({ "event": "test" }))];
        let content = Content { crawl_name, run: Some(0), items: &items, total: items.len() };
        Self::new(destination, &content, &fastrand::u128(..).to_string())
    }

    fn new(destination: &Destination, content: &Content, key_prefix: &str) -> Self {
        let (media_type, body) = match destination {
            Destination::Webhook(webhook) => content.for_service(webhook.format),
            Destination::Email(_) => (PLAIN_TEXT, content.lines(str::to_owned, MAX_EMAIL_TEXT_BYTES).join("\n")),
        };
        let hash = Sha256::new().chain_update(key_prefix).chain_update(&body).finalize();
        let subject = format!("{} {}", content.title(), counted(content.total as u64, "alert"));
        Self { subject, media_type, body, key: hex(&hash[..KEY_BYTES]) }
    }
}

impl Content<'_> {
    fn title(&self) -> String {
        let name = printable(&clip(self.crawl_name, CRAWL_NAME_WIDTH));
        match self.run {
            None => format!("{name}:"),
            Some(0) => format!("{name}, test:"),
            Some(run) => format!("{name}, run {run}:"),
        }
    }

    /// Returns the media type and the body for a webhook.
    fn for_service(&self, service: Service) -> (&'static str, String) {
        let text = |escape| self.lines(escape, MAX_CHAT_TEXT_BYTES).join("\n");
        let body = match service {
            Service::Ntfy => return (PLAIN_TEXT, text(str::to_owned)),
            Service::Slack => json!({ "text": text(escape::for_slack), "mrkdwn": false, "unfurl_links": false }),
            Service::Discord => json!({ "content": text(escape::for_discord), "allowed_mentions": { "parse": [] } }),
            Service::GoogleChat => json!({ "text": text(escape::for_google_chat) }),
            Service::Teams => adaptive_card(&self.lines(escape::for_teams, MAX_CHAT_TEXT_BYTES)),
            Service::Json => {
                let events: Vec<&Value> = self.items.iter().map(|item| &item.data).collect();
                json!({ "text": text(escape::for_slack), "crawl": self.crawl_name, "run": self.run, "events": events })
            }
        };
        (JSON, body.to_string())
    }

    /// Returns the title, as many items' lines as fit in `max_bytes`, and a count of the remainder.
    fn lines(&self, escape: fn(&str) -> String, max_bytes: usize) -> Vec<String> {
        let title = escape_to_fit(&self.title(), escape);
        let mut bytes = title.len();
        let mut lines = vec![title];
        for item in self.items {
            let line = escape_to_fit(&item.line, escape);
            if bytes + line.len() > max_bytes {
                break;
            }
            bytes += line.len() + "\n".len();
            lines.push(line);
        }

        let shown = lines.len() - 1;
        if shown < self.total {
            lines.push(format!("and {} more", grouped((self.total - shown) as u64)));
        }
        lines
    }
}

/// Escapes a line, and clips it first if it would otherwise be longer than [`MAX_LINE_BYTES`].
fn escape_to_fit(line: &str, escape: fn(&str) -> String) -> String {
    let mut escaped = escape(line);
    let mut width = line.chars().count();
    while escaped.len() > MAX_LINE_BYTES {
        width = width * 3 / 4;
        escaped = escape(&clip(line, width));
    }
    escaped
}

/// Returns a message for Teams. Its lines are `RichTextBlock`s, because a `TextBlock` would be read as Markdown.
fn adaptive_card(lines: &[String]) -> Value {
    let mut blocks = Vec::new();
    for line in lines {
        let weight = if blocks.is_empty() { "Bolder" } else { "Default" };
        let text_run = json!({ "type": "TextRun", "text": line, "weight": weight });
        blocks.push(json!({ "type": "RichTextBlock", "spacing": "Small", "inlines": [text_run] }));
    }
    let card = json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": blocks,
    });
    let attachment = json!({ "contentType": "application/vnd.microsoft.card.adaptive", "content": card });
    json!({ "type": "message", "attachments": [attachment] })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_grows_when_it_is_escaped_leaves_room_for_the_next() {
        let items = [Item::new(&"&".repeat(400), json!({})), Item::new("next", json!({}))];
        let content = Content { crawl_name: "shop", run: Some(2), items: &items, total: 2 };

        let [title, long_line, next_line] = content.lines(escape::for_slack, MAX_CHAT_TEXT_BYTES).try_into().unwrap();
        assert_eq!(title, "shop, run 2:");
        assert!(long_line.ends_with("&amp;…"), "{long_line}");
        assert_eq!(next_line, "next");
    }
}
