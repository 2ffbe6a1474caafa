//! A config that is parsed but not yet checked, and the steps that resolve all or part of it.
//!
//! The order in which a table's keys are read is the order in which messages list them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::plugins::PluginLabels;
use super::problems::{ConfigError, Problem, Problems};
use super::table::{Table, nearest};
use super::tree::Node;
use super::{
    ChangeFields, Config, DatabaseUrlCheck, PluginSpec, Site, Sites, State, crawl, downloads, extends, http, json,
    logins, monitor, notify, outputs, plugins, render, revisits, schedule, shared, start, state, survey, toml, values,
};
use crate::policy::domain::host_of;
use crate::policy::rate::RateLimits;
use crate::policy::scope::Scope;
use crate::user_file::read_text;

/// Timers are coarser than the interval of a high rate, so the global limit allows a burst of 20 ms of requests.
const GLOBAL_BURSTS_PER_SECOND: f64 = 50.0;

/// A config whose syntax is valid and whose overrides are applied. Its keys and values have not been checked.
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
    /// Whether a dashboard shows the crawl. It needs links and responses, which are then kept by default.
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
    /// Reads the TOML file at `path`, and applies `overrides`, which are the values of `--set` flags.
    pub fn read(path: &Path, overrides: &[String]) -> Result<Self, ConfigError> {
        let bytes = std::fs::read(path).map_err(|error| unreadable_config(path, &error))?;
        Self::parse(path, &read_text(&bytes), overrides)
    }

    /// Takes a config as TOML text, as if it were the file at `path`.
    pub fn parse(path: &Path, text: &str, overrides: &[String]) -> Result<Self, ConfigError> {
        let problems = Problems::default();
        let root = toml::parse(path.display().to_string(), text.to_owned(), &problems);
        Self::with_overrides(path, root, overrides, problems)
    }

    /// Takes a config as a JSON object, as if it were the file at `path`. Its strings are literal, so `${NAME}` does
    /// not read the environment.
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
        extends::resolve(&mut root, path, &problems);
        for assignment in overrides {
            if let Some(patch) = toml::parse_override(assignment, &problems) {
                root.merge(patch, &problems);
            }
        }
        problems.check()?;
        Ok(Self { root, path: path.to_owned(), problems })
    }

    /// Reads as much of the TOML file at `path` as can be made out, whatever mistakes it has. It also returns the files
    /// that the config extends, or tries to.
    pub fn recover(path: &Path) -> (Self, Vec<PathBuf>) {
        let bytes = std::fs::read(path).unwrap_or_default();
        let problems = Problems::default();
        let mut root = toml::parse(path.display().to_string(), read_text(&bytes), &problems);
        let extended_files = extends::resolve(&mut root, path, &problems);
        (Self { root, path: path.to_owned(), problems }, extended_files)
    }

    /// Returns whether the config has an `[[output]]` table. One that has none writes to stdout.
    pub fn has_outputs(&self) -> bool {
        self.root.has_key("output")
    }

    /// Returns the folder that the config's relative paths start from.
    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    fn root_table(&self) -> Table<'_> {
        Table::new(&self.root, &self.problems)
    }

    fn read_name_and_state(&self, root: &mut Table, check: DatabaseUrlCheck) -> (String, State) {
        let name = state::read_name(root, &self.path);
        let state = state::read(root, &name, self.folder(), check);
        (name, state)
    }

    /// Resolves only the crawl's name and state, because reading a stored run needs no secret, seed list or plugin.
    pub fn locate(self, check: DatabaseUrlCheck) -> Result<(String, State), ConfigError> {
        let name_and_state = self.read_name_and_state(&mut self.root_table(), check);
        self.problems.check()?;
        Ok(name_and_state)
    }

    /// Resolves only the fields that count as a change. Mistakes elsewhere in the config are ignored.
    pub fn change_fields(self) -> Result<ChangeFields, ConfigError> {
        let change_fields = monitor::read_change_fields(&mut self.root_table());
        self.problems.check()?;
        Ok(change_fields)
    }

    /// Resolves only `crawl.ignore_params`. Mistakes elsewhere in the config are ignored.
    pub fn ignore_params(self) -> Result<Vec<String>, ConfigError> {
        let ignore_params = crawl::read_ignore_params(&mut self.root_table().table("crawl"));
        self.problems.check()?;
        Ok(ignore_params)
    }

    /// Returns whether the config keeps links, and whether it looks for sitemaps. Mistakes in the config are ignored.
    pub fn links_and_sitemaps(self) -> (bool, bool) {
        let mut table = self.root_table().table("crawl");
        let settings = crawl::read(&mut table, false, false);
        let names_sitemaps = table.list("sitemaps", values::nonempty_string).is_some_and(|urls| !urls.is_empty());
        (settings.keep_links, settings.discover_sitemaps || names_sitemaps)
    }

    /// Resolves only the names under which the plugins are shown. Mistakes in the config are ignored.
    pub fn plugin_labels(self) -> PluginLabels {
        PluginLabels::new(&plugins::read(&mut self.root_table(), self.folder()))
    }

    /// Returns the default settings for a plugin that the engine runs although no config names it.
    pub fn default_plugin_spec(path: &str) -> PluginSpec {
        let json = serde_json::json!({ "plugin": [{ "path": path }] });
        let config = Self::from_json(Path::new(""), &json, &[]).expect("the table is the engine's own");
        let (mut specs, _) = config.plugins();
        specs.pop().expect("the table is the engine's own")
    }

    /// Returns text that changes whenever any setting outside the `[[plugin]]` tables changes.
    pub fn non_plugin_settings(&self) -> String {
        let mut text = String::new();
        for entry in self.root.entries() {
            if entry.key != "plugin" {
                let value = values::json(&entry.node, &Problems::default());
                text.push_str(&format!("{}={value}", entry.key));
            }
        }
        text
    }

    /// Resolves only the plugins, which are all that a running crawl takes from an edited config.
    pub fn plugins(self) -> (Vec<PluginSpec>, Problems) {
        let specs = plugins::read(&mut self.root_table(), self.folder());

        // An empty file or a misspelt `[[plugin]]` is a mistake, and must not be taken as a request to remove a plugin.
        if self.root.entries().is_empty() {
            self.problems.add(Problem::new(format_args!("{} is empty", self.path.display())));
        }
        for entry in self.root.entries() {
            if entry.key != "plugin" && nearest(&entry.key, ["plugin"].into_iter()).is_some() {
                let problem = Problem::at(&entry.key_location, format_args!("unknown key `{}`", entry.key));
                self.problems.add(problem.help("did you mean `plugin`?"));
            }
        }
        (specs, self.problems)
    }

    /// Resolves the whole config. The caller may add more problems, and may use the config only if there are none.
    pub fn resolve(self, options: ResolveOptions) -> (Config, Problems) {
        let folder = self.folder();
        let mut root = self.root_table();
        let (name, state) = self.read_name_and_state(&mut root, options.check_database_url);
        // The file's own `extends` has been resolved and removed, so this one comes from an override.
        if let Some(node) = root.node("extends") {
            self.problems
                .add(Problem::at(&node.location, "`extends` cannot be overridden").help("write it in the config"));
        }
        let mut crawl_table = root.table("crawl");
        let mut http_table = root.table("http");
        let mut rate_table = root.table("rate");
        let mut retry_table = root.table("retry");

        let start::StartSettings { mut urls, scope, mut named_hosts, mut warnings } =
            start::read(&mut root, &mut crawl_table, options.seeds, folder);

        let mut default_site = Site::default();
        default_site.read(None, &mut crawl_table, &mut http_table, &mut rate_table);
        let sites = Sites::read(default_site, root.get("site", values::table), &self.problems);
        for domain in sites.domains() {
            named_hosts.insert(domain);
        }
        warnings.extend(http::shared_credentials_warning(sites.default(), &named_hosts));
        // With `--seed`, most of a config's sites are left out on purpose.
        let uses_configured_seeds = matches!(options.seeds, Some([]));
        if uses_configured_seeds {
            warnings.extend(unused_site_warnings(&sites, &scope));
        }

        let logins = logins::read(&mut root, folder, &mut urls);
        for host in logins.hosts() {
            named_hosts.insert(host);
        }

        let notifications = notify::read(&mut root);
        let global_rate = read_global_rate(&mut rate_table, sites.default());
        let survey = survey::read(&mut root, folder);
        let mut config = Config {
            name,
            file: self.path.clone(),
            state,
            shared: BTreeMap::new(),
            start: urls,
            scope: Arc::new(scope),
            crawl: crawl::read(&mut crawl_table, options.has_dashboard, survey.is_some()),
            http: http::read(&mut http_table, named_hosts, &sites, folder),
            global_rate,
            retry: crawl::read_retry(&mut retry_table),
            sites,
            plugins: plugins::read(&mut root, folder),
            rendering: render::read(&mut root, folder, options.renders_all, &logins),
            logins,
            revisits: revisits::read(&mut root, || values::json(&self.root, &Problems::default())),
            downloads: downloads::read(&mut root, folder),
            survey,
            outputs: outputs::read(&mut root, folder, options.check_database_url),
            change_fields: monitor::read_change_fields(&mut root),
            checks: monitor::read_checks(&mut root),
            notifications,
            heartbeat: notify::read_heartbeat(&mut root),
            schedule: schedule::read(&mut root),
            keep_runs: root.get("keep_runs", values::integer(1, u32::MAX.into())),
            caller: None,
            warnings,
        };

        // A check is about what the plugins give, and the record of a file has none of their fields.
        if !config.downloads.0.is_empty() && !config.plugins.is_empty() {
            for check in &mut config.checks {
                check.skipped_kind = Some(downloads::FILE_KIND);
            }
        }
        if config.logins.need_cookies() && !config.http.cookies {
            let problem = Problem::new("a [[login]] needs cookies, and http.cookies is false");
            self.problems.add(problem.help("take that line out"));
        }
        if config.state.database.is_some() {
            let config_json = values::json(&self.root, &Problems::default());
            config.shared = shared::settings(&config_json, &config);
        }
        allow_service_hosts(&mut config);

        for table in [root, crawl_table, http_table, rate_table, retry_table] {
            table.finish();
        }
        (config, self.problems)
    }
}

fn unreadable_config(path: &Path, error: &std::io::Error) -> Problem {
    let is_url = path.to_string_lossy().contains("://");
    let help = if is_url {
        format!("to write a config for that site, run: engine init {}", path.display())
    } else {
        "check the path, or write a new config with: engine init URL".to_owned()
    };
    Problem::new(format_args!("cannot read the config {}: {error}", path.display())).help(help)
}

/// Returns a warning for each `[site]` that the crawl cannot reach.
fn unused_site_warnings(sites: &Sites, scope: &Scope) -> Vec<String> {
    let unused_domains = sites.domains().filter(|domain| !scope.touches(domain));
    unused_domains
        .map(|domain| format!("[site.\"{domain}\"] matches no seed or allowed domain; is it spelt right?"))
        .collect()
}

fn read_global_rate(rate_table: &mut Table, default_site: &Site) -> RateLimits {
    let rate = rate_table.get("global", values::rate).flatten();
    let burst = match rate {
        Some(rate) => (rate / GLOBAL_BURSTS_PER_SECOND).max(1.0) as u32,
        None => 1,
    };
    RateLimits { rate, ceiling: None, burst, adaptive: default_site.rate.adaptive }
}

/// Lets webhooks, the heartbeat, their proxies and a survey's servers have private addresses. They are still sent no
/// configured header.
fn allow_service_hosts(config: &mut Config) {
    let mut endpoint_hosts = Vec::new();
    for endpoint in config.endpoints() {
        endpoint_hosts.push(host_of(&endpoint.url).to_owned());
        if let Some(proxy) = &endpoint.proxy {
            endpoint_hosts.push(host_of(proxy).to_ascii_lowercase());
        }
    }

    let allowed_hosts = &mut config.http.guard.configured_hosts;
    for host in &endpoint_hosts {
        allowed_hosts.insert(host);
    }
    if let Some(survey) = &config.survey {
        for host in survey.hosts() {
            allowed_hosts.insert(host);
        }
    }
}
