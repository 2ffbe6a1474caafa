//! `[[download]]` tables, which say which URLs are saved as files, and where.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use regex::Regex;
use url::Url;

use super::problems::{Problem, Problems};
use super::s3::{S3_HELP, S3Url};
use super::table::Table;
use super::tree::Node;
use super::values;
use crate::model::{Request, Source};

/// The `_plugin` of the records that downloads give.
pub const DOWNLOAD_PLUGIN: &str = "engine:download";
/// The kind of those records.
pub const FILE_KIND: &str = "file";
const DEFAULT_MAX_BYTES: u64 = 4 << 30;

/// The `[[download]]` tables of a config, in its order.
#[derive(Debug)]
pub struct Downloads(pub Vec<DownloadSpec>);

/// One `[[download]]` table.
#[derive(Debug)]
pub struct DownloadSpec {
    /// The URLs to save. With `fields`, it only narrows down the URLs in those.
    pub pattern: Option<Regex>,
    /// The fields of records that hold the URLs to save. If there are none, links are saved.
    pub fields: Vec<String>,
    /// Where the files go.
    pub to: DownloadTarget,
    /// The size of the largest file.
    pub max_bytes: u64,
}

/// Where the files of one table go.
#[derive(Debug)]
pub enum DownloadTarget {
    /// A folder on this machine.
    Folder {
        /// The folder's path.
        path: PathBuf,
        /// The same folder as records name it, which is relative to the config unless it was written in full.
        shown: String,
    },
    /// A prefix in an S3 bucket.
    S3(S3Url),
}

impl DownloadTarget {
    /// Returns the `path` that a record gives for the file of this name.
    pub fn shown_path(&self, name: &str) -> String {
        match self {
            Self::Folder { shown, .. } if shown.is_empty() => name.to_owned(),
            Self::Folder { shown, .. } => format!("{}/{name}", shown.trim_end_matches('/')),
            Self::S3(prefix) => prefix.join(name).to_string(),
        }
    }
}

impl Downloads {
    /// Returns the first table that saves links to `url`.
    pub fn for_link(&self, url: &str) -> Option<&DownloadSpec> {
        self.0.iter().find(|spec| spec.fields.is_empty() && spec.accepts(url))
    }

    /// Returns the table under which the response to `request` is saved, or `None` if it is read as a page.
    ///
    /// A request of any kind is saved if its URL matches, as that of a seed or of a redirect's target may.
    pub fn for_request(&self, request: &Request) -> Option<&DownloadSpec> {
        if request.source.is_sitemap() || request.source == Source::Check {
            return None;
        }
        match request.source {
            Source::Download { table } => self.0.get(usize::from(table)),
            _ => self.for_link(request.first_url()).or_else(|| self.for_link(&request.url)),
        }
    }

    /// Returns whether a link to `url` is saved in the same place as the files of the table at this position.
    pub fn saves_link_like(&self, url: &str, table: u16) -> bool {
        let place = |spec: &DownloadSpec| spec.to.shown_path("");
        self.for_link(url).map(place) == self.0.get(usize::from(table)).map(place)
    }

    /// Returns the request that identifies what `request` gives, with its URL. `url` is that of `request`.
    ///
    /// A page goes by the URL that its redirects end at. A file goes by the URL that was asked for, because that often
    /// redirects to one that is signed anew each time.
    pub fn identify<'a>(&self, url: &'a Url, request: &'a Request) -> (Cow<'a, Url>, Cow<'a, Request>) {
        let is_redirected_file = !request.redirects.is_empty() && self.for_request(request).is_some();
        if is_redirected_file && let Ok(first_url) = Url::parse(request.first_url()) {
            return (Cow::Owned(first_url), Cow::Owned(request.first_hop()));
        }
        (Cow::Borrowed(url), Cow::Borrowed(request))
    }
}

impl DownloadSpec {
    /// Returns whether `url` matches the table's pattern, if it has one.
    pub fn accepts(&self, url: &str) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(url))
    }
}

/// Reads every `[[download]]` table.
pub fn read(root: &mut Table, folder: &Path) -> Downloads {
    let problems = root.problems;
    Downloads(root.table_nodes("download").into_iter().filter_map(|node| read_spec(node, folder, problems)).collect())
}

fn read_spec(node: &Node, folder: &Path, problems: &Problems) -> Option<DownloadSpec> {
    let problems_before = problems.count();
    let mut table = Table::new(node, problems);
    let pattern = table.get("match", values::regex);
    let fields = table.list("field", values::nonempty_string).unwrap_or_default();
    let to = table.get("to", |key, node| read_target(key, node, folder));
    let max_bytes = table.get("max_size", values::file_size).unwrap_or(DEFAULT_MAX_BYTES);
    table.finish();
    if problems.count() > problems_before {
        return None;
    }

    if pattern.is_none() && fields.is_empty() {
        let help =
            "add match = '(?i)\\.pdf$' to save links like that, or field = \"image\" to save the URLs in records";
        problems.add(Problem::at(&node.location, "this [[download]] does not say what to save").help(help));
    }
    if to.is_none() {
        problems.add(Problem::at(&node.location, "this [[download]] has no `to`").help("add to = \"files\""));
    }
    Some(DownloadSpec { pattern, fields, to: to?, max_bytes })
}

fn read_target(key: &str, node: &Node, folder: &Path) -> Result<DownloadTarget, Problem> {
    let text = values::nonempty_string(key, node)?;
    if S3Url::has_scheme(&text) {
        let url = S3Url::parse(&text).map_err(|reason| Problem::at(&node.location, reason).help(S3_HELP))?;
        return Ok(DownloadTarget::S3(url));
    }

    let help = "name a folder, or write s3://bucket/prefix";
    if text.contains("://") {
        return Err(Problem::at(&node.location, "files cannot be saved to such a URL").help(help));
    }
    let path = values::join_without_dots(node.folder(folder), &text);
    if path.is_file() {
        return Err(Problem::at(&node.location, format_args!("`{text}` is a file")).help(help));
    }
    let relative = path.strip_prefix(values::join_without_dots(folder, "")).unwrap_or(&path);
    let shown = relative.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    Ok(DownloadTarget::Folder { path, shown })
}
