//! What `engine try` and `engine plugin test` run: a config's plugins, or one plugin on its own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::usage_error;
use crate::authoring::{self, BUILT, Language};
use crate::net::postgres::check_url;
use scrape_core::config::ResolveOptions;
use scrape_core::config::{Config, Problems, RawConfig};
use scrape_core::page::{Download, Page};
use scrape_core::response::status_line;
use scrape_sandbox::{CallMode, Extraction, Plugin, Sandbox, Source};

pub struct Subject<'a> {
    /// A config, a script, a `.wasm` file, a plugin's folder or `builtin:NAME`.
    pub path: &'a Path,
    /// The `--set` flags.
    pub overrides: &'a [String],
    /// Whether a URL is rendered even if no `[[render]]` matches it.
    pub renders: bool,
}

pub struct Loaded {
    pub config: Arc<Config>,
    sandbox: Sandbox,
    problems: Problems,
    is_config: bool,
}

impl Subject<'_> {
    pub fn is_config(&self) -> bool {
        self.path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"))
    }

    /// `DIR/fixtures` for a plugin's folder and the files in it, and `fixtures/NAME` beside anything else.
    pub fn fixtures(&self) -> PathBuf {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        match stem.trim_start_matches("builtin:") {
            _ if self.path.is_dir() => self.path.join("fixtures"),
            "plugin" => self.path.with_file_name("fixtures"),
            name => self.path.with_file_name("fixtures").join(name),
        }
    }

    /// The files whose change may change the results.
    pub fn files(&self) -> Vec<PathBuf> {
        if self.path.is_dir() {
            return if Language::detect(self.path).is_some() {
                authoring::sources(self.path)
            } else {
                vec![self.path.join(BUILT)]
            };
        }
        let specs = self.draft().map(|draft| draft.plugins().0).unwrap_or_default();
        specs.iter().filter_map(|spec| spec.code.file()).chain([self.path]).map(PathBuf::from).collect()
    }

    fn draft(&self) -> Result<RawConfig> {
        if self.is_config() {
            return Ok(RawConfig::read(self.path, self.overrides)?);
        }
        let code = if self.path.is_dir() { self.path.join(BUILT) } else { self.path.to_owned() };
        if code.extension().is_some_and(|ending| ["py", "c", "rs"].iter().any(|source| ending == *source)) {
            let help = "name the plugin's folder, which is then built; `engine plugin new` starts one";
            return Err(usage_error(format_args!("{} must be compiled before it can run", code.display()), help));
        }
        let config = serde_json::json!({ "plugin": [{ "path": code.to_string_lossy() }] });
        let in_its_table = |assignment: &String| match assignment.split(['.', '=']).next().map(str::trim) {
            Some("config" | "name" | "timeout" | "memory" | "statuses" | "types") => format!("plugin.0.{assignment}"),
            _ => assignment.clone(),
        };
        Ok(RawConfig::from_json(
            Path::new("the command line"),
            &config,
            &self.overrides.iter().map(in_its_table).collect::<Vec<_>>(),
        )?)
    }

    /// The settings for fetching `url`, or for reading a file.
    pub fn config(&self, url: Option<&str>) -> Result<(Config, Problems)> {
        let seeds = url.map(|url| [url.to_owned()]);
        let options = ResolveOptions {
            seeds: seeds.as_ref().map(|seeds| seeds.as_slice()),
            renders_all: self.renders && url.is_some(),
            ..ResolveOptions::new(check_url)
        };
        Ok(self.draft()?.resolve(options))
    }

    /// Builds a plugin's folder if that is out of date. No plugin is compiled until a page is read.
    pub fn load(&self) -> Result<Loaded> {
        if let Some(language) = Language::detect(self.path).filter(|_| authoring::is_stale(self.path)) {
            tracing::info!("Building {}.", self.path.display());
            authoring::build(self.path, language)?;
        }
        let (config, problems) = self.config(None)?;
        problems.into_result()?;
        if config.plugins.is_empty() {
            return Err(usage_error(
                format_args!("{} has no [[plugin]]", self.path.display()),
                "add one, or try a selector with --css",
            ));
        }
        Ok(Loaded { config: Arc::new(config), sandbox: Sandbox::default(), problems, is_config: self.is_config() })
    }
}

impl Loaded {
    /// A lone plugin's config, if it has been given one.
    pub fn own_config(&self) -> Option<Value> {
        let spec = self.config.plugins.first().filter(|spec| !self.is_config && spec.config != "{}")?;
        serde_json::from_str(&spec.config).ok()
    }

    /// Compiles the plugins. A lone plugin that has no config of its own takes `fallback`.
    pub fn plugins(&self, fallback: Option<&Value>) -> Result<Vec<Plugin>> {
        let mut specs = self.config.plugins.clone();
        if let Some(config) = fallback.filter(|_| !self.is_config && self.own_config().is_none()) {
            specs[0].config = config.to_string();
        }
        let load = |spec| Plugin::load(spec, Source::read(spec).map_err(|problem| vec![problem])?, &self.sandbox);
        let refusal = |problems: Vec<_>| match self.is_config {
            true => self.problems.to_error(&problems),
            // The table that was made up for a lone plugin is nothing that its author could mend.
            false => Problems::default().to_error(&problems),
        };
        Ok(specs.iter().map(load).collect::<Result<_, _>>().map_err(refusal)?)
    }
}

/// Each plugin's result for a page. `match` counts only if the page's address is known.
pub fn extract(plugins: &[Plugin], download: Download, has_address: bool) -> Result<Vec<Result<Extraction>>> {
    let page = Arc::new(Page::new(download));
    let wants = |plugin: &&Plugin| {
        plugin.reads(page.status, Some(&page.media_type)) && (!has_address || plugin.matches(&page.url))
    };
    let run = |plugin: &Plugin| plugin.extract(&page, CallMode::Authoring).map_err(|failure| anyhow!(failure.detail));
    let results: Vec<_> = plugins.iter().filter(wants).map(run).collect();
    let (url, status, media_type) = (&page.url, page.status, &page.media_type);
    match () {
        () if !results.is_empty() => Ok(results),
        () if !plugins.iter().any(|plugin| plugin.reads(status, None)) => Err(anyhow!(
            "{url} answered {}, which a plugin sees only if its `statuses` lists that",
            status_line(status)
        )),
        () if !plugins.iter().any(|plugin| plugin.reads(status, Some(media_type))) => {
            Err(anyhow!("{url} is {media_type}, which a plugin sees only if its `types` lists that"))
        }
        () => {
            tracing::warn!("no plugin has a `match` that is found in {url}");
            Ok(results)
        }
    }
}
