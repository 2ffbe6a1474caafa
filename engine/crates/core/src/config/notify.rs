//! `[[notify]]` tables, which say where alerts go, and `heartbeat`. Their URLs are secrets, so only hosts are shown.

use std::fmt;

use http::header::HeaderMap;
use url::Url;

use super::email::{self, Email};
use super::problems::{Problem, Problems};
use super::table::Table;
use super::tree::{Node, Value};
use super::values;
use crate::policy::condition::Condition;
use crate::policy::domain::host_of;

/// The values of `format`.
const SERVICES: [(&str, Service); 6] = [
    ("json", Service::Json),
    ("slack", Service::Slack),
    ("discord", Service::Discord),
    ("ntfy", Service::Ntfy),
    ("teams", Service::Teams),
    ("google_chat", Service::GoogleChat),
];
/// The endings of the hosts of Teams' workflows, and of its older connectors.
const TEAMS_HOST_ENDINGS: [&str; 3] = [".api.powerplatform.com", ".logic.azure.com", ".webhook.office.com"];
/// The keys that only a table with `webhook` may have.
const WEBHOOK_KEYS: [&str; 3] = ["format", "headers", "proxy"];
/// The keys that only a table with `email` may have.
const EMAIL_KEYS: [&str; 3] = ["from", "smtp", "starttls"];
/// The values of `on`.
const TOPICS: [(&str, NotifyTopic); 3] =
    [("changes", NotifyTopic::Changes), ("checks", NotifyTopic::Checks), ("pages", NotifyTopic::Pages)];

/// One `[[notify]]` table.
pub struct Notify {
    /// Where the alerts go.
    pub destination: Destination,
    /// The topics that the destination is notified of.
    pub on: Vec<NotifyTopic>,
    /// The only kind of record whose changes are sent, or `None` for every kind.
    pub kind: Option<String>,
    /// Conditions of which a change must meet one. If there are none, every change is sent.
    pub when: Vec<Condition>,
}

/// Where the alerts of one `[[notify]]` table go. It is displayed with no secret, as in `the webhook at ntfy.sh`.
pub enum Destination {
    /// They are posted to a URL.
    Webhook(Webhook),
    /// They are sent by email.
    Email(Email),
}

/// A URL that alerts are posted to.
pub struct Webhook {
    /// The URL, and the way to it.
    pub endpoint: Endpoint,
    /// Extra headers to send, such as `Authorization`.
    pub headers: HeaderMap,
    /// The service whose format the messages are in.
    pub format: Service,
}

/// A secret URL that the engine requests on its own behalf.
pub struct Endpoint {
    /// The URL to request.
    pub url: Url,
    /// The proxy to use, or `None` to connect directly.
    pub proxy: Option<Url>,
}

/// The kind of service behind a webhook, which decides the format of its messages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    /// Any program that takes the engine's own JSON.
    Json,
    /// A Slack incoming webhook.
    Slack,
    /// A Discord webhook.
    Discord,
    /// An ntfy topic.
    Ntfy,
    /// A Microsoft Teams workflow.
    Teams,
    /// A Google Chat incoming webhook.
    GoogleChat,
}

/// A kind of event that a destination can be notified of.
#[derive(Clone, Copy, PartialEq)]
pub enum NotifyTopic {
    /// Records were added, changed or removed.
    Changes,
    /// A check started to fail.
    Checks,
    /// A page went down or came back.
    Pages,
}

impl Destination {
    /// Returns the host of the webhook or of the mail server.
    pub fn host(&self) -> &str {
        match self {
            Self::Webhook(webhook) => host_of(&webhook.endpoint.url),
            Self::Email(email) => &email.server.host,
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Webhook(_) => write!(f, "the webhook at {}", self.host()),
            Self::Email(_) => write!(f, "the mail server at {}", self.host()),
        }
    }
}

impl fmt::Debug for Notify {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.destination.host())
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(host_of(&self.url))
    }
}

/// Reads every `[[notify]]` table.
pub fn read(root: &mut Table) -> Vec<Notify> {
    let nodes = root.table_nodes("notify");
    nodes.into_iter().filter_map(|node| read_notification(node, root.problems)).collect()
}

/// Reads `heartbeat`, which is a URL, or a table of a `url` and a `proxy`.
pub fn read_heartbeat(root: &mut Table) -> Option<Endpoint> {
    let node = root.node("heartbeat")?;
    if !matches!(node.value, Value::Table(_)) {
        let url = root.problems.ok_or_record(secret_url("heartbeat", node))?;
        return Some(Endpoint { url, proxy: None });
    }

    let mut table = Table::new(node, root.problems);
    let endpoint = read_endpoint(&mut table, "url");
    table.finish();
    if !node.has_key("url") {
        let problem = Problem::at(&node.location, "this heartbeat has no `url`");
        root.problems.add(problem.help("add url = \"${HEARTBEAT_URL}\""));
    }
    endpoint
}

/// Reads one table. It returns `None` if the table has no valid destination.
fn read_notification(node: &Node, problems: &Problems) -> Option<Notify> {
    let mut table = Table::new(node, problems);
    let webhook = read_webhook(&mut table);
    let email = email::read(&mut table, node);
    let topics = table.list("on", |key, node| one_of(key, node, &TOPICS));
    let topics = topics.unwrap_or_else(|| TOPICS.iter().map(|&(_, topic)| topic).collect());
    let kind = table.get("kind", values::nonempty_string);
    let conditions = table.list("when", condition).unwrap_or_default();
    table.finish();

    check_destination_keys(node, problems);
    if !conditions.is_empty() && !topics.contains(&NotifyTopic::Changes) {
        let problem = Problem::at(&node.location, "`when` chooses among changes, and `on` leaves those out");
        problems.add(problem.help("add \"changes\" to `on`, or remove `when`"));
    }

    let destination = match webhook {
        Some(webhook) => Destination::Webhook(webhook),
        None => Destination::Email(email?),
    };
    Some(Notify { destination, on: topics, kind, when: conditions })
}

/// Checks that a table has exactly one kind of destination, and no key of the other kind.
fn check_destination_keys(node: &Node, problems: &Problems) {
    let (other_kind, other_keys) = match (node.has_key("webhook"), node.has_key("email")) {
        (true, false) => ("email", EMAIL_KEYS),
        (false, true) => ("webhook", WEBHOOK_KEYS),
        (true, true) => {
            let problem = Problem::at(&node.location, "this has both `webhook` and `email`");
            return problems.add(problem.help("give each a [[notify]] table of its own"));
        }
        (false, false) => {
            let problem = Problem::at(&node.location, "this has no `webhook` and no `email`");
            return problems.add(problem.help("add webhook = \"${WEBHOOK_URL}\", or email = \"ops@example.com\""));
        }
    };
    for entry in node.entries() {
        if other_keys.contains(&entry.key.as_str()) {
            let message = format!("`{}` applies only to a table that has `{other_kind}`", entry.key);
            problems.add(Problem::at(&entry.key_location, message).help("remove it"));
        }
    }
}

fn read_webhook(table: &mut Table) -> Option<Webhook> {
    let endpoint = read_endpoint(table, "webhook");
    let format = table.get("format", |key, node| one_of(key, node, &SERVICES));
    let headers = match table.get("headers", values::table) {
        Some(headers_node) => values::headers(headers_node, table.problems),
        None => HeaderMap::new(),
    };

    let endpoint = endpoint?;
    let format = format.unwrap_or_else(|| default_service(&endpoint.url));
    Some(Webhook { endpoint, headers, format })
}

fn read_endpoint(table: &mut Table, url_key: &'static str) -> Option<Endpoint> {
    let url = table.get(url_key, secret_url);
    let proxy = table.get("proxy", proxy);
    Some(Endpoint { url: url?, proxy })
}

/// Guesses the service from the webhook's host.
fn default_service(webhook: &Url) -> Service {
    match host_of(webhook) {
        "hooks.slack.com" => Service::Slack,
        "discord.com" | "discordapp.com" => Service::Discord,
        "chat.googleapis.com" => Service::GoogleChat,
        host if TEAMS_HOST_ENDINGS.iter().any(|ending| host.ends_with(ending)) => Service::Teams,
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

fn secret_url(key: &str, node: &Node) -> Result<Url, Problem> {
    let text = values::string(key, node)?;
    values::parse_http_url(text.trim()).ok_or_else(|| {
        Problem::at(&node.location, format_args!("`{key}` must be a whole http or https URL"))
            .help("start it with https://, or read it from the environment with \"${NAME}\"")
    })
}

/// Reads one proxy. The message of [`values::proxy`] is replaced, because it asks for a list.
fn proxy(key: &str, node: &Node) -> Result<Url, Problem> {
    values::string(key, node)?;
    values::proxy(key, node).map_err(|_| {
        let message = "`proxy` must be an http, https or socks5 URL, with any password percent-encoded";
        Problem::at(&node.location, message).help("write proxy = \"http://proxy.example:3128\"")
    })
}

fn condition(key: &str, node: &Node) -> Result<Condition, Problem> {
    const HELP: &str = "write added, removed, back in stock, out of stock, or a field and then changed, fell, rose, \
                        fell by 10%, rose by 5, below 20 or above 20";
    let text = values::string(key, node)?;
    Condition::parse(&text)
        .ok_or_else(|| Problem::at(&node.location, format_args!("`{text}` is not a condition")).help(HELP))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_is_known_by_its_host() {
        for (host, service) in [
            ("hooks.slack.com", Service::Slack),
            ("chat.googleapis.com", Service::GoogleChat),
            ("default12.34.environment.api.powerplatform.com", Service::Teams),
            ("prod-1.westeurope.logic.azure.com", Service::Teams),
            ("acme.webhook.office.com", Service::Teams),
            ("a.logic.azure.com.example", Service::Json),
        ] {
            assert_eq!(default_service(&Url::parse(&format!("https://{host}:443/hook")).unwrap()), service, "{host}");
        }
    }
}
