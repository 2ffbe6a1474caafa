//! Calls one hook of one plugin, and checks what it returns. [`Chain`](super::Chain) decides which plugins are called.

use std::borrow::Borrow;
use std::sync::Arc;

use scrape_core::html::{self, LinkLabel};
use scrape_core::model::{Failure, InputRow, Record, Timestamp};
use scrape_core::page::Page;
use scrape_core::policy::domain::{HostSet, host_of};
use scrape_core::policy::traps;
use scrape_core::response::media;
use scrape_core::text::{self, clip, counted};
use url::Url;

use super::call::Subject;
use super::exports::scrape::plugin::judge_hook::Verdict;
use super::exports::scrape::plugin::link_hook::{self, LinkAction};
use super::exports::scrape::plugin::{failure_hook, prepare_hook};
use super::plugin::only_handle;
use super::results::{MAX_HEADERS_PER_REQUEST, MAX_OUTPUT_BYTES, MAX_SHOWN_URL_CHARS, checked_header_name};
use super::{CallMode, Extraction, FollowUp, Function, Plugin, record};

/// The name and value of each header.
pub type Headers = Vec<(String, String)>;

/// A request that is about to be sent.
#[derive(Clone)]
pub struct Attempt {
    /// The URL of this hop.
    pub url: Url,
    /// The HTTP method.
    pub method: String,
    /// The body, which may be empty.
    pub body: Vec<u8>,
    /// The headers that a plugin set when it made the request.
    pub headers: Headers,
    /// The context that a plugin set on the request.
    pub context: Option<String>,
    /// The current time.
    pub now: Timestamp,
}

impl Attempt {
    /// Returns the plain GET that could have fetched `page`.
    pub fn for_page(page: &Page) -> Self {
        Self {
            url: page.url.clone(),
            method: "GET".to_owned(),
            body: Vec::new(),
            headers: Vec::new(),
            context: page.context.clone(),
            now: page.fetched_at,
        }
    }
}

/// A link that the crawl would follow.
#[derive(Clone)]
pub struct Link {
    /// Where it leads.
    pub url: Url,
    /// Its text.
    pub text: String,
    /// Its `rel` attribute.
    pub rel: String,
}

impl Link {
    /// Returns a page's links to its own site. Outside a crawl, they stand for those that are in scope.
    pub fn all_on_site(page: &Page) -> Vec<Self> {
        if !media::is_html(&page.media_type) {
            return Vec::new();
        }
        let Ok(dom) = page.dom() else { return Vec::new() };
        let mut site = HostSet::default();
        site.insert(host_of(&page.url));

        let labels = html::link_labels(dom, |href| {
            let url = traps::requestable(page.resolve(href)?).ok()?;
            site.covers(host_of(&url)).then_some(url)
        });
        labels.into_iter().map(|(url, LinkLabel { text, rel })| Self { url, text, rel }).collect()
    }
}

/// A request that has failed for good, or that the crawl's rules bar.
pub struct FailedRequest {
    /// The URL that was first requested.
    pub url: Url,
    /// The name of the failure's cause, or of the rule.
    pub error: String,
    /// The status of the last response, if there was one.
    pub status: Option<u16>,
    /// The context that a plugin set on the request.
    pub context: Option<String>,
    /// The input row that the request stems from.
    pub input: Option<Box<InputRow>>,
    /// When the request failed.
    pub time: Timestamp,
}

impl FailedRequest {
    /// Describes the request for `page` as one that has failed with this error.
    pub fn for_page(page: &Page, error: impl ToString) -> Self {
        Self {
            url: Url::parse(&page.requested_url).unwrap_or_else(|_| page.url.clone()),
            error: error.to_string(),
            // A status of 0 means that there was no response.
            status: Some(page.status).filter(|&status| status != 0),
            context: page.context.clone(),
            input: page.input.clone(),
            time: page.fetched_at,
        }
    }
}

/// A record that is given to `transform`.
#[derive(Clone, Copy)]
pub(super) struct InputRecord<'a> {
    pub record: &'a Record,
    /// The `key` of the plugin that emitted it.
    pub key_fields: &'a [String],
}

/// The result of a `transform` that has failed on some or all of its records.
pub(super) struct TransformFailure {
    /// The first failure.
    pub failure: Failure,
    /// What takes each record's place, or `None` for one that the plugin failed on. It is empty if the whole call
    /// failed.
    pub replacements: Vec<Option<Vec<Record>>>,
}

impl From<Failure> for TransformFailure {
    fn from(failure: Failure) -> Self {
        Self { failure, replacements: Vec::new() }
    }
}

impl Borrow<Failure> for TransformFailure {
    fn borrow(&self) -> &Failure {
        &self.failure
    }
}

impl Plugin {
    /// Calls `start`, and returns its requests.
    pub fn start(&self, mode: CallMode) -> Result<Vec<FollowUp>, Failure> {
        let (_, extraction) = self.call(Function::Start, Subject::Nothing, mode, |component, store| {
            component.start(store)?.call_start(store, only_handle())
        })?;
        Ok(extraction.follow_ups)
    }

    /// Calls `prepare`, and returns the headers to add, with their names in lower case.
    pub(super) fn prepare(&self, attempt: &Attempt, mode: CallMode) -> Result<Headers, Failure> {
        let Attempt { url, method, body, headers, context, now } = attempt.clone();
        let unix_millis = now.milliseconds() as u64;
        let request = prepare_hook::Attempt {
            url: url.to_string(),
            method,
            body,
            headers,
            context,
            now: now.to_string(),
            unix_millis,
        };

        let subject = Subject::Request { url, time: now };
        let (headers, _) = self.call(Function::Prepare, subject, mode, |component, store| {
            let returned = component.prepare(store)?.call_prepare(store, &request)?;
            Ok(returned.and_then(checked_headers))
        })?;
        Ok(headers)
    }

    /// Calls `judge`.
    pub(super) fn judge(&self, page: &Arc<Page>, mode: CallMode) -> Result<Verdict, Failure> {
        let (verdict, _) = self.call(Function::Judge, Subject::Page(Arc::clone(page)), mode, |component, store| {
            component.judge(store)?.call_judge(store, only_handle())
        })?;
        Ok(verdict)
    }

    /// Calls `filter-links` on some of a page's links. For each, it returns the URL to follow, if any.
    pub(super) fn filter_links(
        &self,
        page: &Arc<Page>,
        links: &[&Link],
        mode: CallMode,
    ) -> Result<Vec<Option<Url>>, Failure> {
        let to_guest = |link: &&Link| link_hook::Link {
            url: link.url.to_string(),
            text: link.text.clone(),
            rel: link.rel.clone(),
        };
        let given: Vec<_> = links.iter().map(to_guest).collect();
        let depth = page.depth.saturating_add(1);

        let subject = Subject::Page(Arc::clone(page));
        let (urls, _) = self.call(Function::FilterLinks, subject, mode, |component, store| {
            let returned = component.filter_links(store)?.call_filter_links(store, page.url.as_str(), depth, &given)?;
            Ok(returned.and_then(|actions| apply_link_actions(page, links, actions)))
        })?;
        Ok(urls)
    }

    /// Calls `transform`, and returns the records that take the place of each input.
    pub(super) fn transform(
        &self,
        subject: &Subject,
        inputs: &[InputRecord],
        mode: CallMode,
    ) -> Result<Vec<Vec<Record>>, TransformFailure> {
        let given: Vec<String> = inputs.iter().map(|input| input.record.json.clone()).collect();
        let (results, _) = self.call(Function::Transform, subject.clone(), mode, |component, store| {
            let results = component.transform(store)?.call_transform(store, &given)?;
            Ok(check_count(results.len(), inputs.len(), "record").map(|()| results))
        })?;

        let mut first_error = None;
        let mut replacements = Vec::with_capacity(inputs.len());
        let mut total_bytes = 0;
        for (input, result) in inputs.iter().zip(results) {
            match result.and_then(|objects| to_records(*input, &objects, &mut total_bytes)) {
                Ok(records) => replacements.push(Some(records)),
                Err(message) => {
                    first_error.get_or_insert(message);
                    replacements.push(None);
                }
            }
        }
        match first_error {
            Some(message) => {
                Err(TransformFailure { failure: self.failure(Function::Transform, &message), replacements })
            }
            None => Ok(replacements.into_iter().flatten().collect()),
        }
    }

    /// Calls `failed`. Its records and requests come from `subject`.
    pub(super) fn failed(
        &self,
        request: &FailedRequest,
        subject: &Subject,
        mode: CallMode,
    ) -> Result<Extraction, Failure> {
        let FailedRequest { url, error, status, context, .. } = request;
        let failure = failure_hook::Failure {
            url: url.to_string(),
            error: error.clone(),
            status: *status,
            context: context.clone(),
        };
        let (_, extraction) = self.call(Function::Failed, subject.clone(), mode, |component, store| {
            component.failed(store)?.call_failed(store, &failure, only_handle())
        })?;
        Ok(extraction)
    }
}

fn checked_headers(headers: Headers) -> Result<Headers, String> {
    if headers.len() > MAX_HEADERS_PER_REQUEST {
        return Err(format!("it set more than the limit of {MAX_HEADERS_PER_REQUEST} headers on one request"));
    }
    let mut checked = Vec::with_capacity(headers.len());
    for (name, value) in headers {
        checked.push((checked_header_name(&name, &value)?, value));
    }
    Ok(checked)
}

/// Fails unless a plugin has returned one answer for each thing that it was given.
fn check_count(returned: usize, given: usize, noun: &str) -> Result<(), String> {
    if returned == given {
        return Ok(());
    }
    Err(format!("it returned {} for {}", counted(returned as u64, "answer"), counted(given as u64, noun)))
}

fn apply_link_actions(page: &Page, links: &[&Link], actions: Vec<LinkAction>) -> Result<Vec<Option<Url>>, String> {
    check_count(actions.len(), links.len(), "link")?;
    let mut urls = Vec::with_capacity(links.len());
    let mut total_bytes = 0;
    for (link, action) in links.iter().zip(actions) {
        match action {
            LinkAction::Keep => urls.push(Some(link.url.clone())),
            LinkAction::Skip => urls.push(None),
            LinkAction::Replace(text) => {
                let Some(url) = page.resolve(&text) else {
                    return Err(format!("it returned `{}`, which is not a URL", clip(&text, MAX_SHOWN_URL_CHARS)));
                };
                charge(&mut total_bytes, url.as_str().len())?;
                urls.push(Some(url));
            }
        }
    }
    Ok(urls)
}

/// Makes records of the JSON objects that take the place of `input`, and adds their size to `total_bytes`.
fn to_records(input: InputRecord, objects: &[String], total_bytes: &mut usize) -> Result<Vec<Record>, String> {
    let mut records = Vec::with_capacity(objects.len());
    for json in objects {
        let record = record::from_transformed(input.record, json, input.key_fields)?;
        charge(total_bytes, record.json.len())?;
        records.push(record);
    }
    Ok(records)
}

/// Counts more output against one call's limit, and fails if that is exceeded.
fn charge(total_bytes: &mut usize, bytes: usize) -> Result<(), String> {
    *total_bytes += bytes;
    if *total_bytes > MAX_OUTPUT_BYTES {
        return Err(format!("its results for one page passed the limit of {}", text::size(MAX_OUTPUT_BYTES)));
    }
    Ok(())
}
