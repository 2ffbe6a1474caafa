//! `[changes]` and `[[check]]`, which say how a finished run is compared with the last one and judged.

use super::problems::{Problem, Problems};
use super::table::Table;
use super::tree::{Node, Value};
use super::values;
use crate::policy::domain::without_www;

/// Fields that say how something was read, and not what it is. They count as a change only if `fields` lists them.
const IGNORED_BY_DEFAULT: [&str; 2] = ["price_source", "response_ms"];

/// The fields of a record that are compared between runs.
#[derive(Clone, Debug, Default)]
pub struct ChangeFields {
    /// The only fields that are compared. If it is empty, all are compared except those in `ignore`.
    pub fields: Vec<String>,
    /// The fields that are not compared.
    pub ignore: Vec<String>,
}

/// One `[[check]]` table, which states what a run must give.
#[derive(Debug)]
pub struct Check {
    /// The only kind of record that is judged, or `None` for every kind.
    pub kind: Option<String>,
    /// A kind that is not judged unless `kind` names it.
    pub skipped_kind: Option<&'static str>,
    /// The only site that is judged, without `www.`, or `None` for every site.
    pub site: Option<String>,
    /// Fields, each with the minimum share of records in which it must have a value. A `required` field's share is 1.
    pub fill_rates: Vec<(String, f64)>,
    /// The minimum number of records for each site.
    pub min_records: Option<u64>,
    /// The maximum number of records for each site.
    pub max_records: Option<u64>,
    /// The maximum share of a site's pages that may fail.
    pub max_failure_rate: Option<f64>,
}

impl ChangeFields {
    /// Returns whether a difference in `field` counts as a change. The engine's fields, which start with `_`, never do.
    pub fn includes(&self, field: &str) -> bool {
        if field.starts_with('_') {
            return false;
        }
        if self.fields.is_empty() {
            !self.ignore.iter().any(|name| name == field)
        } else {
            self.fields.iter().any(|name| name == field)
        }
    }
}

/// Reads `[changes]`.
pub fn read_change_fields(root: &mut Table) -> ChangeFields {
    let mut table = root.table("changes");
    let fields = table.list("fields", values::nonempty_string).unwrap_or_default();
    let mut ignore = table.list("ignore", values::nonempty_string).unwrap_or_default();
    table.finish();

    ignore.extend(IGNORED_BY_DEFAULT.map(str::to_owned));
    ChangeFields { fields, ignore }
}

/// Reads every `[[check]]` table.
pub fn read_checks(root: &mut Table) -> Vec<Check> {
    let nodes = root.table_nodes("check");
    nodes.into_iter().map(|node| read_check(node, root.problems)).collect()
}

fn read_check(node: &Node, problems: &Problems) -> Check {
    let mut table = Table::new(node, problems);
    let required = table.list("required", values::nonempty_string).unwrap_or_default();
    let mut fill_rates: Vec<(String, f64)> = required.into_iter().map(|field| (field, 1.0)).collect();
    fill_rates.extend(table.pairs("fill_rate", share));
    let check = Check {
        skipped_kind: None,
        fill_rates,
        kind: table.get("kind", values::nonempty_string),
        site: table.get("site", site),
        min_records: table.get("min_records", values::integer(0, i64::MAX)),
        max_records: table.get("max_records", values::integer(0, i64::MAX)),
        max_failure_rate: table.get("max_failure_rate", share),
    };
    table.finish();

    let has_only_filters = node.entries().iter().all(|entry| entry.key == "kind" || entry.key == "site");
    if has_only_filters {
        let help = "add required, fill_rate, min_records, max_records or max_failure_rate";
        problems.add(Problem::at(&node.location, "this check checks nothing").help(help));
    }
    check
}

/// Reads a share from 0 to 1, which may be written as a percentage.
fn share(key: &str, node: &Node) -> Result<f64, Problem> {
    let number = match &node.value {
        Value::Integer(number) => Some(*number as f64),
        Value::Float(number) => Some(*number),
        Value::String(_) => parse_share(values::string(key, node)?.trim()),
        _ => None,
    };
    match number {
        Some(share) if (0.0..=1.0).contains(&share) => Ok(share),
        _ => {
            let problem = Problem::at(&node.location, format_args!("`{key}` must be a share from 0 to 1"));
            Err(problem.help("write 0.9, or \"90%\""))
        }
    }
}

fn parse_share(text: &str) -> Option<f64> {
    let Some(percent) = text.strip_suffix('%') else {
        return text.parse().ok();
    };
    let percent: f64 = percent.trim().parse().ok()?;
    Some(percent / 100.0)
}

fn site(key: &str, node: &Node) -> Result<String, Problem> {
    let text = values::string(key, node)?;
    match values::parse_domain(&text) {
        Some(host) => Ok(without_www(&host).to_owned()),
        None => Err(Problem::at(&node.location, "this is not a domain").help("write a host, such as \"shop.example\"")),
    }
}
