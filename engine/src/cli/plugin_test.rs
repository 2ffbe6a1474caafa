//! `engine plugin test`: runs plugins on their saved pages, and compares the results with the expected ones.
//!
//! The expected results are rewritten only with `--update`, and never from a plugin that has failed.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};
use scrape_core::text::{counted, printable, quoted};
use scrape_sandbox::Plugin;
use serde_json::Value;

use super::errors::usage_error;
use super::plugin_target::PluginTarget;
use crate::authoring::{Fixture, FixtureOutput, Trial};

/// How the test of one fixture ended. Differences are held as lines of text.
enum Outcome {
    /// The results are the expected ones.
    Passed,
    /// The results differed, and have been saved as the expected ones.
    Updated(Vec<String>),
    /// The results differ from the expected ones.
    Differs(Vec<String>),
    /// The page could not be read, or a plugin failed on it.
    Failed(anyhow::Error),
}

impl Outcome {
    /// Returns a line with a label and the fixture's path, followed by any details, indented.
    fn describe(self, page: &Path) -> String {
        let (label, details) = match self {
            Self::Passed => ("ok", Vec::new()),
            Self::Updated(differences) => ("updated", differences),
            Self::Differs(differences) => ("DIFFERS", differences),
            Self::Failed(error) => ("FAILED", vec![format!("{error:#}")]),
        };
        let mut text = format!("{label:<8}{}", page.display());
        for line in details {
            text += &format!("\n    {line}");
        }
        printable(&text)
    }
}

/// Plugins that have been compiled for one fixture's config.
struct CompiledPlugins {
    fixture_config: Option<Value>,
    plugins: Vec<Arc<Plugin>>,
}

/// Runs the command. With `update`, results that differ become the expected ones.
pub fn run(target: &PluginTarget, update: bool) -> Result<ExitCode> {
    let loaded = target.load()?;
    let name = quoted(&target.path.to_string_lossy());
    let folder = target.fixtures_folder();
    let pages = Fixture::list_pages(&folder)?;
    if pages.is_empty() {
        // A plugin that does not compile is the more useful error.
        loaded.compile_plugins(None)?;
        return Err(usage_error(
            format_args!("there is no fixture in {}", folder.display()),
            format_args!("save one: engine try {name} URL --save"),
        ));
    }

    let mut stdout = io::stdout().lock();
    let mut passed = 0;
    let mut any_differs = false;
    // Compiling is the slow part, and most fixtures share a config, so the last fixture's plugins are kept.
    let mut previous: Option<CompiledPlugins> = None;
    for page in &pages {
        let mut fixture = Fixture::open(page)?;
        let compiled = match previous {
            Some(compiled) if compiled.fixture_config.as_ref() == fixture.config() => compiled,
            _ => CompiledPlugins {
                fixture_config: fixture.config().cloned(),
                plugins: loaded.compile_plugins(fixture.config())?,
            },
        };
        let outcome = test_fixture(&mut fixture, &compiled.plugins, loaded.config.http.max_body, update)?;
        previous = Some(compiled);

        match outcome {
            Outcome::Passed | Outcome::Updated(_) => passed += 1,
            Outcome::Differs(_) => any_differs = true,
            Outcome::Failed(_) => {}
        }
        writeln!(stdout, "{}", outcome.describe(page))?;
    }

    tracing::info!("{passed} of {} passed.", counted(pages.len() as u64, "fixture"));
    if any_differs {
        tracing::info!(
            "Changes read from expected to found. If the found results are right: engine plugin test {name} --update"
        );
    }
    Ok(if passed == pages.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Tests one fixture. It returns an error only if the expected results cannot be updated.
fn test_fixture(fixture: &mut Fixture, plugins: &[Arc<Plugin>], max_body: usize, update: bool) -> Result<Outcome> {
    let found = match extract(fixture, plugins, max_body) {
        Ok(found) => found,
        Err(error) => return Ok(Outcome::Failed(error)),
    };

    let differences = fixture.differences(&found);
    if differences.is_empty() {
        return Ok(Outcome::Passed);
    }
    if update {
        fixture.update(found)?;
        return Ok(Outcome::Updated(differences));
    }
    Ok(Outcome::Differs(differences))
}

/// Returns all that the plugins make of a fixture, or the first error.
fn extract(fixture: &Fixture, plugins: &[Arc<Plugin>], max_body: usize) -> Result<FixtureOutput> {
    let trial = Trial::run(plugins, fixture.input(max_body)?)?;
    match trial.failures.into_iter().next() {
        Some(failure) => bail!(failure.detail),
        None => Ok(trial.output),
    }
}
