//! A config file and the command line's overrides, turned into checked settings. Every mistake is found before any
//! request is made, and all are reported together.

mod logins;
mod monitor;
mod outputs;
mod plugins;
mod problems;
mod render;
mod seed_file;
mod seed_list;
pub mod seeds;
mod shared;
mod sites;
mod start;
mod survey;
mod table;
mod tree;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use logins::{FormLogin, Logins};
pub use monitor::{Check, Notify, Service, Topic, Watched};
pub use outputs::{Format, OutputSpec, Target};
pub use plugins::{Code, PluginSpec, Swap};
pub use problems::{Problem, Problems, Refusal};
pub use render::RenderSpec;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
pub use sites::{PageLimit, Site, Sites};
pub use start::Start;
pub use survey::{RuleSource, SurveySettings, whois_server};
use table::Table;
pub use table::nearest;
use tree::Node;
pub use values::SLOWEST_RATE;

use crate::fetch::charset;
use crate::policy::address::AddressGuard;
use crate::policy::domain::{HostSet, host_of};
use crate::policy::identity::TRACKING_AND_SESSION_PARAMS;
use crate::policy::rate::RateLimits;
use crate::policy::retry::RetryPolicy;
use crate::policy::scope::Scope;
use crate::postgres::Address;
use crate::store::State;

#[derive(Debug)]
pub struct Config {
    pub name: String,
    pub state: State,
    /// With a database for its state, what its workers must agree on.
    pub shared: BTreeMap<String, String>,
    pub start: Start,
    pub scope: Scope,
    pub crawl: CrawlSettings,
    pub http: HttpSettings,
    pub global_rate: RateLimits,
    pub retry: RetryPolicy,
    pub sites: Sites,
    pub plugins: Vec<PluginSpec>,
    pub rendering: Option<render::Rendering>,
    pub logins: Logins,
    pub survey: Option<SurveySettings>,
    pub outputs: Vec<OutputSpec>,
    pub watched: Watched,
    pub checks: Vec<Check>,
    pub notifications: Vec<Notify>,
    pub keep_runs: Option<usize>,
    pub warnings: Vec<String>,
}

#[derive(Debug)]
pub struct CrawlSettings {
    pub discover_sitemaps: bool,
    pub ignore_params: Vec<String>,
    pub max_duration: Option<Duration>,
    pub resume_within: Option<Duration>,
    pub robots: bool,
    pub follow_links: bool,
    pub archive: bool,
    pub keep_links: bool,
    pub check_links: bool,
}

#[derive(Debug)]
pub struct HttpSettings {
    pub concurrency: usize,
    pub connect_timeout: Duration,
    pub max_body: usize,
    pub max_redirects: usize,
    pub cookies: bool,
    pub extra_roots: Vec<CertificateDer<'static>>,
    pub guard: AddressGuard,
    /// The hosts that may be sent configured headers.
    pub trusted: HostSet,
}

/// A config that has been parsed but not yet understood.
pub struct Draft {
    root: Node,
    path: PathBuf,
    problems: Problems,
    /// The dashboard needs links and responses, which are then kept unless the config says no.
    pub has_dashboard: bool,
    /// For `engine try --render`.
    pub renders_all: bool,
}

impl Draft {
    /// `overrides` are `--set` flags.
    pub fn read(path: &Path, overrides: &[String]) -> Result<Self, Refusal> {
        let bytes = std::fs::read(path).map_err(|error| {
            let help = if path.to_string_lossy().contains("://") {
                format!("to write a config for that site, run: engine init {}", path.display())
            } else {
                "check the path, or write a new config with: engine init URL".to_owned()
            };
            Problem::new(format_args!("cannot read the config {}: {error}", path.display())).help(help)
        })?;
        Self::parse(path, &charset::decode_file(&bytes), overrides)
    }

    pub fn parse(path: &Path, text: &str, overrides: &[String]) -> Result<Self, Refusal> {
        let problems = Problems::default();
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let mut root = tree::parse(path.display().to_string(), text, &problems);
        overrides.iter().for_each(|assignment| root.set("--set", assignment, &problems));
        problems.verdict()?;
        Ok(Self { root, path: path.to_owned(), problems, has_dashboard: false, renders_all: false })
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    fn name_and_state(&self, root: &mut Table) -> (String, State) {
        let name = root.get("name", |key, node| match values::nonempty_string(key, node)? {
            name if name.contains(['/', '\\']) || name.starts_with('.') => {
                Err(Problem::at(&node.place, "`name` cannot be a path")
                    .help("use a plain word; to choose where state is kept, set `state`"))
            }
            name => Ok(name),
        });
        let name = name.unwrap_or_else(|| self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned());
        let mut state = State { folder: self.folder().join(".engine").join(&name), database: None };
        root.get("state", |key, node| {
            let help = "write a folder such as \".engine/prices\", or postgres://user:${PASSWORD}@host:5432/database";
            let unusable = |reason: &str| {
                Problem::at(&node.place, format_args!("this `state` cannot be used: {reason}")).help(help)
            };
            match values::nonempty_string(key, node)? {
                url if Address::is_one(&url) => {
                    state.database =
                        Some((Address::parse(&url, self.folder()).map_err(|reason| unusable(&reason))?, name.clone()))
                }
                url if url.contains("://") => return Err(unusable("it is no folder and no PostgreSQL URL")),
                folder => state.folder = self.folder().join(folder),
            }
            Ok(())
        });
        (name, state)
    }

    /// The crawl's name and state alone. Reading a stored run needs no secret, seed list or plugin.
    pub fn locate(self) -> Result<(String, State), Refusal> {
        let found = self.name_and_state(&mut Table::new(&self.root, &self.problems));
        self.problems.verdict().map(|()| found)
    }

    /// Which fields count as a change, which needs nothing else to be right.
    pub fn watched(self) -> Result<Watched, Refusal> {
        let watched = monitor::watched(&mut Table::new(&self.root, &self.problems));
        self.problems.verdict().map(|()| watched)
    }

    /// The table of a plugin that no config names.
    pub fn lone_plugin(path: &str) -> PluginSpec {
        let draft = Self::parse(Path::new(""), &format!("plugin = [{{ path = '{path}' }}]"), &[]).ok();
        draft.and_then(|draft| draft.plugins().0.pop()).expect("the table is the engine's own")
    }

    /// Everything but the plugins, as text that changes when that does.
    pub fn apart_from_plugins(&self) -> String {
        let others = self.root.entries().iter().filter(|entry| entry.key != "plugin");
        others.map(|entry| format!("{}={}", entry.key, values::json(&entry.node, &Problems::default()))).collect()
    }

    /// The plugins alone, which is all that a running crawl takes from an edited config.
    pub fn plugins(self) -> (Vec<PluginSpec>, Problems) {
        let specs = plugins::read(&mut Table::new(&self.root, &self.problems), self.folder());
        // Neither of these slips should be taken for a wish to remove a plugin.
        if self.root.entries().is_empty() {
            self.problems.add(Problem::new(format_args!("{} is empty", self.path.display())));
        }
        for entry in self.root.entries() {
            if entry.key != "plugin" && nearest(&entry.key, ["plugin"].into_iter()).is_some() {
                let problem = Problem::at(&entry.key_place, format_args!("unknown key `{}`", entry.key));
                self.problems.add(problem.help("did you mean `plugin`?"));
            }
        }
        (specs, self.problems)
    }

    /// The config may be used only if the problems, to which the caller can add, come to none.
    pub fn resolve(self, seeds: &[String]) -> (Config, Problems) {
        self.resolve_from(Some(seeds))
    }

    /// For commands that do not crawl, and so need nowhere to start.
    pub fn resolve_without_seeds(self) -> (Config, Problems) {
        self.resolve_from(None)
    }

    fn resolve_from(self, seeds: Option<&[String]>) -> (Config, Problems) {
        let mut root = Table::new(&self.root, &self.problems);
        let (name, state) = self.name_and_state(&mut root);
        let [mut crawl, mut http, mut rate, mut retry] = ["crawl", "http", "rate", "retry"].map(|key| root.table(key));

        let start::Reading { start, scope, mut named, mut warnings } = start::read(&mut crawl, seeds, self.folder());
        let mut default = Site::default();
        default.read(None, &mut crawl, &mut http, &mut rate);
        let sites = Sites::read(default, root.get("site", values::table), &self.problems);
        sites.domains().for_each(|domain| named.insert(domain));
        warnings.extend(shared_credentials(sites.default(), &named));
        let logins = logins::read(&mut root, self.folder());
        logins.hosts().for_each(|host| named.insert(host));
        let notifications = monitor::notifications(&mut root);
        notifications.iter().for_each(|notify| named.insert(host_of(&notify.webhook)));
        // With `--seed`, most of a config's sites are left out on purpose.
        let unused = sites.domains().filter(|domain| seeds.is_some_and(<[_]>::is_empty) && !scope.touches(domain));
        warnings.extend(
            unused.map(|domain| format!("[site.\"{domain}\"] matches no seed or allowed domain; is it spelt right?")),
        );

        let global = rate.get("global", values::rate).flatten();
        // Timers are coarser than a high rate's interval, so its bucket holds 20 ms of requests.
        let burst = global.map_or(1, |rate| (rate / 50.0).max(1.0) as u32);
        let survey = survey::read(&mut root, self.folder());
        let mut config = Config {
            name,
            state,
            shared: BTreeMap::new(),
            start,
            scope,
            crawl: read_crawl(&mut crawl, self.has_dashboard, survey.is_some()),
            http: read_http(&mut http, named, &sites, self.folder()),
            global_rate: RateLimits { rate: global, ceiling: None, burst, adaptive: sites.default().rate.adaptive },
            retry: read_retry(&mut retry),
            sites,
            plugins: plugins::read(&mut root, self.folder()),
            rendering: render::read(&mut root, self.folder(), self.renders_all),
            logins,
            survey,
            outputs: outputs::read(&mut root, self.folder()),
            watched: monitor::watched(&mut root),
            checks: monitor::checks(&mut root),
            notifications,
            // People look for it under [crawl] too.
            keep_runs: [&mut root, &mut crawl]
                .map(|table| table.get("keep_runs", values::whole(1, u32::MAX.into())))
                .into_iter()
                .flatten()
                .next(),
            warnings,
        };
        if !config.http.cookies && (!config.logins.forms.is_empty() || !config.logins.cookies.is_empty()) {
            self.problems
                .add(Problem::new("a [[login]] needs cookies, and http.cookies is false").help("take that line out"));
        }
        if config.state.database.is_some() {
            config.shared = shared::settings(&values::json(&self.root, &Problems::default()), &config);
        }
        config.survey.iter().flat_map(SurveySettings::hosts).for_each(|host| config.http.guard.named.insert(host));
        [root, crawl, http, rate, retry].into_iter().for_each(Table::finish);
        (config, self.problems)
    }
}

fn read_crawl(table: &mut Table, has_dashboard: bool, is_survey: bool) -> CrawlSettings {
    let usual_params = || TRACKING_AND_SESSION_PARAMS.iter().map(ToString::to_string);
    let listed = table.list("ignore_params", values::nonempty_string).unwrap_or_else(|| vec!["...".to_owned()]);
    let expand = |name: String| if name == "..." { usual_params().collect() } else { vec![name] };
    let check_links = table.get("check_links", values::flag).unwrap_or(false);
    CrawlSettings {
        check_links,
        keep_links: table.get("keep_links", values::flag).unwrap_or(has_dashboard) || check_links,
        discover_sitemaps: table.get("discover_sitemaps", values::flag).unwrap_or(false),
        ignore_params: listed.into_iter().flat_map(expand).collect(),
        max_duration: table.get("max_duration", values::time_limit),
        resume_within: table.get("resume_within", values::duration),
        robots: table.get("robots", values::flag).unwrap_or(true),
        follow_links: table.get("follow_links", values::flag).unwrap_or(!is_survey),
        archive: table.get("archive", values::flag).unwrap_or(has_dashboard),
    }
}

fn read_http(table: &mut Table, trusted: HostSet, sites: &Sites, folder: &Path) -> HttpSettings {
    let mut named = trusted.clone();
    sites.all().flat_map(|site| &site.proxies).for_each(|proxy| named.insert(&host_of(proxy).to_ascii_lowercase()));
    HttpSettings {
        concurrency: table.get("concurrency", values::whole(1, 1_000_000)).unwrap_or(128),
        connect_timeout: table.get("connect_timeout", values::time_limit).unwrap_or(Duration::from_secs(10)),
        max_body: table.get("max_body", values::size).unwrap_or(10 << 20),
        max_redirects: table.get("max_redirects", values::whole(0, 100)).unwrap_or(10),
        cookies: table.get("cookies", values::flag).unwrap_or(true),
        extra_roots: table
            .get("ca_file", |key, node| certificates(&folder.join(values::nonempty_string(key, node)?), node))
            .unwrap_or_default(),
        guard: AddressGuard { allow_private: table.get("allow_private", values::flag).unwrap_or(false), named },
        trusted,
    }
}

fn read_retry(table: &mut Table) -> RetryPolicy {
    let mut retry = RetryPolicy::default();
    table.read("max_retries", &mut retry.max_retries, values::whole(0, 1_000_000));
    table.read("initial_backoff", &mut retry.initial_backoff, values::duration);
    match table.get("max_backoff", values::duration) {
        Some(max) => retry.max_backoff = max,
        None => retry.max_backoff = retry.max_backoff.max(retry.initial_backoff),
    }
    retry.give_up_after = table.get("give_up_after", values::time_limit);
    retry
}

fn read_file(path: &Path, node: &Node) -> Result<Vec<u8>, Problem> {
    std::fs::read(path).map_err(|error| unreadable(path, node, &error))
}

fn unreadable(path: &Path, node: &Node, error: &std::io::Error) -> Problem {
    Problem::at(&node.place, format_args!("cannot read {}: {error}", path.display()))
        .help("a path is relative to the config file")
}

fn certificates(path: &Path, node: &Node) -> Result<Vec<CertificateDer<'static>>, Problem> {
    let bytes = read_file(path, node)?;
    let is_der = bytes.starts_with(&[0x30, 0x82]) || bytes.starts_with(&[0x30, 0x81]);
    let pem = charset::decode_file(&bytes).split(['\r', '\n']).map(str::trim).collect::<Vec<_>>().join("\n");
    let found = if is_der { Ok(vec![bytes.into()]) } else { CertificateDer::pem_slice_iter(pem.as_bytes()).collect() };
    let is_usable =
        |certificate: &CertificateDer<'static>| rustls::RootCertStore::empty().add(certificate.clone()).is_ok();
    found.ok().filter(|all: &Vec<_>| all.iter().any(is_usable)).ok_or_else(|| {
        Problem::at(&node.place, format_args!("{} holds no certificate that can be read", path.display()))
            .help("give the authority's certificate in PEM form, which starts with -----BEGIN CERTIFICATE-----")
    })
}

fn shared_credentials(default: &Site, named: &HostSet) -> Option<String> {
    const SIGNS: [&str; 7] = ["auth", "cookie", "token", "key", "secret", "session", "password"];
    let name = default.headers.keys().find(|name| SIGNS.iter().any(|sign| name.as_str().contains(sign)))?;
    (named.len() > 1).then(|| {
        format!(
            "the `{name}` header under [http] is sent to all {} sites that this config names. If it is meant for one, move \
             it under that [site].",
            named.len()
        )
    })
}
