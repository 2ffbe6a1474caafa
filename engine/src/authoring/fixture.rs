//! Fixtures for testing a plugin without a network. A fixture is a saved page with a `NAME.expected.json` beside it,
//! which says how the page was served and what the plugin should extract from it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use http::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use scrape_core::compare::{self, Change, Row};
use scrape_core::disk::{self, Readers};
use scrape_core::model::{InputRow, Request, Source, Timestamp};
use scrape_core::page::Download;
use scrape_core::response::{BodyLimit, decompress_whole};
use scrape_core::user_file::read_text;
use scrape_core::{archive, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::trial::{FixtureOutput, TrialInput, context_value};

const EXPECTED_EXTENSION: &str = "expected.json";
const DEFAULT_STATUS: u16 = 200;

/// A file name extension, and the media type that it stands for.
struct FileType {
    extension: &'static str,
    media_type: &'static str,
}

const FILE_TYPES: [FileType; 9] = [
    FileType { extension: "html", media_type: "text/html" },
    FileType { extension: "htm", media_type: "text/html" },
    FileType { extension: "json", media_type: "application/json" },
    FileType { extension: "xml", media_type: "application/xml" },
    FileType { extension: "csv", media_type: "text/csv" },
    FileType { extension: "txt", media_type: "text/plain" },
    FileType { extension: "md", media_type: "text/markdown" },
    FileType { extension: "pdf", media_type: "application/pdf" },
    FileType {
        extension: "docx",
        media_type: "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    },
];

/// A saved page, and what is expected of it.
pub struct Fixture {
    /// The path of the file that holds the page's body.
    pub page: PathBuf,
    /// This is `None` if the page has no `.expected.json` file.
    expected: Option<Expected>,
}

/// The contents of an `.expected.json` file. The fields from `records` on are the plugin's output, and those before
/// are its input.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expected {
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fetched_at: Option<Timestamp>,
    /// The context that a plugin attached to the request for this page.
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<Value>,
    /// The row of an `[[input]]` that the page stems from.
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<BTreeMap<String, String>>,
    /// The plugin's config.
    #[serde(skip_serializing_if = "Option::is_none")]
    config: Option<Value>,
    /// The error with which the request failed before it had a response.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// Records for `transform`, as if a plugin above had emitted them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    given_records: Vec<Value>,
    records: Vec<Row>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    requests: Vec<Row>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    links: Vec<Row>,
    /// This is compared and updated only if the file has it, since the headers may be secrets.
    #[serde(skip_serializing_if = "Option::is_none")]
    request_headers: Option<Row>,
    /// This is compared and updated only if the file has it, since `start` has nothing to do with the page.
    #[serde(skip_serializing_if = "Option::is_none")]
    seeds: Option<Vec<Row>>,
}

impl Expected {
    /// Describes how a page was served, leaving out what is the default. It expects no output yet.
    fn from_input(input: &TrialInput, config: Option<Value>) -> Self {
        let download = &input.download;
        let mut expected = Self {
            error: input.error.clone(),
            given_records: input.given_records.clone(),
            url: Some(download.url.to_string()),
            context: download.context.as_deref().map(context_value),
            input: download.input.as_ref().and_then(|row| serde_json::from_str(&row.json).ok()),
            config,
            ..Self::default()
        };
        if ![0, DEFAULT_STATUS].contains(&download.status) {
            expected.status = Some(download.status);
        }
        if download.fetched_at != Timestamp::default() {
            expected.fetched_at = Some(download.fetched_at);
        }
        // Only the first value of a repeated header is kept.
        for (name, value) in archive::headers_to_keep(&download.headers) {
            expected.headers.entry(name.to_owned()).or_insert_with(|| String::from_utf8_lossy(&value).into_owned());
        }
        expected
    }

    /// Reads the file at `path`, or returns `None` if it does not exist.
    fn read(path: &Path) -> Result<Option<Self>> {
        let Some(bytes) = disk::if_present(fs::read(path))? else { return Ok(None) };
        let expected = serde_json::from_str(&read_text(&bytes))?;
        Ok(Some(expected))
    }

    /// Returns the output that is expected.
    fn output(&self) -> FixtureOutput {
        FixtureOutput {
            records: self.records.clone(),
            requests: self.requests.clone(),
            verdict: self.verdict.clone(),
            links: self.links.clone(),
            request_headers: self.request_headers.clone().unwrap_or_default(),
            seeds: self.seeds.clone().unwrap_or_default(),
        }
    }

    /// Returns a copy that expects `output` instead, as far as this file has a place for it.
    fn with_output(&self, output: FixtureOutput) -> Self {
        let FixtureOutput { records, requests, verdict, links, request_headers, seeds } = output;
        let request_headers = self.request_headers.as_ref().map(|_| request_headers);
        let seeds = self.seeds.as_ref().map(|_| seeds);
        Self { records, requests, verdict, links, request_headers, seeds, ..self.clone() }
    }

    fn header_map(&self) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            headers.append(HeaderName::try_from(name)?, HeaderValue::try_from(value)?);
        }
        Ok(headers)
    }
}

impl Fixture {
    /// Returns the paths of the saved pages in a folder, sorted by name. It fails unless each `.expected.json` file
    /// belongs to exactly one page.
    pub fn list_pages(folder: &Path) -> Result<Vec<PathBuf>> {
        let entries =
            disk::if_present(fs::read_dir(folder)).with_context(|| format!("cannot list {}", folder.display()))?;
        let Some(entries) = entries else { return Ok(Vec::new()) };
        let mut files: Vec<PathBuf> = entries.filter_map(Result::ok).map(|entry| entry.path()).collect();
        files.retain(|path| is_fixture_file(path));
        files.sort();

        let (expected_files, pages): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|path| file_name(path).ends_with(EXPECTED_EXTENSION));
        for path in expected_files {
            match pages.iter().filter(|page| expected_path(page) == path).count() {
                0 => bail!("{} has no page beside it", path.display()),
                1 => {}
                _ => bail!("{} has two pages beside it; give each its own name", path.display()),
            }
        }
        Ok(pages)
    }

    /// Opens a saved page, which need not have an `.expected.json` file.
    pub fn open(page: &Path) -> Result<Self> {
        let path = expected_path(page);
        let expected = Expected::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { page: page.to_owned(), expected })
    }

    /// Saves a page as a new fixture that expects `output`. A number is added to `name` if that is taken. `config` is
    /// the plugin's config, if it needs one.
    pub fn save(
        folder: &Path,
        name: &str,
        input: &TrialInput,
        config: Option<Value>,
        output: FixtureOutput,
    ) -> Result<Self> {
        let download = &input.download;
        let page = unused_path(folder, name, extension_for(&download.media_type));
        let cannot_write = || format!("cannot write {}", page.display());
        fs::create_dir_all(folder).with_context(cannot_write)?;
        fs::write(&page, &download.body).with_context(cannot_write)?;

        let mut fixture = Self { page, expected: Some(Expected::from_input(input, config)) };
        fixture.update(output)?;
        Ok(fixture)
    }

    /// Returns the plugin's config for this page, if one was saved.
    pub fn config(&self) -> Option<&Value> {
        self.expected.as_ref()?.config.as_ref()
    }

    /// Returns what the plugins are to be given.
    pub fn input(&self, max_body: usize) -> Result<TrialInput> {
        let defaults = Expected::default();
        let expected = self.expected.as_ref().unwrap_or(&defaults);
        Ok(TrialInput {
            download: self.download(expected, max_body)?,
            is_url_known: expected.url.is_some(),
            error: expected.error.clone(),
            given_records: expected.given_records.clone(),
            calls_prepare: true,
            calls_start: expected.seeds.is_some(),
        })
    }

    /// Returns the page as it was served. Its time is 1970 unless one was saved, so that results can be repeated.
    fn download(&self, expected: &Expected, max_body: usize) -> Result<Download> {
        let path = self.page.display();

        let url = match &expected.url {
            Some(url) => Url::parse(url),
            None => Url::parse(&format!("http://localhost/{}", file_name(&self.page))),
        };
        let url = url.with_context(|| format!("the `url` of {path} is not a whole URL"))?;

        let mut headers = expected.header_map().with_context(|| format!("{path} has a bad header"))?;
        if let Some(media_type) = media_type_for(&self.page) {
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(media_type));
        }
        let body = self.read_body(&headers, max_body)?;

        let row = expected.input.as_ref().map(serde_json::to_string).transpose()?;
        let input = row.map(|json| Box::new(InputRow { id: 0, json }));
        let request = Request { input, ..Request::new(url.as_str(), Source::Seed) };
        // A status of 0 means that there was no response.
        let status = expected.status.unwrap_or(if expected.error.is_some() { 0 } else { DEFAULT_STATUS });
        Ok(Download {
            responses: None,
            context: expected.context.as_ref().map(Value::to_string),
            fetched_at: expected.fetched_at.unwrap_or_default(),
            ..Download::new(url, &request, status, headers, body)
        })
    }

    /// Reads and decompresses the page's file, under the same limit as a body from the network.
    fn read_body(&self, headers: &HeaderMap, max_body: usize) -> Result<Vec<u8>> {
        let path = self.page.display();
        let limit = BodyLimit { max_bytes: max_body, name: "http.max_body" };
        let saved = disk::read_up_to(&self.page, max_body + 1).with_context(|| format!("cannot read {path}"))?;
        let body =
            if saved.len() > max_body { Err(limit.exceeded_error()) } else { decompress_whole(headers, &saved, limit) };
        body.map_err(|error| anyhow!("cannot read {path}: {}", error.failure.detail))
    }

    /// Returns lines that describe how `output` differs from what is expected. There are none if it matches.
    pub fn differences(&self, output: &FixtureOutput) -> Vec<String> {
        let Some(expected) = &self.expected else {
            let records = text::counted(output.records.len() as u64, "record");
            return vec![format!("it gives {records}, and has no {}", expected_path(&self.page).display())];
        };

        let expected_rows = expected.output().into_comparable_rows();
        let actual_rows = expected.with_output(output.clone()).output().into_comparable_rows();
        let lines: Vec<String> =
            compare::changes(&expected_rows, &actual_rows).iter().flat_map(Change::lines).collect();
        if lines.is_empty() && expected_rows != actual_rows {
            return vec!["the same results come in another order".to_owned()];
        }
        lines
    }

    /// Makes `output` what is expected, and writes the `.expected.json` file.
    pub fn update(&mut self, output: FixtureOutput) -> Result<()> {
        let expected = self.expected.get_or_insert_default();
        *expected = expected.with_output(output);

        let json = serde_json::to_string_pretty(expected)? + "\n";
        let path = expected_path(&self.page);
        disk::replace(&path, json.as_bytes(), Readers::Anyone)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

fn expected_path(page: &Path) -> PathBuf {
    page.with_extension(EXPECTED_EXTENSION)
}

fn file_name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// Returns false for a folder, a hidden file, an editor's backup and notes in Markdown.
fn is_fixture_file(path: &Path) -> bool {
    let name = file_name(path);
    path.is_file() && !name.starts_with('.') && !name.ends_with('~') && !name.ends_with(".md")
}

/// Returns the first of `NAME`, `NAME-2`, `NAME-3` and so on that has neither a page nor an `.expected.json` file.
fn unused_path(folder: &Path, name: &str, extension: &str) -> PathBuf {
    let mut page = folder.join(format!("{name}.{extension}"));
    let mut number = 1;
    while page.exists() || expected_path(&page).exists() {
        number += 1;
        page = folder.join(format!("{name}-{number}.{extension}"));
    }
    page
}

/// Chooses a saved page's extension by how its media type ends, so that `application/ld+json` counts as JSON.
fn extension_for(media_type: &str) -> &'static str {
    for file_type in &FILE_TYPES {
        if let Some((_, subtype)) = file_type.media_type.split_once('/')
            && media_type.ends_with(subtype)
        {
            return file_type.extension;
        }
    }
    "bin"
}

/// Returns the media type that a saved page's extension stands for.
fn media_type_for(page: &Path) -> Option<&'static str> {
    let extension = page.extension()?.to_ascii_lowercase();
    let file_type = FILE_TYPES.iter().find(|file_type| extension == file_type.extension)?;
    Some(file_type.media_type)
}
