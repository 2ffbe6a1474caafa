//! A config file and the command line's overrides, turned into checked settings. Every mistake is found before any
//! request is made, and all are reported together.

mod crawl;
mod database_url;
mod http;
mod json;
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
mod state;
mod survey;
mod table;
mod tree;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use crawl::CrawlSettings;
pub use http::HttpSettings;
pub use logins::{FormLogin, Logins};
pub use monitor::{ChangeFields, Check, Notify, NotifyTopic, Service};
pub use outputs::{Format, OutputSpec, Target};
pub use plugins::{Code, PluginSpec, SwapPolicy};
pub use problems::{ConfigError, Problem, Problems};
pub use render::RenderSpec;
pub use sites::{PageLimit, Site, Sites};
pub use start::StartUrls;
pub use state::State;
pub use survey::{RuleSource, SURVEY_PLUGIN, SurveySettings, whois_server};
use table::Table;
pub use table::nearest;
use tree::Node;
pub use values::SLOWEST_RATE;

use crate::policy::domain::host_of;
use crate::policy::rate::RateLimits;
use crate::policy::retry::RetryPolicy;
use crate::policy::scope::Scope;
use crate::user_file::read_text;
pub use database_url::{DatabaseUrl, DatabaseUrlCheck};
use std::sync::Arc;

#[derive(Debug)]
pub struct Config {
    pub name: String,
    pub state: State,
    /// With a database for its state, what its workers must agree on.
    pub shared: BTreeMap<String, String>,
    pub start: StartUrls,
    pub scope: Arc<Scope>,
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
    pub change_fields: ChangeFields,
    pub checks: Vec<Check>,
    pub notifications: Vec<Notify>,
    pub keep_runs: Option<usize>,
    pub warnings: Vec<String>,
}

/// A config that has been parsed but not yet understood.
pub struct RawConfig {
    root: Node,
    path: PathBuf,
    problems: Problems,
}

/// What the caller adds to a config's own text when it is resolved.
#[derive(Clone, Copy)]
pub struct ResolveOptions<'a> {
    /// URLs that replace the config's seeds, unless the list is empty. `None` is for work that does not crawl, and so
    /// needs nowhere to start.
    pub seeds: Option<&'a [String]>,
    /// Whether a dashboard shows the crawl. It needs links and responses, which are then kept unless the config says no.
    pub has_dashboard: bool,
    /// Whether every page is rendered, even if no `[[render]]` matches it.
    pub renders_all: bool,
    /// Checks each database URL in the config.
    pub check_database_url: DatabaseUrlCheck,
}

impl ResolveOptions<'_> {
    /// Returns the options for work that needs no seeds, dashboard or extra rendering.
    pub fn new(check_database_url: DatabaseUrlCheck) -> Self {
        Self { seeds: None, has_dashboard: false, renders_all: false, check_database_url }
    }
}

impl RawConfig {
    /// `overrides` are `--set` flags.
    pub fn read(path: &Path, overrides: &[String]) -> Result<Self, ConfigError> {
        let bytes = std::fs::read(path).map_err(|error| {
            let help = if path.to_string_lossy().contains("://") {
                format!("to write a config for that site, run: engine init {}", path.display())
            } else {
                "check the path, or write a new config with: engine init URL".to_owned()
            };
            Problem::new(format_args!("cannot read the config {}: {error}", path.display())).help(help)
        })?;
        Self::parse(path, &read_text(&bytes), overrides)
    }

    pub fn parse(path: &Path, text: &str, overrides: &[String]) -> Result<Self, ConfigError> {
        let problems = Problems::default();

        let root = tree::parse(path.display().to_string(), text.to_owned(), &problems);
        Self::with_overrides(path, root, overrides, problems)
    }

    /// Takes a config as a JSON object, as if it were the file at `path`. Its strings are literal, so `${NAME}` does not
    /// read the environment.
    pub fn from_json(path: &Path, config: &serde_json::Value, overrides: &[String]) -> Result<Self, ConfigError> {
        let problems = Problems::default();
        let root = json::convert(path.display().to_string(), config, &problems);
        Self::with_overrides(path, root, overrides, problems)
    }

    fn with_overrides(
        path: &Path,
        mut root: Node,
        overrides: &[String],
        problems: Problems,
    ) -> Result<Self, ConfigError> {
        overrides.iter().for_each(|assignment| root.set("--set", assignment, &problems));
        problems.into_result()?;
        Ok(Self { root, path: path.to_owned(), problems })
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    fn name_and_state(&self, root: &mut Table, check: DatabaseUrlCheck) -> (String, State) {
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
                url if DatabaseUrl::has_database_scheme(&url) => {
                    state.database = Some((
                        DatabaseUrl::parse(&url, self.folder(), check).map_err(|reason| unusable(&reason))?,
                        name.clone(),
                    ))
                }
                url if url.contains("://") => return Err(unusable("it is no folder and no PostgreSQL URL")),
                folder => state.folder = self.folder().join(folder),
            }
            Ok(())
        });
        (name, state)
    }

    /// The crawl's name and state alone. Reading a stored run needs no secret, seed list or plugin.
    pub fn locate(self, check: DatabaseUrlCheck) -> Result<(String, State), ConfigError> {
        let found = self.name_and_state(&mut Table::new(&self.root, &self.problems), check);
        self.problems.into_result().map(|()| found)
    }

    /// Which fields count as a change, which needs nothing else to be right.
    pub fn change_fields(self) -> Result<ChangeFields, ConfigError> {
        let change_fields = monitor::change_fields(&mut Table::new(&self.root, &self.problems));
        self.problems.into_result().map(|()| change_fields)
    }

    /// The table of a plugin that no config names.
    pub fn lone_plugin(path: &str) -> PluginSpec {
        let draft = Self::from_json(Path::new(""), &serde_json::json!({ "plugin": [{ "path": path }] }), &[]).ok();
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
    pub fn resolve(self, options: ResolveOptions) -> (Config, Problems) {
        let ResolveOptions { seeds, has_dashboard, renders_all, check_database_url } = options;
        let mut root = Table::new(&self.root, &self.problems);
        let (name, state) = self.name_and_state(&mut root, check_database_url);
        let [mut crawl, mut http, mut rate, mut retry] = ["crawl", "http", "rate", "retry"].map(|key| root.table(key));

        let start::Reading { start, scope, mut named, mut warnings } = start::read(&mut crawl, seeds, self.folder());
        let mut default = Site::default();
        default.read(None, &mut crawl, &mut http, &mut rate);
        let sites = Sites::read(default, root.get("site", values::table), &self.problems);
        sites.domains().for_each(|domain| named.insert(domain));
        warnings.extend(http::shared_credentials(sites.default(), &named));
        let logins = logins::read(&mut root, self.folder(), &start);
        logins.hosts().for_each(|host| named.insert(host));
        let notifications = monitor::notifications(&mut root);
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
            scope: Arc::new(scope),
            crawl: crawl::read(&mut crawl, has_dashboard, survey.is_some()),
            http: http::read(&mut http, named, &sites, self.folder()),
            global_rate: RateLimits { rate: global, ceiling: None, burst, adaptive: sites.default().rate.adaptive },
            retry: crawl::read_retry(&mut retry),
            sites,
            plugins: plugins::read(&mut root, self.folder()),
            rendering: render::read(&mut root, self.folder(), renders_all),
            logins,
            survey,
            outputs: outputs::read(&mut root, self.folder(), check_database_url),
            change_fields: monitor::change_fields(&mut root),
            checks: monitor::checks(&mut root),
            notifications,
            keep_runs: root.get("keep_runs", values::whole(1, u32::MAX.into())),
            warnings,
        };
        if !config.http.cookies && (!config.logins.forms.is_empty() || !config.logins.cookies.is_empty()) {
            self.problems
                .add(Problem::new("a [[login]] needs cookies, and http.cookies is false").help("take that line out"));
        }
        if config.state.database.is_some() {
            config.shared = shared::settings(&values::json(&self.root, &Problems::default()), &config);
        }
        // These may be private, but are sent no configured header.
        config.notifications.iter().for_each(|notify| config.http.guard.named.insert(host_of(&notify.webhook)));
        config.survey.iter().flat_map(SurveySettings::hosts).for_each(|host| config.http.guard.named.insert(host));
        [root, crawl, http, rate, retry].into_iter().for_each(Table::finish);
        (config, self.problems)
    }
}

fn read_file(path: &Path, node: &Node) -> Result<Vec<u8>, Problem> {
    std::fs::read(path).map_err(|error| unreadable(path, node, &error))
}

fn unreadable(path: &Path, node: &Node, error: &std::io::Error) -> Problem {
    Problem::at(&node.place, format_args!("cannot read {}: {error}", path.display()))
        .help("a path is relative to the config file")
}
