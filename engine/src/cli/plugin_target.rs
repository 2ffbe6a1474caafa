//! What `engine try` and `engine plugin test` run: a config's plugins, or one plugin on its own.
//!
//! A lone plugin is given a generated config with one `[[plugin]]` table, so both cases take the same path from there.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use scrape_core::config::{Config, ConfigError, PluginSpec, Problem, Problems, RawConfig, ResolveOptions};
use scrape_sandbox::{Plugin, Sandbox, Source};
use serde_json::{Value, json};

use super::errors::usage_error;
use crate::authoring::{self, Language, WASM_FILE_NAME};
use crate::net::postgres::check_url;

/// The plugin or config that the user has named on the command line.
pub struct PluginTarget<'a> {
    /// A config, a script, a `.wasm` file, a plugin's folder or `builtin:NAME`.
    pub path: &'a Path,
    /// The `--set` flags.
    pub overrides: &'a [String],
    /// Whether a URL is rendered even if no `[[render]]` matches it.
    pub always_renders: bool,
}

impl PluginTarget<'_> {
    /// Returns whether the target is a config, as opposed to a lone plugin.
    pub fn is_config(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
    }

    /// Returns where the target's fixtures are: `DIR/fixtures` for a plugin's folder or the `plugin.*` files in it, and
    /// `fixtures/NAME` beside anything else.
    pub fn fixtures_folder(&self) -> PathBuf {
        if self.path.is_dir() {
            return self.path.join("fixtures");
        }
        let folder = self.path.with_file_name("fixtures");
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        match stem.trim_start_matches("builtin:") {
            "plugin" => folder,
            name => folder.join(name),
        }
    }

    /// Returns the files whose change may change the results.
    pub fn source_files(&self) -> Vec<PathBuf> {
        if self.path.is_dir() {
            return match Language::detect(self.path) {
                Some(_) => authoring::sources(self.path),
                None => vec![self.path.join(WASM_FILE_NAME)],
            };
        }

        let mut files = Vec::new();
        // Mistakes in the config are reported when it is loaded. It must be watched in any case, to see them fixed.
        if let Ok(raw_config) = self.raw_config() {
            let (specs, _) = raw_config.plugins();
            files.extend(specs.iter().filter_map(|spec| spec.code.file()).map(PathBuf::from));
            let sandbox = Sandbox::default();
            for spec in &specs {
                _ = Source::read_noting_imports(spec, &sandbox, &mut |path| files.push(path.to_owned()));
            }
        }
        files.push(self.path.to_owned());
        files
    }

    /// Returns the settings for fetching `url` or, with `None`, for reading a file.
    pub fn config(&self, url: Option<&str>) -> Result<Config> {
        self.config_for_urls(&Vec::from_iter(url.map(str::to_owned)))
    }

    /// Returns the settings for fetching these URLs, which may be none.
    pub fn config_for_urls(&self, urls: &[String]) -> Result<Config> {
        let (config, _) = self.resolve(urls)?;
        Ok(config)
    }

    /// Reads and checks the config as a crawl would, with its own seeds and inputs.
    pub fn config_with_inputs(&self) -> Result<Config> {
        let options =
            ResolveOptions { seeds: Some(&[]), renders_all: self.always_renders, ..ResolveOptions::new(check_url) };
        let (config, problems) = self.raw_config()?.resolve(options);
        problems.check()?;
        Ok(config)
    }

    /// Reads the config, after building a plugin's folder if that is out of date. It compiles no plugin yet.
    pub fn load(&self) -> Result<LoadedTarget> {
        if let Some(language) = Language::detect(self.path)
            && authoring::is_stale(self.path)
        {
            tracing::info!("Building {}.", self.path.display());
            authoring::build(self.path, language)?;
        }

        let (config, problems) = self.resolve(&[])?;
        if config.plugins.is_empty() {
            let help = "add one, or try a selector with --css";
            return Err(usage_error(format_args!("{} has no [[plugin]]", self.path.display()), help));
        }
        Ok(LoadedTarget { config, sandbox: Sandbox::default(), problems, is_config: self.is_config() })
    }

    /// Checks the config, with `urls` as its only seeds. The returned [`Problems`] can locate later errors in the file.
    fn resolve(&self, urls: &[String]) -> Result<(Config, Problems)> {
        let options = ResolveOptions {
            seeds: Some(urls).filter(|urls| !urls.is_empty()),
            renders_all: self.always_renders && !urls.is_empty(),
            ..ResolveOptions::new(check_url)
        };
        let (config, problems) = self.raw_config()?.resolve(options);
        problems.check()?;
        Ok((config, problems))
    }

    /// Reads the config, or generates one for a lone plugin.
    fn raw_config(&self) -> Result<RawConfig> {
        if self.is_config() {
            return Ok(RawConfig::read(self.path, self.overrides)?);
        }

        let code = if self.path.is_dir() { self.path.join(WASM_FILE_NAME) } else { self.path.to_owned() };
        if needs_build(&code) {
            let help = "name the plugin's folder, which is then built; `engine plugin new` starts one";
            return Err(usage_error(format_args!("{} must be compiled before it can run", code.display()), help));
        }

        let config = json!({ "plugin": [{ "path": code.to_string_lossy() }] });
        let overrides: Vec<String> = self.overrides.iter().map(|assignment| qualify_override(assignment)).collect();
        Ok(RawConfig::from_json(Path::new("the command line"), &config, &overrides)?)
    }
}

/// Returns whether a file is source code in a language that the engine cannot run directly.
fn needs_build(file: &Path) -> bool {
    let Some(extension) = file.extension() else { return false };
    matches!(extension.to_str(), Some("py" | "c" | "rs" | "go"))
}

/// Directs a `--set` of a plugin's key, such as `config.currency=EUR`, to the table generated for a lone plugin.
fn qualify_override(assignment: &str) -> String {
    let first_key = assignment.split(['.', '=']).next().unwrap_or_default();
    match first_key.trim() {
        "config" | "name" | "timeout" | "memory" | "statuses" | "types" => format!("plugin.0.{assignment}"),
        _ => assignment.to_owned(),
    }
}

/// A target whose config is valid and has at least one plugin.
pub struct LoadedTarget {
    /// The user's config, or the one generated for a lone plugin.
    pub config: Config,
    sandbox: Sandbox,
    /// Locates a plugin's problems in the config file.
    problems: Problems,
    /// Whether the target is a config, as opposed to a lone plugin.
    is_config: bool,
}

impl LoadedTarget {
    /// Returns a lone plugin's config, if `--set` has given it one.
    pub fn plugin_config(&self) -> Option<Value> {
        let spec = self.config.plugins.first()?;
        if self.is_config || spec.config == "{}" {
            return None;
        }
        serde_json::from_str(&spec.config).ok()
    }

    /// Compiles the plugins. A lone plugin that has no config of its own takes `fallback_config`.
    pub fn compile_plugins(&self, fallback_config: Option<&Value>) -> Result<Vec<Arc<Plugin>>> {
        let mut specs = self.config.plugins.clone();
        if let Some(config) = fallback_config
            && !self.is_config
            && self.plugin_config().is_none()
        {
            specs[0].config = config.to_string();
        }

        let mut plugins = Vec::new();
        for spec in &specs {
            plugins.push(Arc::new(self.compile_plugin(spec)?));
        }
        Ok(plugins)
    }

    fn compile_plugin(&self, spec: &PluginSpec) -> Result<Plugin, ConfigError> {
        let source = Source::read(spec, &self.sandbox).map_err(|problem| self.config_error(&[problem]))?;
        Plugin::load(spec, source, &self.sandbox).map_err(|problems| self.config_error(&problems))
    }

    /// Turns a plugin's problems into an error, which points into the config file if there is one.
    fn config_error(&self, problems: &[Problem]) -> ConfigError {
        if self.is_config {
            self.problems.to_error(problems)
        } else {
            // A lone plugin's table is generated, so its author could fix nothing there.
            Problems::default().to_error(problems)
        }
    }
}
