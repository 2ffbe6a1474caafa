//! A saved page, and beside it `NAME.expected.json`: how the page was served, and what a plugin should make of it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use http::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use scrape_core::archive;
use scrape_core::compare::{self, Change, Row};
use scrape_core::disk::{self, Readers};
use scrape_core::model::{Priority, Request, Source, Timestamp};
use scrape_core::page::Download;
use scrape_core::response::{BodyLimit, decompress_whole};
use scrape_core::text;
use scrape_core::user_file::read_text;
use scrape_sandbox::{Extraction, FollowUp};

const EXPECTED: &str = "expected.json";
const TYPES: [(&str, &str); 6] = [
    ("html", "text/html"),
    ("htm", "text/html"),
    ("json", "application/json"),
    ("xml", "application/xml"),
    ("csv", "text/csv"),
    ("txt", "text/plain"),
];

pub struct Fixture {
    pub page: PathBuf,
    /// None if the page has no such file.
    expected: Option<Expected>,
}

#[derive(Default, Serialize, Deserialize)]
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
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    config: Option<Value>,
    records: Vec<Row>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    requests: Vec<Row>,
}

/// What plugins made of a page, in the form in which it is shown and compared.
#[derive(Default)]
pub struct FixtureOutput {
    pub records: Vec<Row>,
    pub requests: Vec<Row>,
}

impl FixtureOutput {
    pub fn add(&mut self, extraction: &Extraction) {
        self.records.extend(extraction.records.iter().map(compare::row));
        self.requests.extend(extraction.follow_ups.iter().map(request_row));
    }
}

fn request_row(FollowUp { url, priority, options }: &FollowUp) -> Row {
    let priority = match priority {
        Priority::High => Some("high"),
        Priority::Low => Some("low"),
        Priority::Continuation | Priority::Normal => None,
    };
    let fields = [
        ("method", options.method.clone().map(Value::from)),
        ("url", Some(url.as_str().into())),
        ("headers", (!options.headers.is_empty()).then(|| options.headers.iter().cloned().collect())),
        ("body", (!options.body.is_empty()).then(|| String::from_utf8_lossy(&options.body).into())),
        ("context", options.context.as_deref().map(context_value)),
        ("priority", priority.map(Value::from)),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

fn context_value(context: &str) -> Value {
    serde_json::from_str(context).unwrap_or_else(|_| context.into())
}

impl Fixture {
    /// Every page in a folder, by name.
    pub fn all_in(folder: &Path) -> Result<Vec<PathBuf>> {
        let listing =
            disk::if_present(fs::read_dir(folder)).with_context(|| format!("cannot list {}", folder.display()))?;
        let mut files: Vec<PathBuf> = listing.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        files.retain(|path| {
            path.is_file() && !name(path).starts_with('.') && !name(path).ends_with('~') && !name(path).ends_with(".md")
        });
        files.sort();
        let (expected, pages): (Vec<_>, Vec<_>) = files.into_iter().partition(|path| name(path).ends_with(EXPECTED));
        for path in expected {
            match pages.iter().filter(|page| page.with_extension(EXPECTED) == path).count() {
                0 => bail!("{} has no page beside it", path.display()),
                1 => {}
                _ => bail!("{} has two pages beside it; give each its own name", path.display()),
            }
        }
        Ok(pages)
    }

    /// Any saved page. It need not have expectations.
    pub fn open(page: &Path) -> Result<Self> {
        let path = page.with_extension(EXPECTED);
        let read = || -> Result<_> {
            let parse = |bytes: Vec<u8>| serde_json::from_str(&read_text(&bytes));
            Ok(disk::if_present(fs::read(&path))?.map(parse).transpose()?)
        };
        Ok(Self { page: page.to_owned(), expected: read().with_context(|| format!("cannot read {}", path.display()))? })
    }

    /// Keeps a page under a name that is free in the folder. `config` is the plugin's, if it needs one.
    pub fn save(
        folder: &Path,
        name: &str,
        download: &Download,
        config: Option<Value>,
        found: FixtureOutput,
    ) -> Result<Self> {
        let is_its_type =
            |media_type: &str| media_type.split('/').next_back().is_some_and(|end| download.media_type.ends_with(end));
        let ending = TYPES.iter().find(|(_, media_type)| is_its_type(media_type)).map_or("bin", |(ending, _)| ending);
        let names = [name.to_owned()].into_iter().chain((2..).map(|number| format!("{name}-{number}")));
        let mut pages = names.map(|name| folder.join(format!("{name}.{ending}")));
        let page = pages.find(|page| !page.exists() && !page.with_extension(EXPECTED).exists()).unwrap_or_default();
        let mut headers: BTreeMap<String, String> = BTreeMap::new();
        for (name, value) in archive::headers_to_keep(&download.headers) {
            headers.entry(name.to_owned()).or_insert_with(|| String::from_utf8_lossy(&value).into_owned());
        }
        let expected = Expected {
            url: Some(download.url.to_string()),
            status: Some(download.status).filter(|&status| status != 200),
            headers,
            fetched_at: Some(download.fetched_at).filter(|&at| at != Timestamp::default()),
            context: download.context.as_deref().map(context_value),
            config,
            ..Expected::default()
        };
        let written = fs::create_dir_all(folder).and_then(|()| fs::write(&page, &download.body));
        written.with_context(|| format!("cannot write {}", page.display()))?;
        let mut fixture = Self { page, expected: Some(expected) };
        fixture.update(found).map(|()| fixture)
    }

    pub fn url(&self) -> Option<&str> {
        self.expected.as_ref()?.url.as_deref()
    }

    pub fn config(&self) -> Option<&Value> {
        self.expected.as_ref()?.config.as_ref()
    }

    /// The page as it was served. Its time is 1970 unless that was saved, so that results can be repeated.
    pub fn download(&self, max_body: usize) -> Result<Download> {
        let (none, name) = (Expected::default(), self.page.display());
        let Expected { url, status, headers, fetched_at, context, .. } = self.expected.as_ref().unwrap_or(&none);
        let file_name = self.page.file_name().unwrap_or_default().to_string_lossy();
        let url = url.clone().unwrap_or_else(|| format!("http://localhost/{file_name}"));
        let url = Url::parse(&url).with_context(|| format!("the `url` of {name} is not a whole URL"))?;
        let header =
            |(name, value): (&String, &String)| Ok((HeaderName::try_from(name)?, HeaderValue::try_from(value)?));
        let mut headers: HeaderMap =
            headers.iter().map(header).collect::<Result<_>>().with_context(|| format!("{name} has a bad header"))?;
        let ending = self.page.extension().unwrap_or_default().to_ascii_lowercase();
        if let Some((_, media_type)) = TYPES.iter().find(|(known, _)| ending == *known) {
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(media_type));
        }
        let limit = BodyLimit(max_body, "http.max_body");
        let saved = disk::read_up_to(&self.page, max_body + 1).with_context(|| format!("cannot read {name}"))?;
        let body = if saved.len() > max_body { Err(limit.passed()) } else { decompress_whole(&headers, &saved, limit) };
        let body = body.map_err(|fault| anyhow::anyhow!("cannot read {name}: {}", fault.failure.detail))?;
        let request = Request::new(url.as_str(), Source::Seed);
        let download = Download::new(url, &request, status.unwrap_or(200), headers, body);
        Ok(Download {
            responses: None,
            context: context.as_ref().map(Value::to_string),
            fetched_at: fetched_at.unwrap_or_default(),
            ..download
        })
    }

    /// How `found` departs from what is expected. Empty if it does not.
    pub fn differences(&self, found: &FixtureOutput) -> Vec<String> {
        let Some(expected) = &self.expected else {
            let records = text::counted(found.records.len() as u64, "record");
            return vec![format!("it gives {records}, and has no {}", self.page.with_extension(EXPECTED).display())];
        };
        let comparable = |records: &[Row], requests: &[Row]| {
            let mut rows = [records, requests].concat();
            rows[records.len()..].iter_mut().for_each(|row| _ = row.insert("_kind".to_owned(), "(request)".into()));
            rows.iter_mut().flat_map(Row::values_mut).for_each(compare::normalise);
            rows
        };
        let [before, after] =
            [comparable(&expected.records, &expected.requests), comparable(&found.records, &found.requests)];
        match compare::changes(&before, &after).iter().flat_map(Change::lines).collect::<Vec<_>>() {
            lines if lines.is_empty() && before != after => vec!["the same results come in another order".to_owned()],
            lines => lines,
        }
    }

    pub fn update(&mut self, found: FixtureOutput) -> Result<()> {
        let (expected, path) = (self.expected.get_or_insert_default(), self.page.with_extension(EXPECTED));
        (expected.records, expected.requests) = (found.records, found.requests);
        let json = serde_json::to_string_pretty(expected)? + "\n";
        disk::replace(&path, json.as_bytes(), Readers::Anyone)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}
