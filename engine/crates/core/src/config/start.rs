//! Seeds, sitemaps and inputs, and what follows from them: the default scope, and which hosts the config names.
//!
//! A `seeds_file` and an input's file are checked here line by line, but their URLs are never all held in memory.

mod files;

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use anyhow::Context;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::input::{self, Input, RowUses};
use super::problems::{Problem, Problems};
use super::schemes::Schemes;
use super::seed_file::SeedFile;
use super::table::Table;
use super::tree::Node;
use super::{seeds, values};
use crate::policy::domain::{HostSet, host_of, strip_login};
use crate::policy::scope::{Domains, Scope};

const URL_HELP: &str = "write a whole URL, such as \"https://shop.example/\", or just a domain";

/// The URLs that a crawl starts from.
#[derive(Debug, Default)]
pub struct StartUrls {
    /// The seeds that are not in the file.
    seeds: Vec<Url>,
    file: Option<SeedFile>,
    /// The number of seeds, including those in the file.
    pub seed_count: u64,
    /// The `[[input]]` tables, in the config's order.
    pub inputs: Vec<Input>,
    /// The number of requests that the inputs make.
    pub input_row_count: u64,
    /// The scheme, host and port of each input whose host does not come from its rows.
    input_origins: Vec<Url>,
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
    /// Warnings about the seed file and the inputs' files.
    pub warnings: Vec<String>,
}

impl StartUrls {
    /// Returns the problem of a crawl that has no first request.
    pub fn nowhere_to_start() -> Problem {
        let help = "under [crawl], add seeds = [\"https://shop.example/\"], or seeds_file, or sitemaps; or add \
                    an [[input]] table; or add allowed_domains, and a plugin that has a `start` hook";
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

    /// Returns the URLs whose hosts are written in the config itself.
    pub(super) fn written_urls(&self) -> impl Iterator<Item = &Url> {
        self.seeds.iter().chain(&self.sitemaps).chain(&self.input_origins)
    }

    /// Calls `visit` with each seed in the seed file, without its login. It skips bad lines, which were reported when
    /// the config was resolved.
    pub fn each_file_seed(&self, mut visit: impl FnMut(Url) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let context = || format!("cannot read {}", file.path.display());
        let result = file.read(|list| {
            for entry in list.entries {
                if let Ok(mut url) = seeds::parse_with_fragment(&entry.with_context(context)?.text) {
                    strip_login(&mut url);
                    visit(url)?;
                }
            }
            Ok(())
        });
        result.with_context(context)?
    }

    fn is_empty(&self) -> bool {
        self.seed_count == 0 && self.input_row_count == 0 && self.sitemaps.is_empty()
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

/// Reads `[[input]]`, and the keys of `[crawl]` that say where the crawl starts and which domains it may reach.
///
/// `seed_flags` are the values of `--seed`, which replace every other starting point if there are any. `None` is for
/// work that does not crawl, and so needs nowhere to start.
pub fn read(root: &mut Table, crawl: &mut Table, seed_flags: Option<&[String]>, folder: &Path) -> StartSettings {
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
    let row_uses = RowUses::find(root);
    let inputs = input::read(root, folder, &row_uses);
    let input_origins: Vec<Url> = inputs.iter().filter_map(|input| input.fixed_origin()).collect();
    for url in seeds.iter().chain(&sitemaps).chain(&input_origins) {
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
            for url in input_origins {
                settings.add_input_origin(url);
            }
            settings.add_files(file_node, inputs, folder, problems);
            // An input with a problem has been left out, and its columns with it.
            if problems.count() == problems_before {
                row_uses.check_step_columns(&settings.urls.inputs, problems);
            }
        }
        Some(seed_flags) => settings.add_seed_flags(seed_flags, problems),
    }

    // A bad seed has been reported already, and needs no second message.
    let has_bad_seed = problems.count() > problems_before;
    settings.read_allowed_domains(crawl);
    if seed_flags.is_some() && settings.urls.is_empty() && !has_bad_seed {
        match settings.scope.domains {
            Domains::Starting => problems.add(StartUrls::nowhere_to_start()),
            Domains::Any | Domains::Listed(_) => settings.urls.needs_start_hook = true,
        }
    }
    settings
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

    fn add_input_origin(&mut self, mut url: Url) {
        self.urls.take_login(&mut url);
        self.scope.starting.insert(host_of(&url));
        self.urls.input_origins.push(url);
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
