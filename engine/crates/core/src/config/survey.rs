//! `[survey]`, which makes each seed a site to learn about. Files that it names must exist, but are not read here.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use url::Url;

use super::problems::Problem;
use super::table::Table;
use super::tree::Node;
use super::values;
use crate::policy::domain::host_of;

/// The `_plugin` field of a survey's records. No plugin may have this name.
pub const SURVEY_PLUGIN: &str = "survey";

const DNS_PORT: u16 = 53;
const WHOIS_PORT: u16 = 43;
const DEFAULT_RDAP_SERVER: &str = "https://data.iana.org/rdap/dns.json";
const DEFAULT_WHOIS_SERVER: &str = "whois.iana.org";
const DEFAULT_REGISTRATION_GAP: Duration = Duration::from_secs(1);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_EXPIRY_WARNING: Duration = Duration::from_secs(21 * 86_400);

/// The `[survey]` table.
#[derive(Debug)]
pub struct SurveySettings {
    /// Whether redirects, headers and cookies are recorded.
    pub http: bool,
    /// Whether what the page says about its site is recorded.
    pub page: bool,
    /// Whether technologies are detected.
    pub technologies: bool,
    /// Whether DNS records are looked up.
    pub dns: bool,
    /// Whether certificates are recorded.
    pub tls: bool,
    /// Whether findings, such as a missing header, are recorded.
    pub findings: bool,
    /// Whether each domain's registry is asked about it.
    pub registration: bool,
    /// Where the configured rules for detecting technologies are.
    pub rules: Vec<RuleSource>,
    /// The DNS servers to ask. If there are none, the system's are used.
    pub resolvers: Vec<SocketAddr>,
    /// Files in MaxMind's format, which give the location and network of an address.
    pub geoip: Vec<PathBuf>,
    /// The URL of an RDAP server, or of a list of servers if it ends in `.json`. `None` turns RDAP off.
    pub rdap: Option<Url>,
    /// The host and port of the first WHOIS server to ask. `None` turns WHOIS off.
    pub whois: Option<(String, u16)>,
    /// The minimum time between requests to one registry.
    pub registration_interval: Duration,
    /// The time limit for each look-up.
    pub timeout: Duration,
    /// How near an expiry must be to count as a finding.
    pub expiry_warning: Duration,
}

/// A source of rules for detecting technologies.
#[derive(Debug)]
pub enum RuleSource {
    /// A file or a folder.
    Path(PathBuf),
    /// A URL to download.
    Url(Url),
}

impl SurveySettings {
    /// Returns the hosts of the rule, RDAP and WHOIS servers, which the survey itself sends requests to.
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        let rule_hosts = self.rules.iter().filter_map(|source| match source {
            RuleSource::Url(url) => Some(host_of(url)),
            RuleSource::Path(_) => None,
        });
        let rdap_host = self.rdap.as_ref().map(host_of);
        let whois_host = self.whois.as_ref().map(|(host, _)| host.as_str());
        rule_hosts.chain(rdap_host).chain(whois_host)
    }
}

/// Parses a WHOIS server, such as `whois.example` or `whois.example:4343`, into its host and port.
pub fn parse_whois_server(text: &str) -> Option<(String, u16)> {
    let authority = text.trim().trim_start_matches("whois://");
    let url = Url::parse(&format!("whois://{authority}")).ok()?;
    if !matches!(url.path(), "" | "/") {
        return None;
    }
    let host = url.host_str()?.to_ascii_lowercase();
    Some((host, url.port().unwrap_or(WHOIS_PORT)))
}

/// Reads `[survey]`. It returns `None` if the config has no such table.
pub fn read(root: &mut Table, folder: &Path) -> Option<SurveySettings> {
    let node = root.get("survey", values::table)?;
    let mut table = Table::new(node, root.problems);
    let settings = SurveySettings {
        http: table.get("http", values::flag).unwrap_or(true),
        page: table.get("page", values::flag).unwrap_or(true),
        technologies: table.get("technologies", values::flag).unwrap_or(true),
        dns: table.get("dns", values::flag).unwrap_or(true),
        tls: table.get("tls", values::flag).unwrap_or(true),
        findings: table.get("findings", values::flag).unwrap_or(true),
        registration_interval: table.get("registration_rate", request_gap).unwrap_or(DEFAULT_REGISTRATION_GAP),
        registration: table.get("registration", values::flag).unwrap_or(false),
        rules: table.list("rules", |key, node| rule_source(key, node, folder)).unwrap_or_default(),
        resolvers: table.list("resolvers", resolver).unwrap_or_default(),
        geoip: table.list("geoip", |key, node| existing_path(key, node, folder)).unwrap_or_default(),
        rdap: read_server(&mut table, "rdap", DEFAULT_RDAP_SERVER, values::parse_http_url),
        whois: read_server(&mut table, "whois", DEFAULT_WHOIS_SERVER, parse_whois_server),
        timeout: table.get("timeout", values::time_limit).unwrap_or(DEFAULT_TIMEOUT),
        expiry_warning: table.get("expiry_warning", values::duration).unwrap_or(DEFAULT_EXPIRY_WARNING),
    };
    table.finish();
    Some(settings)
}

/// Reads a rate, and returns the time between two requests at that rate.
fn request_gap(key: &str, node: &Node) -> Result<Duration, Problem> {
    match values::rate(key, node)? {
        Some(rate) => Ok(Duration::from_secs_f64(1.0 / rate)),
        None => Ok(Duration::ZERO),
    }
}

fn rule_source(key: &str, node: &Node, folder: &Path) -> Result<RuleSource, Problem> {
    let text = values::string(key, node)?;
    match values::parse_http_url(&text) {
        Some(url) => Ok(RuleSource::Url(url)),
        None => existing_path(key, node, folder).map(RuleSource::Path),
    }
}

/// Reads the IP address of a DNS server, with or without a port.
fn resolver(key: &str, node: &Node) -> Result<SocketAddr, Problem> {
    let text = values::string(key, node)?;
    if let Ok(address) = text.parse::<SocketAddr>() {
        return Ok(address);
    }
    if let Ok(ip) = text.parse::<IpAddr>() {
        return Ok(SocketAddr::new(ip, DNS_PORT));
    }
    let help = "write \"192.0.2.53\", or \"127.0.0.1:5353\"";
    Err(Problem::at(&node.location, "a resolver must be an address").help(help))
}

fn existing_path(key: &str, node: &Node, folder: &Path) -> Result<PathBuf, Problem> {
    let path = values::path(key, node, folder)?;
    match path.metadata() {
        Ok(_) => Ok(path),
        Err(error) => Err(values::unreadable_file(&path, node, &error)),
    }
}

/// Reads a key that names a server. `false` gives `None`, and `true` or an absent key gives the `default` server.
fn read_server<T>(table: &mut Table, key: &'static str, default: &str, parse: fn(&str) -> Option<T>) -> Option<T> {
    let Some(node) = table.node(key) else { return parse(default) };
    match values::flag(key, node) {
        Ok(true) => parse(default),
        Ok(false) => None,
        Err(_) => {
            let server = table.problems.ok_or_record(named_server(key, node, default, parse));
            server.or_else(|| parse(default))
        }
    }
}

fn named_server<T>(key: &str, node: &Node, example: &str, parse: fn(&str) -> Option<T>) -> Result<T, Problem> {
    let text = values::string(key, node)?;
    parse(&text).ok_or_else(|| {
        Problem::at(&node.location, format_args!("`{key}` names no server"))
            .help(format_args!("write one such as \"{example}\", or false"))
    })
}
