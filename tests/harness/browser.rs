//! Runs the scenarios in `tests/browser/`, which drive Chromium and make their own assertions.

use super::{Site, Workspace, repository, tools};

/// Opens `url` and runs `scenario`, which is a module and a function, such as `links.graph_fits_a_phone`.
///
/// Returns what the scenario has printed, or `None` if Chromium is not available, in which case the test is skipped.
#[track_caller]
pub fn run_scenario(workspace: &Workspace, scenario: &str, url: &str, site: &Site) -> Option<String> {
    let tools = tools("chromium playwright")?;
    let script = repository().join("tests/browser/main.py");
    Some(workspace.shell(&format!("{tools}; python3 -B '{}' {scenario} '{url}' {}", script.display(), site.url(""))))
}
