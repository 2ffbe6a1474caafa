//! `[[notify]]` tables, which name webhooks. A webhook's URL is a secret, so only its host is ever shown.

use std::fmt;

use http::header::HeaderMap;
use url::Url;

use super::problems::{Problem, Problems};
use super::table::Table;
use super::tree::Node;
use super::values;
use crate::policy::condition::Condition;
use crate::policy::domain::host_of;

/// The values of `format`.
const SERVICES: [(&str, Service); 4] =
    [("json", Service::Json), ("slack", Service::Slack), ("discord", Service::Discord), ("ntfy", Service::Ntfy)];
/// The values of `on`.
const TOPICS: [(&str, NotifyTopic); 3] =
    [("changes", NotifyTopic::Changes), ("checks", NotifyTopic::Checks), ("pages", NotifyTopic::Pages)];

/// One `[[notify]]` table.
pub struct Notify {
    /// The URL that messages are posted to.
    pub webhook: Url,
    /// Extra headers to send, such as `Authorization`.
    pub headers: HeaderMap,
    /// The service whose format the messages are in.
    pub format: Service,
    /// The topics that the webhook is notified of.
    pub on: Vec<NotifyTopic>,
    /// The only kind of record whose changes are sent, or `None` for every kind.
    pub kind: Option<String>,
    /// Conditions of which a change must meet one. If there are none, every change is sent.
    pub when: Vec<Condition>,
}

/// The kind of service behind a webhook, which decides the format of its messages.
#[derive(Clone, Copy, PartialEq)]
pub enum Service {
    /// Any program that takes the engine's own JSON.
    Json,
    /// A Slack incoming webhook.
    Slack,
    /// A Discord webhook.
    Discord,
    /// An ntfy topic.
    Ntfy,
}

/// A kind of event that a webhook can be notified of.
#[derive(Clone, Copy, PartialEq)]
pub enum NotifyTopic {
    /// Records were added, changed or removed.
    Changes,
    /// A check started to fail.
    Checks,
    /// A page went down or came back.
    Pages,
}

impl fmt::Debug for Notify {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(host_of(&self.webhook))
    }
}

/// Reads every `[[notify]]` table.
pub fn read(root: &mut Table) -> Vec<Notify> {
    let nodes = root.table_nodes("notify");
    nodes.into_iter().filter_map(|node| read_notification(node, root.problems)).collect()
}

/// Reads one table. It returns `None` if the table has no valid webhook.
fn read_notification(node: &Node, problems: &Problems) -> Option<Notify> {
    let mut table = Table::new(node, problems);
    let webhook = table.get("webhook", webhook);
    let format = table.get("format", |key, node| one_of(key, node, &SERVICES));
    let headers = match table.get("headers", values::table) {
        Some(headers_node) => values::headers(headers_node, problems),
        None => HeaderMap::new(),
    };
    let topics = table.list("on", |key, node| one_of(key, node, &TOPICS));
    let topics = topics.unwrap_or_else(|| TOPICS.iter().map(|&(_, topic)| topic).collect());
    let kind = table.get("kind", values::nonempty_string);
    let conditions = table.list("when", condition).unwrap_or_default();
    table.finish();

    if !node.has_key("webhook") {
        problems.add(Problem::at(&node.location, "this has no `webhook`").help("add webhook = \"${WEBHOOK_URL}\""));
    }
    if !conditions.is_empty() && !topics.contains(&NotifyTopic::Changes) {
        let problem = Problem::at(&node.location, "`when` chooses among changes, and `on` leaves those out");
        problems.add(problem.help("add \"changes\" to `on`, or remove `when`"));
    }

    let webhook = webhook?;
    let format = format.unwrap_or_else(|| default_service(&webhook));
    Some(Notify { webhook, headers, format, on: topics, kind, when: conditions })
}

/// Guesses the service from the webhook's host.
fn default_service(webhook: &Url) -> Service {
    match host_of(webhook) {
        "hooks.slack.com" => Service::Slack,
        "discord.com" | "discordapp.com" => Service::Discord,
        host if host.starts_with("ntfy.") => Service::Ntfy,
        _ => Service::Json,
    }
}

/// Reads one of the names in `choices`, and returns the value that goes with it.
fn one_of<T: Copy>(key: &str, node: &Node, choices: &[(&str, T)]) -> Result<T, Problem> {
    let text = values::string(key, node)?;
    for &(name, choice) in choices {
        if name == text {
            return Ok(choice);
        }
    }

    let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
    let problem = Problem::at(&node.location, format_args!("`{key}` cannot be `{text}`"));
    Err(problem.help(format_args!("write one of {}", names.join(", "))))
}

fn webhook(key: &str, node: &Node) -> Result<Url, Problem> {
    let text = values::string(key, node)?;
    values::parse_http_url(text.trim()).ok_or_else(|| {
        Problem::at(&node.location, "`webhook` must be a whole http or https URL")
            .help("write webhook = \"${WEBHOOK_URL}\"")
    })
}

fn condition(key: &str, node: &Node) -> Result<Condition, Problem> {
    const HELP: &str = "write added, removed, back in stock, out of stock, or a field and then changed, fell, rose, \
                        fell by 10%, rose by 5, below 20 or above 20";
    let text = values::string(key, node)?;
    Condition::parse(&text)
        .ok_or_else(|| Problem::at(&node.location, format_args!("`{text}` is not a condition")).help(HELP))
}
