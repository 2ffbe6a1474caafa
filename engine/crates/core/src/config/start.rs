//! Seeds and sitemaps, and what follows from them: the default scope, and which hosts the config names.
//!
//! A `seeds_file` is checked here line by line, but its URLs are never all held in memory.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::{fmt, io};

use anyhow::Context;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::problems::{Problem, Problems};
use super::schemes::Schemes;
use super::seed_file::SeedFile;
use super::seed_list::{Entry, List};
use super::table::Table;
use super::tree::Node;
use super::{seeds, values};
use crate::policy::domain::{HostSet, host_of, is_address, is_localhost, strip_login};
use crate::policy::scope::{Domains, Scope};
use crate::policy::traps::MAX_URL_BYTES;
use crate::text;

/// How many of a seed file's bad lines get a warning each.
const MAX_BAD_LINES_SHOWN: usize = 10;
/// How many characters of a bad line its warning shows.
const MAX_BAD_LINE_WIDTH: usize = 80;
/// How many valid origins are remembered while a seed file is checked.
const MAX_CACHED_ORIGINS: usize = 200_000;
const URL_HELP: &str = "write a whole URL, such as \"https://shop.example/\", or just a domain";

/// The URLs that a crawl starts from.
#[derive(Debug, Default)]
pub struct StartUrls {
    /// The seeds that are not in the file.
    seeds: Vec<Url>,
    file: Option<SeedFile>,
    /// The number of seeds, including those in the file.
    pub seed_count: u64,
    /// The sitemaps that the config names.
    pub sitemaps: Vec<Url>,
    /// The seeds that `--seed` flags gave, sorted and without their fragments.
    pub seed_flags: Vec<String>,
    /// The user name and password that a seed was written with, by host. They are taken out of the URL, because URLs
    /// are stored.
    pub logins: HashMap<String, SeedLogin>,
    /// The schemes of these URLs and of the logins' URLs.
    pub schemes: Schemes,
    /// Whether the config has no start URL but has `allowed_domains`, so that it is valid if a plugin has `start`.
    pub needs_start_hook: bool,
}

/// The `user:password@` part of a seed or a sitemap. `Debug` does not show the password.
pub struct SeedLogin {
    /// The user name, decoded.
    pub user: String,
    /// The password, decoded.
    pub password: String,
    /// Whether it was written in an `http://` URL, so that the user has asked for it to be sent without TLS.
    pub allows_plain_http: bool,
}

impl fmt::Debug for SeedLogin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.user)
    }
}

/// The start URLs, and the settings that are derived from them.
pub struct StartSettings {
    /// The seeds and sitemaps.
    pub urls: StartUrls,
    /// The hosts that belong to the crawl.
    pub scope: Scope,
    /// The hosts that the user named, which may have private addresses and be sent configured headers.
    pub named_hosts: HostSet,
    /// Warnings about the seed file.
    pub warnings: Vec<String>,
}

impl StartUrls {
    /// Returns the problem of a crawl that has no first request.
    pub fn nowhere_to_start() -> Problem {
        let help = "under [crawl], add seeds = [\"https://shop.example/\"], or seeds_file, or sitemaps; or add \
                    allowed_domains, and a plugin that has a `start` hook";
        Problem::new("the crawl has nowhere to start").help(help)
    }

    /// Returns the seeds from the `seeds` key or from `--seed` flags.
    pub fn seeds(&self) -> &[Url] {
        &self.seeds
    }

    /// Returns a hash of the seed file's bytes, if there is a seed file.
    pub fn file_digest(&self) -> Option<u64> {
        self.file.as_ref().map(|file| file.content.digest)
    }

    /// Streams the seeds in the seed file. It skips bad lines, which were reported when the config was resolved.
    pub fn file_seeds(&self) -> anyhow::Result<impl Iterator<Item = anyhow::Result<Url>> + Send> {
        let urls = match &self.file {
            Some(file) => Some(stream_urls(file)?),
            None => None,
        };
        Ok(urls.into_iter().flatten())
    }

    /// Moves the URL's user name and password, if it has them, to `logins`.
    fn take_login(&mut self, url: &mut Url) {
        if url.username().is_empty() && url.password().is_none() {
            return;
        }
        let user = percent_decode(url.username());
        let password = percent_decode(url.password().unwrap_or_default());
        let allows_plain_http = url.scheme() == "http";
        self.logins.insert(host_of(url).to_owned(), SeedLogin { user, password, allows_plain_http });
        strip_login(url);
    }
}

fn percent_decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Streams the valid URLs in `file`, without their logins.
fn stream_urls(file: &SeedFile) -> anyhow::Result<impl Iterator<Item = anyhow::Result<Url>> + Send> {
    let context = || format!("cannot read {}", file.path.display());
    let list = file.list().with_context(context)?;
    Ok(list.entries.filter_map(move |entry| match entry.with_context(context) {
        Ok(entry) => {
            let mut url = seeds::parse_with_fragment(&entry.text).ok()?;
            strip_login(&mut url);
            Some(Ok(url))
        }
        Err(error) => Some(Err(error)),
    }))
}

/// Reads the keys of `[crawl]` that say where the crawl starts and which domains it may reach.
///
/// `seed_flags` are the values of `--seed`, which replace every other starting point if there are any. `None` is for
/// work that does not crawl, and so needs nowhere to start.
pub fn read(_root: &mut Table, crawl: &mut Table, seed_flags: Option<&[String]>, folder: &Path) -> StartSettings {
    let problems = crawl.problems;
    let problems_before = problems.count();
    let mut settings = StartSettings {
        urls: StartUrls::default(),
        scope: Scope { domains: Domains::Starting, starting: HostSet::default() },
        named_hosts: HostSet::default(),
        warnings: Vec::new(),
    };

    let seeds = crawl.list("seeds", start_url).unwrap_or_default();
    let sitemaps = crawl.list("sitemaps", start_url).unwrap_or_default();
    let file_node = crawl.node("seeds_file");
    for url in seeds.iter().chain(&sitemaps) {
        settings.named_hosts.insert(host_of(url));
        settings.urls.schemes.add_start_url(url);
    }

    match seed_flags {
        None => {}
        Some([]) => {
            for url in seeds {
                settings.add_seed(url);
            }
            for url in sitemaps {
                settings.add_sitemap(url);
            }
            if let Some(node) = file_node
                && let Err(problem) = settings.add_seed_file(node, folder)
            {
                problems.add(problem);
            }
        }
        Some(seed_flags) => settings.add_seed_flags(seed_flags, problems),
    }

    // A bad seed has been reported already, and needs no second message.
    let has_bad_seed = problems.count() > problems_before;
    let has_start_url = settings.urls.seed_count > 0 || !settings.urls.sitemaps.is_empty();
    settings.read_allowed_domains(crawl);
    if seed_flags.is_some() && !has_start_url && !has_bad_seed {
        match settings.scope.domains {
            Domains::Starting => problems.add(StartUrls::nowhere_to_start()),
            Domains::Any | Domains::Listed(_) => settings.urls.needs_start_hook = true,
        }
    }
    settings
}

/// The result of checking the lines of a seed file.
#[derive(Default)]
struct SeedFileReport {
    good_lines: u64,
    bad_lines: u64,
    /// A warning for each of the first bad lines.
    bad_line_warnings: Vec<String>,
    /// A warning, if the column of URLs had to be guessed.
    column_warning: Option<String>,
}

impl StartSettings {
    fn add_seed(&mut self, mut url: Url) {
        self.urls.take_login(&mut url);
        self.scope.starting.insert(host_of(&url));
        self.urls.seeds.push(url);
        self.urls.seed_count += 1;
    }

    fn add_sitemap(&mut self, mut url: Url) {
        url.set_fragment(None);
        self.urls.take_login(&mut url);
        self.scope.starting.insert(host_of(&url));
        self.urls.sitemaps.push(url);
    }

    fn add_seed_flags(&mut self, seed_flags: &[String], problems: &Problems) {
        for text in seed_flags {
            match seeds::parse_with_fragment(text) {
                Ok(url) => {
                    self.named_hosts.insert(host_of(&url));
                    self.add_seed(url);
                }
                Err(reason) => {
                    problems.add(Problem::new(format_args!("`--seed {text}` cannot be used: {reason}")).help(URL_HELP));
                }
            }
        }
        self.urls.schemes.add_seed_flags(&self.urls.seeds);
        self.urls.seed_flags = self.urls.seeds.iter().map(|url| url[..Position::AfterQuery].to_owned()).collect();
        self.urls.seed_flags.sort();
    }

    /// Opens and checks the seed file that `node` names. Bad lines are only warnings, unless no start URL is left.
    fn add_seed_file(&mut self, node: &Node, folder: &Path) -> Result<(), Problem> {
        let path = values::path("seeds_file", node, folder)?;
        let name = path.display();
        let unreadable = |error| values::unreadable_file(&path, node, &error);

        let file = SeedFile::open(&path).map_err(unreadable)?;
        if file.content.is_binary {
            let problem = Problem::at(&node.location, format_args!("{name} is a spreadsheet or an archive, not text"));
            return Err(problem.help("save the spreadsheet as CSV, or unpack the archive"));
        }

        let report = self.scan_seed_file(&file).map_err(unreadable)?;
        self.urls.file = Some(file);
        self.urls.seed_count += report.good_lines;
        if report.good_lines == 0 && self.urls.seeds.is_empty() && self.urls.sitemaps.is_empty() {
            let example = match report.bad_line_warnings.first() {
                Some(warning) => format!(" ({warning})"),
                None => String::new(),
            };
            let help = "write one URL or domain on each line, or give the table a column named url";
            return Err(Problem::at(&node.location, format_args!("{name} lists no URL{example}")).help(help));
        }

        self.warnings.extend(report.bad_line_warnings);
        if report.bad_lines > MAX_BAD_LINES_SHOWN as u64 {
            self.warnings.push(format!("{name}: skipped {} in all", text::counted(report.bad_lines, "bad line")));
        }
        if let Some(warning) = report.column_warning {
            self.warnings.push(format!("{name}: {warning}"));
        }
        Ok(())
    }

    /// Checks every line of a seed file, and adds the host and login of each good one.
    fn scan_seed_file(&mut self, file: &SeedFile) -> io::Result<SeedFileReport> {
        let List { entries, column_warning } = file.list()?;
        let mut report = SeedFileReport { column_warning, ..SeedFileReport::default() };

        // Parsing every URL would be most of the time that a resume takes, so each origin is parsed only once.
        let mut valid_origins: HashSet<Box<str>> = HashSet::new();
        for entry in entries {
            let Entry { line, text } = entry?;
            let origin = simple_origin(&text);
            if origin.is_some_and(|origin| valid_origins.contains(origin)) {
                report.good_lines += 1;
                continue;
            }

            match seeds::parse_url(&text) {
                Ok(url) => {
                    report.good_lines += 1;
                    self.add_host_from_file(url);
                    if let Some(origin) = origin
                        && valid_origins.len() < MAX_CACHED_ORIGINS
                    {
                        valid_origins.insert(origin.into());
                    }
                }
                Err(reason) => {
                    report.bad_lines += 1;
                    if report.bad_line_warnings.len() < MAX_BAD_LINES_SHOWN {
                        let excerpt = text::clip(&text, MAX_BAD_LINE_WIDTH);
                        let warning = format!("{}:{line}: skipped `{excerpt}`: {reason}", file.path.display());
                        report.bad_line_warnings.push(warning);
                    }
                }
            }
        }
        Ok(report)
    }

    /// Adds the host of a URL in the seed file to the scope. It counts as named only if it is an IP address or
    /// localhost, because a domain in a long list could resolve to a private address without the user knowing.
    fn add_host_from_file(&mut self, mut url: Url) {
        self.urls.take_login(&mut url);
        self.urls.schemes.add_listed_seed(&url);
        let host = host_of(&url);
        self.scope.starting.insert(host);
        if is_address(host) || is_localhost(host) {
            self.named_hosts.insert(host);
        }
    }

    /// Reads `allowed_domains`, which replaces the default scope of the starting hosts.
    fn read_allowed_domains(&mut self, crawl: &mut Table) {
        let entries = crawl.list("allowed_domains", allowed_domain).unwrap_or_default();
        if entries.is_empty() {
            return;
        }

        let mut allows_any = false;
        let mut domains = HostSet::default();
        for entry in entries {
            match entry {
                AllowedDomain::Any => allows_any = true,
                AllowedDomain::Named(domain) => {
                    domains.insert_exactly(&domain);
                    self.named_hosts.insert(&domain);
                }
            }
        }
        self.scope.domains = if allows_any { Domains::Any } else { Domains::Listed(domains) };
    }
}

/// Returns the part of `text` before its path, if `text` is so simple that it is a valid seed whenever that part is.
fn simple_origin(text: &str) -> Option<&str> {
    let after_scheme = text.strip_prefix("https://").or_else(|| text.strip_prefix("http://"))?;
    // A space or a comma may be the start of a second URL.
    if text.len() > MAX_URL_BYTES || memchr::memchr2(b' ', b',', after_scheme.as_bytes()).is_some() {
        return None;
    }

    let authority_length = after_scheme.find('/')?;
    if authority_length == 0 {
        return None;
    }
    let scheme_length = text.len() - after_scheme.len();
    Some(&text[..scheme_length + authority_length])
}

fn start_url(key: &str, node: &Node) -> Result<Url, Problem> {
    let text = values::string(key, node)?;
    seeds::parse_with_fragment(&text).map_err(|reason| {
        Problem::at(&node.location, format_args!("this entry of `{key}` cannot be used: {reason}")).help(URL_HELP)
    })
}

/// An entry of `allowed_domains`.
enum AllowedDomain {
    /// `"*"`, which allows every domain.
    Any,
    Named(String),
}

fn allowed_domain(key: &str, node: &Node) -> Result<AllowedDomain, Problem> {
    let text = values::string(key, node)?;
    if text == "*" {
        return Ok(AllowedDomain::Any);
    }
    let Some(domain) = values::parse_domain(&text) else {
        let help = "write a host, such as \"shop.example\"; to keep to a path, use `include`";
        return Err(Problem::at(&node.location, format_args!("`{text}` is not a domain")).help(help));
    };
    Ok(AllowedDomain::Named(domain))
}
