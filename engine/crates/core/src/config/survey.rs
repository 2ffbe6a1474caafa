//! `[survey]`.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use url::Url;

use super::problems::Problem;
use super::table::Table;
use super::tree::Node;
use super::values;
use crate::policy::domain::host_of;

#[derive(Debug)]
pub struct SurveySettings {
    pub http: bool,
    pub page: bool,
    pub technologies: bool,
    pub dns: bool,
    pub tls: bool,
    pub findings: bool,
    pub registration: bool,
    pub rules: Vec<RuleSource>,
    /// Empty is the system's.
    pub resolvers: Vec<SocketAddr>,
    pub geoip: Vec<PathBuf>,
    /// A server, or if it ends in `.json` a list of them.
    pub rdap: Option<Url>,
    /// A host and a port.
    pub whois: Option<(String, u16)>,
    /// Between requests to one registry.
    pub registration_gap: Duration,
    pub timeout: Duration,
    pub expiry_warning: Duration,
}

#[derive(Debug)]
pub enum RuleSource {
    Path(PathBuf),
    Url(Url),
}

impl SurveySettings {
    /// The servers that the survey itself asks.
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        let rules =
            self.rules.iter().filter_map(|source| if let RuleSource::Url(url) = source { Some(url) } else { None });
        rules.chain(&self.rdap).map(host_of).chain(self.whois.iter().map(|(host, _)| &**host))
    }
}

/// `whois.example` or `whois.example:4343`
pub fn whois_server(text: &str) -> Option<(String, u16)> {
    let url = Url::parse(&format!("whois://{}", text.trim().trim_start_matches("whois://"))).ok()?;
    Some((url.host_str().filter(|_| url.path().len() < 2)?.to_ascii_lowercase(), url.port().unwrap_or(43)))
}

fn resolver(key: &str, node: &Node) -> Result<SocketAddr, Problem> {
    let text = values::string(key, node)?;
    let address = text.parse().or_else(|_| text.parse::<IpAddr>().map(|ip| (ip, 53).into()));
    address.map_err(|_| {
        Problem::at(&node.place, "a resolver must be an address").help("write \"192.0.2.53\", or \"127.0.0.1:5353\"")
    })
}

fn existing(key: &str, node: &Node, folder: &Path) -> Result<PathBuf, Problem> {
    let path = folder.join(values::nonempty_string(key, node)?);
    path.metadata().map_err(|error| super::unreadable(&path, node, &error)).map(|_| path)
}

fn web_address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// The `_plugin` of a survey's records.
pub const SURVEY_PLUGIN: &str = "survey";

/// `false` is none.
fn server<T>(table: &mut Table, key: &'static str, usual: &str, parse: fn(&str) -> Option<T>) -> Option<T> {
    let read = |key: &str, node: &Node| match values::flag(key, node) {
        Ok(is_on) => Ok(parse(usual).filter(|_| is_on)),
        _ => parse(&values::string(key, node)?).map(Some).ok_or_else(|| {
            Problem::at(&node.place, format_args!("`{key}` names no server"))
                .help(format_args!("write one such as \"{usual}\", or false"))
        }),
    };
    table.get(key, read).unwrap_or_else(|| parse(usual))
}

pub fn read(root: &mut Table, folder: &Path) -> Option<SurveySettings> {
    let mut table = Table::new(root.get("survey", values::table)?, root.problems);
    let [http, page, technologies, dns, tls, findings] = ["http", "page", "technologies", "dns", "tls", "findings"]
        .map(|part| table.get(part, values::flag).unwrap_or(true));
    let source = |key: &str, node: &Node| match web_address(&values::string(key, node)?) {
        Some(url) => Ok(RuleSource::Url(url)),
        None => existing(key, node, folder).map(RuleSource::Path),
    };
    let rate = table.get("registration_rate", values::rate).unwrap_or(Some(1.0));
    let settings = SurveySettings {
        http,
        page,
        technologies,
        dns,
        tls,
        findings,
        registration: table.get("registration", values::flag).unwrap_or(false),
        rules: table.list("rules", source).unwrap_or_default(),
        resolvers: table.list("resolvers", resolver).unwrap_or_default(),
        geoip: table.list("geoip", |key, node| existing(key, node, folder)).unwrap_or_default(),
        rdap: server(&mut table, "rdap", "https://data.iana.org/rdap/dns.json", web_address),
        whois: server(&mut table, "whois", "whois.iana.org", whois_server),
        registration_gap: rate.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(1.0 / rate)),
        timeout: table.get("timeout", values::time_limit).unwrap_or(Duration::from_secs(10)),
        expiry_warning: table.get("expiry_warning", values::duration).unwrap_or(Duration::from_secs(21 * 86_400)),
    };
    table.finish();
    Some(settings)
}
