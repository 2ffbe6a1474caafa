//! Reading a config and compiling its plugins, which comes before each run and needs no request.

use std::sync::Arc;

use scrape_core::config::{Config, OutputSpec, Problems, RawConfig, ResolveOptions, StartUrls, Target};
use scrape_sandbox::{Function, PluginSet};

use super::{ConfigSource, Engine, Error, features, on_plugin_thread};

use crate::reload;

/// How a job's config is read.
#[derive(Clone, Copy, Default)]
pub struct JobOptions {
    /// Whether a dashboard shows the job. Links and responses are then kept, unless the config says no.
    pub has_dashboard: bool,
    /// Whether the job will never crawl. It then needs no seeds, and gets no warnings about crawling.
    pub never_crawls: bool,
    /// Whether the job is one of a server's. Its records then go to stdout only if an `[[output]]` says so.
    pub is_served: bool,
    /// Whether another program reads the job's stdout. It gets each run's records from the first one, once.
    pub is_attached: bool,
}

/// A checked config, and its compiled plugins.
pub struct Loaded {
    pub config: Arc<Config>,
    pub plugins: Arc<PluginSet>,
    /// What the plugins are reloaded from while the crawl runs.
    pub origin: reload::Origin,
}

impl Loaded {
    /// Reads the config, compiles each plugin, and has it check its own part. All problems are reported together.
    pub fn read(engine: &Engine, source: &ConfigSource, options: JobOptions) -> Result<Self, Error> {
        on_plugin_thread("load", || Self::read_on_this_thread(engine, source, options)).map_err(Error::other)?
    }

    fn read_on_this_thread(engine: &Engine, source: &ConfigSource, options: JobOptions) -> Result<Self, Error> {
        let raw = source.read().map_err(Error::config)?;
        let origin = reload::Origin {
            config: source.file_path().map(Into::into),
            overrides: source.overrides.clone(),
            other_settings: raw.non_plugin_settings(),
            repairs: Arc::default(),
        };

        let (config, problems) = resolve_source(raw, source, options);
        let plugins = PluginSet::load(&config.plugins, &problems, engine.sandbox());
        // A plugin that has not loaded may be the one that has the hook.
        let has_all_plugins = plugins.slots().len() == config.plugins.len();
        if config.start.needs_start_hook && has_all_plugins && !plugins.has(Function::Start) {
            problems.add(StartUrls::nowhere_to_start());
        }

        if !options.never_crawls {
            for warning in &config.warnings {
                tracing::warn!("{warning}");
            }
            warn_of_misplaced_transform(&plugins);
        }
        problems.check().map_err(Error::config)?;
        Ok(Self { config: Arc::new(config), plugins: Arc::new(plugins), origin })
    }
}

/// Warns if the first plugin has `transform` and makes no records itself, so that it was meant for those below it.
fn warn_of_misplaced_transform(plugins: &PluginSet) {
    if let Some(first) = plugins.slots().first().and_then(|slot| slot.active())
        && first.has(Function::Transform)
        && !first.has(Function::Extract)
    {
        tracing::warn!(
            "plugin `{}` is the first in the config, so its `transform` gets no records; move it below the plugins whose \
             records it changes",
            first.label()
        );
    }
}

/// Resolves the config that `source` has given, with all that the source adds to it.
pub fn resolve_source(raw: RawConfig, source: &ConfigSource, options: JobOptions) -> (Config, Problems) {
    let (mut config, problems) = resolve(raw, &source.seeds, options);
    if let Some(caller) = &source.caller {
        config.restrict_to(Arc::clone(caller));
    }
    (config, problems)
}

/// Resolves a config without compiling its plugins. `seeds` replace the config's own, unless there are none.
pub fn resolve(raw: RawConfig, seeds: &[String], options: JobOptions) -> (Config, Problems) {
    let mut resolve_options = ResolveOptions::new(features::check_database_url);
    resolve_options.has_dashboard = options.has_dashboard;
    if !options.never_crawls {
        resolve_options.seeds = Some(seeds);
    }

    let has_outputs = raw.has_outputs();
    let (mut config, problems) = raw.resolve(resolve_options);
    if options.is_served && !has_outputs {
        config.outputs.clear();
    }
    if options.is_attached {
        config.outputs.retain(|output| output.target != Target::Stdout);
        let stdout = OutputSpec::new("attached".to_owned(), Target::Stdout);
        config.outputs.push(OutputSpec { repeats_resumed_run: true, ..stdout });
    }
    features::check(&config, &problems);
    if !options.never_crawls {
        features::check_s3_credentials(&config, &problems);
    }
    (config, problems)
}
