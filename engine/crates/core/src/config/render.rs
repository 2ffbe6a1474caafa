//! `[[render]]` and `[browser]`, which say which pages run in a browser. A browser is needed only if some page or
//! login does.

use std::path::{Path, PathBuf};
use std::time::Duration;

use regex::Regex;
use url::{Position, Url};

use super::input::{self, Braces};
use super::logins::Logins;
use super::problems::Problem;
use super::steps::{self, Action, Step};
use super::table::Table;
use super::tree::Node;
use super::values;
use crate::programs::{INSTALL_BROWSER, find_browser, find_program};

const DEFAULT_TABS: usize = 4;
const DEFAULT_QUIET_PERIOD: Duration = Duration::from_millis(300);
const DEFAULT_MAX_CLICKS: u32 = 20;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The browser, and the pages that it renders.
#[derive(Debug)]
pub struct Rendering {
    /// The path of the browser's program.
    pub browser: PathBuf,
    /// How many pages are rendered at once.
    pub tabs: usize,
    specs: Vec<RenderSpec>,
}

/// Which of the pages that a `[[render]]` table matches are rendered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    /// Every page is.
    Always,
    /// A page is rendered only if it lacks `wait_for` as it was fetched or, without `wait_for`, is an empty shell.
    Needed,
}

/// One `[[render]]` table, or the part of a `[[login]]` table that runs in the browser.
#[derive(Debug)]
pub struct RenderSpec {
    /// The URLs that the table applies to, or `None` for all.
    pattern: Option<Regex>,
    /// Which of those pages are rendered.
    pub when: When,
    /// What is done in the page once it has loaded.
    pub steps: Vec<Step>,
    /// A selector to wait for after the steps. Without it, the browser waits for the network to be idle.
    pub wait_for: Option<String>,
    /// How long the network must be idle.
    pub quiet_period: Duration,
    /// Whether the table has `quiet`, which then applies even after an element has been waited for.
    pub sets_quiet: bool,
    /// The maximum number of times to scroll to the bottom.
    pub max_scrolls: u32,
    /// A selector for a button that is clicked for as long as it is there.
    pub click: Option<String>,
    /// The maximum number of clicks on that button.
    pub max_clicks: u32,
    /// The folder that gets a screenshot of each page.
    pub screenshots: Option<PathBuf>,
    /// Whether images, media and fonts are loaded.
    pub loads_media: bool,
    /// The time limit for one page.
    pub timeout: Duration,
}

impl RenderSpec {
    /// Reads `steps` and `timeout`, and gives every other setting its default.
    pub(super) fn read_steps(table: &mut Table, braces: Braces) -> Self {
        let timeout = table.get("timeout", values::time_limit).unwrap_or(DEFAULT_TIMEOUT);
        Self {
            pattern: None,
            when: When::Always,
            steps: steps::read(table, timeout, braces),
            wait_for: None,
            quiet_period: DEFAULT_QUIET_PERIOD,
            sets_quiet: false,
            max_scrolls: 0,
            click: None,
            max_clicks: DEFAULT_MAX_CLICKS,
            screenshots: None,
            loads_media: false,
            timeout,
        }
    }

    /// Returns whether the page at `url` is rendered whatever it holds. One with a fragment is, because its server
    /// sends the same HTML for every fragment.
    pub fn always_renders(&self, url: &Url) -> bool {
        self.when == When::Always || url.fragment().is_some()
    }

    /// Returns whether a page is read only once some element has appeared, which shows that the page is complete.
    pub fn ends_with_wait_for(&self) -> bool {
        self.last_awaited().is_some()
    }

    /// Returns the selector of `wait_for`, or else that of a last step which waits for an element.
    pub fn last_awaited(&self) -> Option<&str> {
        match (&self.wait_for, self.steps.last()) {
            (Some(css), _) | (None, Some(Step { action: Action::WaitFor(css), .. })) => Some(css),
            _ => None,
        }
    }

    /// Returns the selector and the text of each step that fills in a field with the same text on every page.
    pub fn filled_fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Fill { css, text } => Some((css.as_str(), text.as_plain()?)),
            _ => None,
        })
    }
}

impl Rendering {
    /// Returns whether there is any `[[render]]` table. Without one, the browser is only for logging in.
    pub fn has_tables(&self) -> bool {
        !self.specs.is_empty()
    }

    /// Returns the first table that applies to `url`, with or without its fragment, or `None` if the page is not
    /// rendered.
    pub fn spec_for(&self, url: &Url) -> Option<&RenderSpec> {
        let matches =
            |pattern: &Regex| pattern.is_match(url.as_str()) || pattern.is_match(&url[..Position::AfterQuery]);
        self.specs.iter().find(|spec| spec.pattern.as_ref().is_none_or(matches))
    }
}

/// Reads `[browser]` and every `[[render]]` table. It returns `None` if no browser is needed or none is found.
///
/// With `renders_all`, `when` is ignored, and a page that no table matches is rendered with the defaults.
pub fn read(root: &mut Table, folder: &Path, renders_all: bool, logins: &Logins) -> Option<Rendering> {
    let problems = root.problems;
    let mut browser_table = root.table("browser");
    let path_node = browser_table.node("path");
    let tabs = browser_table.get("tabs", values::integer(1, 256)).unwrap_or(DEFAULT_TABS);
    browser_table.finish();

    let braces = input::braces_in_steps(root);
    let nodes = root.table_nodes("render");
    let mut specs: Vec<RenderSpec> =
        nodes.iter().map(|node| read_spec(Table::new(node, problems), folder, braces)).collect();
    if renders_all {
        specs.push(read_spec(Table::empty(problems), folder, braces));
        for spec in &mut specs {
            spec.when = When::Always;
        }
    }
    let has_browser_login = logins.forms.iter().any(|login| login.in_browser.is_some());
    if specs.is_empty() && !has_browser_login {
        return None;
    }

    let browser = match path_node {
        Some(node) => find_configured_browser(node, folder),
        None if specs.is_empty() => {
            let login = root.table_nodes("login").into_iter().find(|node| node.has_key("steps"));
            find_default_browser("a [[login]] with `steps`", login)
        }
        None => find_default_browser("rendering", nodes.first().copied()),
    };
    let browser = problems.ok_or_record(browser)?;
    Some(Rendering { browser, tabs, specs })
}

fn read_spec(mut table: Table, folder: &Path, braces: Braces) -> RenderSpec {
    let pattern = table.get("match", values::regex);
    let when = table.get("when", when).unwrap_or(When::Always);
    let wait_for = table.get("wait_for", values::selector);
    let quiet_period = table.get("quiet", values::duration);
    let spec = RenderSpec {
        pattern,
        when,
        wait_for,
        quiet_period: quiet_period.unwrap_or(DEFAULT_QUIET_PERIOD),
        sets_quiet: quiet_period.is_some(),
        max_scrolls: table.get("max_scrolls", values::integer(0, 10_000)).unwrap_or(0),
        click: table.get("click", values::selector),
        max_clicks: table.get("max_clicks", values::integer(1, 10_000)).unwrap_or(DEFAULT_MAX_CLICKS),
        screenshots: table.get("screenshots", |key, node| values::path(key, node, folder)),
        loads_media: table.get("load_media", values::flag).unwrap_or(false),
        ..RenderSpec::read_steps(&mut table, braces)
    };
    table.finish();
    spec
}

fn when(key: &str, node: &Node) -> Result<When, Problem> {
    match values::string(key, node)?.as_str() {
        "always" => Ok(When::Always),
        "needed" => Ok(When::Needed),
        _ => Err(Problem::at(&node.location, "`when` must be \"always\" or \"needed\"")
            .help("write when = \"needed\" to render only the pages that are incomplete without a browser")),
    }
}

/// Finds the browser that `browser.path` names, as a path from the config's folder or else as a program on the PATH.
fn find_configured_browser(node: &Node, folder: &Path) -> Result<PathBuf, Problem> {
    let not_found = || Problem::at(&node.location, "there is no such browser").help(install_help());

    let name = values::nonempty_string("path", node)?;
    let mut path = node.folder(folder).join(&name);
    if !path.is_file() {
        path = find_program(&name, &[]).ok_or_else(not_found)?;
    }
    std::path::absolute(path).map_err(|_| not_found())
}

fn install_help() -> String {
    format!(
        "install Chromium, as with `{INSTALL_BROWSER}`, or name a browser under [browser]: path = \"/usr/bin/chromium\""
    )
}

/// Finds an installed browser. If there is none, the problem is shown at the first table that needs it.
fn find_default_browser(purpose: &str, first_table: Option<&Node>) -> Result<PathBuf, Problem> {
    if let Some(path) = find_browser() {
        return Ok(path);
    }

    let message = format!("{purpose} needs Chromium or Chrome, and neither is on the PATH");
    let problem = match first_table {
        Some(node) => Problem::at(&node.location, message),
        None => Problem::new(message),
    };
    Err(problem.help(install_help()))
}
