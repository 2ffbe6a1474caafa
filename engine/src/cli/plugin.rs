//! `engine plugin`: `new`, `build`, `test` and `inspect`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use serde_json::Value;

use super::plugin_target::{self, Subject};
use super::usage_error;
use crate::authoring::{self, BUILT, Fixture, FixtureOutput, Language};
use scrape_core::config::ConfigError;
use scrape_core::text::{self, counted, printable, quoted};
use scrape_sandbox::{Plugin, Sandbox, Source, WIT, WasmInfo};

#[derive(Subcommand)]
pub enum Command {
    /// Start a plugin that emits each page's title, with a fixture
    #[command(after_help = examples!("plugin new titles --lang python"))]
    New {
        /// The folder to make
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[arg(long, value_enum)]
        lang: Language,
    },
    /// Compile a plugin into DIR/plugin.wasm
    #[command(after_help = examples!("plugin build titles"))]
    Build {
        #[arg(value_name = "DIR", default_value = ".")]
        folder: PathBuf,
    },
    /// Run a plugin on its fixtures, building it first if it has changed
    #[command(after_help = examples!("plugin test titles" "plugin test cards.js --update"))]
    Test {
        /// A plugin's folder, a .js or .wasm file, or a config
        #[arg(value_name = "DIR", default_value = ".")]
        subject: PathBuf,
        /// Take what the plugin gives now as what is expected
        #[arg(long)]
        update: bool,
        /// Override a config key. For a lone plugin, as in --set config.currency=EUR
        #[arg(long, value_name = "KEY=VALUE")]
        set: Vec<String>,
    },
    /// Show a plugin's interface version, imports and size
    #[command(after_help = examples!("plugin inspect titles/plugin.wasm"))]
    Inspect {
        /// A .wasm or .js file, a plugin's folder, or builtin:NAME
        file: PathBuf,
    },
    /// Print the plugin interface, for a language that has no helper
    Wit,
}

pub fn run(command: &Command) -> Result<ExitCode> {
    match command {
        Command::New { folder, lang } => new(folder, *lang)?,
        Command::Build { folder } => build(folder)?,
        Command::Test { subject, update, set } => {
            return test(&Subject { renders: false, path: subject, overrides: set }, *update);
        }
        Command::Inspect { file } => inspect(file)?,
        Command::Wit => io::stdout().write_all(WIT.as_bytes())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn new(folder: &Path, language: Language) -> Result<()> {
    if folder.exists()
        && !folder.read_dir().is_ok_and(|entries| entries.flatten().all(|entry| entry.file_name() == ".git"))
    {
        return Err(usage_error(
            format_args!("{} is there already, and is not an empty folder", folder.display()),
            "name a new folder",
        ));
    }
    authoring::scaffold(folder, language)?;
    let name = quoted(&folder.to_string_lossy());
    tracing::info!(
        "Wrote {}. Next:\n  engine plugin build {name}\n  engine plugin test {name}\n  engine try {name} demo.localhost",
        folder.join(language.main_file()).display()
    );
    Ok(())
}

fn build(folder: &Path) -> Result<()> {
    let language = Language::detect(folder).ok_or_else(|| {
        let message =
            format!("{} is not a folder with src/lib.rs, plugin.py, plugin.js or plugin.c in it", folder.display());
        usage_error(
            message,
            "start a plugin with: engine plugin new DIR --lang rust|python|js|c; a lone .js file needs no build",
        )
    })?;
    authoring::build(folder, language)?;
    // This also fills the cache, so the crawl that uses it next need not wait.
    let size = compile(folder)?.wasm.len();
    tracing::info!("Built {} ({}).", folder.join(BUILT).display(), text::size(size));
    Ok(())
}

/// Shows that the engine can link the plugin. Its config is not checked, since it has none here.
fn compile(path: &Path) -> Result<Source> {
    let subject = Subject { renders: false, path, overrides: &[] };
    let (config, problems) = subject.config(None)?;
    problems.into_result()?;
    let spec = config.plugins.first().filter(|_| !subject.is_config());
    let spec = spec
        .ok_or_else(|| usage_error(format_args!("{} is not a plugin", path.display()), "name a .wasm or .js file"))?;
    let source = Source::read(spec).map_err(ConfigError::from)?;
    source.check_links(spec, &Sandbox::default()).map_err(ConfigError::from)?;
    Ok(source)
}

fn inspect(path: &Path) -> Result<()> {
    let source = compile(path)?;
    let outline = WasmInfo::parse(&source.wasm)?;
    let form = match &source.script_bytes {
        Some(_) => "a script, run by the engine's QuickJS component",
        None if outline.is_component => "a component",
        None => "a core module, which the engine wraps",
    };
    let rows = [
        ("interface", outline.interface.unwrap_or_default()),
        ("form", form.to_owned()),
        ("size", text::size(source.script_bytes.unwrap_or(source.wasm.len()))),
        ("exports", outline.exports.join("\n           ")),
        ("imports", outline.imports.join("\n           ")),
    ];
    let mut stdout = io::stdout().lock();
    Ok(rows.iter().try_for_each(|(label, value)| writeln!(stdout, "{label:<11}{}", printable(value)))?)
}

fn test(subject: &Subject, update: bool) -> Result<ExitCode> {
    let (loaded, folder, name) = (subject.load()?, subject.fixtures(), quoted(&subject.path.to_string_lossy()));
    let pages = Fixture::all_in(&folder)?;
    if pages.is_empty() {
        loaded.plugins(None)?;
        return Err(usage_error(
            format_args!("there is no fixture in {}", folder.display()),
            format_args!("save one: engine try {name} URL --save"),
        ));
    }
    let (mut stdout, mut differing, mut broken) = (io::stdout().lock(), 0, 0);
    // Loading is the slow part, and most fixtures share a config.
    let mut current: Option<(Option<Value>, Vec<Plugin>)> = None;
    for page in &pages {
        let mut fixture = Fixture::open(page)?;
        let config = fixture.config().cloned();
        let (_, plugins) = match current.take_if(|(other, _)| *other == config) {
            Some(same) => current.insert(same),
            None => current.insert((config.clone(), loaded.plugins(config.as_ref())?)),
        };
        let (into_result, lines) = match read(&fixture, plugins, loaded.config.http.max_body) {
            Err(error) => ("FAILED", vec![format!("{error:#}")]),
            Ok(found) => match fixture.differences(&found) {
                lines if lines.is_empty() => ("ok", lines),
                lines if update => fixture.update(found).map(|()| ("updated", lines))?,
                lines => ("DIFFERS", lines),
            },
        };
        differing += u64::from(into_result == "DIFFERS");
        broken += u64::from(into_result == "FAILED");
        let details: String = lines.iter().map(|line| format!("\n    {line}")).collect();
        writeln!(stdout, "{}", printable(&format!("{into_result:<8}{}{details}", page.display())))?;
    }
    let all = counted(pages.len() as u64, "fixture");
    tracing::info!("{} of {all} passed.", pages.len() as u64 - differing - broken);
    if differing > 0 {
        tracing::info!(
            "Changes read from expected to found. If the found results are right: engine plugin test {name} --update"
        );
    }
    Ok(if differing + broken == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read(fixture: &Fixture, plugins: &[Plugin], max_body: usize) -> Result<FixtureOutput> {
    let mut found = FixtureOutput::default();
    for result in plugin_target::extract(plugins, fixture.download(max_body)?, fixture.url().is_some())? {
        found.add(&result?);
    }
    Ok(found)
}
