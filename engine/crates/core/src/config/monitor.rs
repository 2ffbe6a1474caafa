//! `[changes]`, `[[check]]` and `[[notify]]`.

use http::header::HeaderMap;
use url::Url;

use super::problems::Problem;
use super::table::Table;
use super::tree::{Node, Value};
use super::values;
use crate::policy::condition::Condition;
use crate::policy::domain::{host_of, without_www};

/// Which fields count as a change.
#[derive(Clone, Debug, Default)]
pub struct ChangeFields {
    /// Empty is all.
    pub fields: Vec<String>,
    pub ignore: Vec<String>,
}

#[derive(Debug)]
pub struct Check {
    pub kind: Option<String>,
    pub site: Option<String>,
    /// The least share of records in which each field has a value.
    pub fill_rates: Vec<(String, f64)>,
    pub min_records: Option<u64>,
    pub max_records: Option<u64>,
    pub max_failure_rate: Option<f64>,
}

/// It has no `Debug`, since its URL is a secret.
pub struct Notify {
    pub webhook: Url,
    pub headers: HeaderMap,
    pub format: Service,
    pub on: Vec<NotifyTopic>,
    pub kind: Option<String>,
    /// Empty is any change.
    pub when: Vec<Condition>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Service {
    Json,
    Slack,
    Discord,
    Ntfy,
}

#[derive(Clone, Copy, PartialEq)]
pub enum NotifyTopic {
    Changes,
    Checks,
    Pages,
}

impl std::fmt::Debug for Notify {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(host_of(&self.webhook))
    }
}

impl ChangeFields {
    pub fn counts(&self, field: &str) -> bool {
        let is_in = |names: &[String]| names.iter().any(|name| name == field);
        !field.starts_with('_') && if self.fields.is_empty() { !is_in(&self.ignore) } else { is_in(&self.fields) }
    }
}

pub fn change_fields(root: &mut Table) -> ChangeFields {
    let mut table = root.table("changes");
    let [fields, ignore] = ["fields", "ignore"].map(|key| table.list(key, values::nonempty_string).unwrap_or_default());
    table.finish();
    // These say how something was read, and not what it is.
    ChangeFields { fields, ignore: [ignore, vec!["price_source".to_owned(), "response_ms".to_owned()]].concat() }
}

fn share(key: &str, node: &Node) -> Result<f64, Problem> {
    let share = match &node.value {
        Value::Integer(number) => Some(*number as f64),
        Value::Float(number) => Some(*number),
        Value::String(_) => match values::string(key, node)?.trim() {
            text if let Some(percent) = text.strip_suffix('%') => {
                percent.trim().parse::<f64>().ok().map(|percent| percent / 100.0)
            }
            text => text.parse().ok(),
        },
        _ => None,
    };
    let problem =
        || Problem::at(&node.place, format_args!("`{key}` must be a share from 0 to 1")).help("write 0.9, or \"90%\"");
    share.filter(|share| (0.0..=1.0).contains(share)).ok_or_else(problem)
}

fn site(key: &str, node: &Node) -> Result<String, Problem> {
    let problem = || Problem::at(&node.place, "this is not a domain").help("write a host, such as \"shop.example\"");
    values::domain(&values::string(key, node)?).map(|host| without_www(&host).to_owned()).ok_or_else(problem)
}

pub fn checks(root: &mut Table) -> Vec<Check> {
    let problems = root.problems;
    let read = |node: &Node| {
        let mut table = Table::new(node, problems);
        let required =
            table.list("required", values::nonempty_string).unwrap_or_default().into_iter().map(|field| (field, 1.0));
        let rates = table.get("fill_rate", values::table).map_or(&[][..], Node::entries).iter();
        let rates = rates.filter_map(|entry| Some((entry.key.clone(), problems.keep(share(&entry.key, &entry.node))?)));
        let check = Check {
            kind: table.get("kind", values::nonempty_string),
            site: table.get("site", site),
            fill_rates: required.chain(rates).collect(),
            min_records: table.get("min_records", values::whole(0, i64::MAX)),
            max_records: table.get("max_records", values::whole(0, i64::MAX)),
            max_failure_rate: table.get("max_failure_rate", share),
        };
        table.finish();
        if node.entries().iter().all(|entry| entry.key == "kind" || entry.key == "site") {
            let help = "add required, fill_rate, min_records, max_records or max_failure_rate";
            problems.add(Problem::at(&node.place, "this check checks nothing").help(help));
        }
        check
    };
    root.list("check", values::table).unwrap_or_default().into_iter().map(read).collect()
}

fn one_of<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&str, &Node) -> Result<T, Problem> {
    move |key, node| {
        let written = values::string(key, node)?;
        choices.iter().find(|(name, _)| *name == written).map(|(_, choice)| *choice).ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            Problem::at(&node.place, format_args!("`{key}` cannot be `{written}`"))
                .help(format_args!("write one of {}", names.join(", ")))
        })
    }
}

fn webhook(key: &str, node: &Node) -> Result<Url, Problem> {
    let url = Url::parse(values::string(key, node)?.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| {
        Problem::at(&node.place, "`webhook` must be a whole http or https URL")
            .help("write webhook = \"${WEBHOOK_URL}\"")
    })
}

fn condition(key: &str, node: &Node) -> Result<Condition, Problem> {
    let text = values::string(key, node)?;
    Condition::parse(&text).ok_or_else(|| {
        let help = "write added, removed, back in stock, out of stock, or a field and then changed, fell, rose, fell by 10%, rose by 5, below 20 or above 20";
        Problem::at(&node.place, format_args!("`{text}` is not a condition")).help(help)
    })
}

pub fn notifications(root: &mut Table) -> Vec<Notify> {
    const SERVICES: [(&str, Service); 4] =
        [("json", Service::Json), ("slack", Service::Slack), ("discord", Service::Discord), ("ntfy", Service::Ntfy)];
    const TOPICS: [(&str, NotifyTopic); 3] =
        [("changes", NotifyTopic::Changes), ("checks", NotifyTopic::Checks), ("pages", NotifyTopic::Pages)];
    let problems = root.problems;
    let read = |node: &Node| {
        let mut table = Table::new(node, problems);
        let (webhook, format) = (table.get("webhook", webhook), table.get("format", one_of(&SERVICES)));
        let headers =
            table.get("headers", values::table).map(|node| values::headers(node, problems)).unwrap_or_default();
        let on = table.list("on", one_of(&TOPICS)).unwrap_or_else(|| TOPICS.map(|(_, topic)| topic).to_vec());
        let (kind, when) =
            (table.get("kind", values::nonempty_string), table.list("when", condition).unwrap_or_default());
        table.finish();
        if !node.entries().iter().any(|entry| entry.key == "webhook") {
            problems.add(Problem::at(&node.place, "this has no `webhook`").help("add webhook = \"${WEBHOOK_URL}\""));
        }
        if !when.is_empty() && !on.contains(&NotifyTopic::Changes) {
            let help = "add \"changes\" to `on`, or remove `when`";
            problems
                .add(Problem::at(&node.place, "`when` chooses among changes, and `on` leaves those out").help(help));
        }
        let webhook = webhook?;
        let usual = match host_of(&webhook) {
            "hooks.slack.com" => Service::Slack,
            "discord.com" | "discordapp.com" => Service::Discord,
            host if host.starts_with("ntfy.") => Service::Ntfy,
            _ => Service::Json,
        };
        Some(Notify { webhook, headers, format: format.unwrap_or(usual), on, kind, when })
    };
    root.list("notify", values::table).unwrap_or_default().into_iter().filter_map(read).collect()
}
