//! `[[render]]` and `[browser]`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use regex::Regex;
use url::Url;

use super::problems::Problem;
use super::table::Table;
use super::tree::Node;
use super::values;
use crate::disk::find_program;

const BROWSERS: [&str; 6] =
    ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "chrome-headless-shell"];
const INSTALL: &str = "install Chromium, as with `apt-get install chromium`, or name a browser under [browser]: path = \"/usr/bin/chromium\"";

#[derive(Debug)]
pub struct Rendering {
    pub browser: PathBuf,
    pub tabs: usize,
    specs: Vec<RenderSpec>,
}

#[derive(Debug)]
pub struct RenderSpec {
    pattern: Option<Regex>,
    pub wait_for: Option<String>,
    /// How long the network must be idle.
    pub quiet: Duration,
    pub scrolls: u32,
    pub click: Option<String>,
    pub clicks: u32,
    pub screenshots: Option<PathBuf>,
    pub loads_media: bool,
    pub timeout: Duration,
}

impl Rendering {
    /// The first whose `match` is found.
    pub fn spec_for(&self, url: &Url) -> Option<&RenderSpec> {
        self.specs.iter().find(|spec| spec.pattern.as_ref().is_none_or(|pattern| pattern.is_match(url.as_str())))
    }
}

fn spec(mut table: Table, folder: &Path) -> RenderSpec {
    let spec = RenderSpec {
        pattern: table.get("match", values::regex),
        wait_for: table.get("wait_for", values::selector),
        quiet: table.get("quiet", values::duration).unwrap_or(Duration::from_millis(300)),
        scrolls: table.get("max_scrolls", values::whole(0, 10_000)).unwrap_or(0),
        click: table.get("click", values::selector),
        clicks: table.get("max_clicks", values::whole(1, 10_000)).unwrap_or(20),
        screenshots: table.get("screenshots", values::nonempty_string).map(|path| folder.join(path)),
        loads_media: table.get("load_media", values::flag).unwrap_or(false),
        timeout: table.get("timeout", values::time_limit).unwrap_or(Duration::from_secs(30)),
    };
    table.finish();
    spec
}

/// With `renders_all`, a page that no table matches is rendered with the defaults.
pub fn read(root: &mut Table, folder: &Path, renders_all: bool) -> Option<Rendering> {
    let (problems, mut table) = (root.problems, root.table("browser"));
    let (named, tabs) = (table.node("path"), table.get("tabs", values::whole(1, 256)).unwrap_or(4));
    table.finish();
    let nodes: Vec<&Node> = root.list("render", values::table).unwrap_or_default();
    let tables = nodes.iter().map(|node| Table::new(node, problems)).chain(renders_all.then(|| Table::empty(problems)));
    let specs: Vec<RenderSpec> = tables.map(|table| spec(table, folder)).collect();
    let browser = match named {
        _ if specs.is_empty() => return None,
        Some(node) => values::nonempty_string("path", node).and_then(|name| {
            let found = Some(folder.join(&name)).filter(|path| path.is_file()).or_else(|| find_program(&name, &[]));
            found
                .and_then(|path| std::path::absolute(path).ok())
                .ok_or_else(|| Problem::at(&node.place, "there is no such browser").help(INSTALL))
        }),
        None => BROWSERS.into_iter().find_map(|name| find_program(name, &[])).ok_or_else(|| {
            let message = "rendering needs Chromium or Chrome, and neither is on the PATH";
            nodes.first().map_or(Problem::new(message), |node| Problem::at(&node.place, message)).help(INSTALL)
        }),
    };
    Some(Rendering { browser: problems.keep(browser)?, tabs, specs })
}
