//! Seeds and sitemaps, and what follows from them: the default scope, and which hosts the config names.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Context;
use percent_encoding::percent_decode_str;
use url::Url;

use super::problems::Problem;
use super::seed_file::SeedFile;
use super::seed_list::{Entry, List};
use super::table::Table;
use super::tree::Node;
use super::{seeds, values};
use crate::policy::domain::{HostSet, host_of, is_address, is_localhost, strip_login};
use crate::policy::scope::{Domains, Scope};
use crate::policy::traps::MAX_URL_BYTES;
use crate::text;

const BAD_LINES_SHOWN: usize = 10;
const ORIGINS_REMEMBERED: usize = 200_000;

#[derive(Debug, Default)]
pub struct StartUrls {
    /// Those that are not in the file.
    seeds: Vec<Url>,
    file: Option<SeedFile>,
    pub seed_count: u64,
    pub sitemaps: Vec<Url>,
    /// The seeds that `--seed` gave, sorted.
    pub flags: Vec<String>,
    /// The user name and password that a seed was written with, by host. They are kept out of the URL, which is stored.
    pub logins: HashMap<String, (String, String)>,
}

pub struct Reading {
    pub start: StartUrls,
    pub scope: Scope,
    pub named: HostSet,
    pub warnings: Vec<String>,
}

impl StartUrls {
    pub fn seeds(&self) -> &[Url] {
        &self.seeds
    }

    pub fn file_digest(&self) -> Option<u64> {
        self.file.as_ref().map(|file| file.content.digest)
    }

    /// The seeds in the file.
    pub fn listed(&self) -> anyhow::Result<impl Iterator<Item = anyhow::Result<Url>> + Send> {
        let context =
            || format!("cannot read {}", self.file.as_ref().map_or(Path::new(""), |file| &file.path).display());
        let list = self.file.as_ref().map(SeedFile::list).transpose().with_context(context)?;
        let url = |entry: Entry| {
            let mut url = seeds::parse_url(&entry.text).ok()?;
            strip_login(&mut url);
            Some(url)
        };
        let entries = list.into_iter().flat_map(|list| list.entries);
        Ok(entries.filter_map(move |entry| entry.with_context(context).map(url).transpose()))
    }

    fn without_login(&mut self, mut url: Url) -> Url {
        if !url.username().is_empty() || url.password().is_some() {
            let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
            self.logins
                .insert(host_of(&url).to_owned(), (decode(url.username()), decode(url.password().unwrap_or_default())));
            strip_login(&mut url);
        }
        url
    }
}

/// `replacements` are `--seed` flags, which stand in for every other starting point. With None, none is wanted.
pub fn read(crawl: &mut Table, replacements: Option<&[String]>, folder: &Path) -> Reading {
    let (is_crawl, replacements) = (replacements.is_some(), replacements.unwrap_or_default());
    let problems = crawl.problems;
    let problems_before = problems.count();
    let mut reading = Reading {
        start: StartUrls::default(),
        scope: Scope { domains: Domains::Starting, starting: HostSet::default() },
        named: HostSet::default(),
        warnings: Vec::new(),
    };
    let seeds = crawl.list("seeds", url).unwrap_or_default();
    let sitemaps = crawl.list("sitemaps", url).unwrap_or_default();
    seeds.iter().chain(&sitemaps).for_each(|url| reading.named.insert(host_of(url)));
    let file = crawl.node("seeds_file");
    if is_crawl && replacements.is_empty() {
        seeds.into_iter().for_each(|url| reading.add_seed(url));
        for url in sitemaps {
            reading.scope.starting.insert(host_of(&url));
            let url = reading.start.without_login(url);
            reading.start.sitemaps.push(url);
        }
        file.and_then(|node| problems.keep(reading.add_file(node, folder)));
    }
    for text in replacements {
        let url = seeds::parse_url(text)
            .map_err(|reason| bad_url(Problem::new(format_args!("`--seed {text}` cannot be used: {reason}"))));
        if let Some(url) = problems.keep(url) {
            reading.named.insert(host_of(&url));
            reading.add_seed(url);
        }
    }
    if !replacements.is_empty() {
        reading.start.flags = reading.start.seeds.iter().map(Url::to_string).collect();
        reading.start.flags.sort();
    }
    if is_crawl
        && reading.start.seed_count == 0
        && reading.start.sitemaps.is_empty()
        && problems.count() == problems_before
    {
        let help = "under [crawl], add seeds = [\"https://shop.example/\"], or seeds_file, or sitemaps";
        problems.add(Problem::new("the crawl has nowhere to start").help(help));
    }

    let allowed = crawl.list("allowed_domains", allowed_domain).unwrap_or_default();
    let mut listed = HostSet::default();
    for domain in allowed.iter().flatten() {
        listed.insert_exactly(domain);
        reading.named.insert(domain);
    }
    if allowed.contains(&None) {
        reading.scope.domains = Domains::Any;
    } else if !allowed.is_empty() {
        reading.scope.domains = Domains::Listed(listed);
    }
    reading
}

impl Reading {
    fn add_seed(&mut self, url: Url) {
        let url = self.start.without_login(url);
        self.scope.starting.insert(host_of(&url));
        self.start.seeds.push(url);
        self.start.seed_count += 1;
    }

    fn add_file(&mut self, node: &Node, folder: &Path) -> Result<(), Problem> {
        let path = folder.join(values::nonempty_string("seeds_file", node)?);
        let (name, unreadable) = (path.display(), |error| super::unreadable(&path, node, &error));
        let file = SeedFile::open(&path).map_err(unreadable)?;
        if file.content.is_binary {
            let help = "save the spreadsheet as CSV, or unpack the archive";
            return Err(
                Problem::at(&node.place, format_args!("{name} is a spreadsheet or an archive, not text")).help(help)
            );
        }
        let (mut good, mut bad, mut lines, mut origins) = (0, 0, Vec::new(), HashSet::<Box<str>>::new());
        let List { entries, doubt } = file.list().map_err(unreadable)?;
        for entry in entries {
            let Entry { line, text } = entry.map_err(unreadable)?;
            let origin = plain_origin(&text);
            if origin.is_some_and(|origin| origins.contains(origin)) {
                good += 1;
                continue;
            }
            match seeds::parse_url(&text).map(|url| self.start.without_login(url)) {
                Ok(url) => {
                    good += 1;
                    origins.extend(origin.filter(|_| origins.len() < ORIGINS_REMEMBERED).map(Box::from));
                    self.scope.starting.insert(host_of(&url));
                    if is_address(host_of(&url)) || is_localhost(host_of(&url)) {
                        self.named.insert(host_of(&url));
                    }
                }
                Err(reason) => {
                    bad += 1;
                    if bad <= BAD_LINES_SHOWN {
                        lines.push(format!("{name}:{line}: skipped `{}`: {reason}", text::clip(&text, 80)));
                    }
                }
            }
        }
        (self.start.file, self.start.seed_count) = (Some(file), self.start.seed_count + good);
        if good == 0 && self.start.seeds.is_empty() && self.start.sitemaps.is_empty() {
            let example = lines.first().map_or(String::new(), |line| format!(" ({line})"));
            let help = "write one URL or domain on each line, or give the table a column named url";
            return Err(Problem::at(&node.place, format_args!("{name} lists no URL{example}")).help(help));
        }
        lines.extend(
            (bad > BAD_LINES_SHOWN)
                .then(|| format!("{name}: skipped {} in all", text::counted(bad as u64, "bad line"))),
        );
        self.warnings.extend(lines.into_iter().chain(doubt.map(|doubt| format!("{name}: {doubt}"))));
        Ok(())
    }
}

/// The scheme and host of a URL that is good if those are. Parsing the rest would be most of the time that a resume takes.
fn plain_origin(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("https://").or_else(|| text.strip_prefix("http://"))?;
    let is_plain = text.len() <= MAX_URL_BYTES && memchr::memchr2(b' ', b',', rest.as_bytes()).is_none();
    rest.find('/').filter(|&at| at > 0 && is_plain).map(|at| &text[..text.len() - rest.len() + at])
}

fn bad_url(problem: Problem) -> Problem {
    problem.help("write a whole URL, such as \"https://shop.example/\", or just a domain")
}

fn url(key: &str, node: &Node) -> Result<Url, Problem> {
    seeds::parse_url(&values::string(key, node)?).map_err(|reason| {
        bad_url(Problem::at(&node.place, format_args!("this entry of `{key}` cannot be used: {reason}")))
    })
}

/// None is any domain.
fn allowed_domain(key: &str, node: &Node) -> Result<Option<String>, Problem> {
    let text = values::string(key, node)?;
    let help = "write a host, such as \"shop.example\"; to keep to a path, use `include`";
    let problem = || Problem::at(&node.place, format_args!("`{text}` is not a domain")).help(help);
    if text == "*" { Ok(None) } else { values::domain(&text).map(Some).ok_or_else(problem) }
}
