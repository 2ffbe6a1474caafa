//! Runs plugins and all their hooks on one page for their author, as `engine try` and `engine plugin test` do.

use std::sync::Arc;

use anyhow::{Result, bail};
use scrape_core::compare::{self, Row};
use scrape_core::model::{Cause, Failure, Priority, Record};
use scrape_core::page::{Download, Page};
use scrape_core::response::status_line;
use scrape_sandbox::{Attempt, CallMode, Calls, Chain, FailedRequest, FollowUp, Function, Link, Plugin};
use serde_json::Value;

/// What the plugins are given.
#[derive(Clone)]
pub struct TrialInput {
    /// The page. If there is an `error`, only its URL, context and time count.
    pub download: Download,
    /// Whether the page's URL is its real one. Only then does a plugin's `match` count.
    pub is_url_known: bool,
    /// The error with which the request failed before it had a response.
    pub error: Option<String>,
    /// Records for `transform`, as if a plugin above the others had emitted them.
    pub given_records: Vec<Value>,
    /// Whether to call `prepare`, which a page that has just been fetched has been through already.
    pub calls_prepare: bool,
    /// Whether to call `start`.
    pub calls_start: bool,
}

impl TrialInput {
    /// Returns the input for a page that has just been fetched.
    pub fn fetched(download: Download) -> Self {
        Self {
            download,
            is_url_known: true,
            error: None,
            given_records: Vec::new(),
            calls_prepare: false,
            calls_start: false,
        }
    }
}

/// What plugins have made of a page, in the form in which it is shown and compared.
#[derive(Clone, Default)]
pub struct FixtureOutput {
    /// The records, in the order in which they were emitted.
    pub records: Vec<Row>,
    /// The requests that the plugins asked for.
    pub requests: Vec<Row>,
    /// `retry` or `reject`, if a `judge` has not accepted the page.
    pub verdict: Option<String>,
    /// The links that `filterLink` has dropped or rewritten.
    pub links: Vec<Row>,
    /// The headers that `prepare` adds to a GET request for the page.
    pub request_headers: Row,
    /// The requests that `start` makes.
    pub seeds: Vec<Row>,
}

impl FixtureOutput {
    /// Returns everything as one normalised list, in which whatever is not a record has a kind of its own.
    pub(super) fn into_comparable_rows(self) -> Vec<Row> {
        let verdict = self.verdict.map(|verdict| Row::from_iter([("verdict".to_owned(), verdict.into())]));
        let headers = Some(self.request_headers).filter(|headers| !headers.is_empty());

        let mut rows = self.records;
        for (kind, others) in [
            ("(request)", self.requests),
            ("(judge)", Vec::from_iter(verdict)),
            ("(link)", self.links),
            ("(request headers)", Vec::from_iter(headers)),
            ("(seed)", self.seeds),
        ] {
            for mut row in others {
                row.insert("_kind".to_owned(), kind.into());
                rows.push(row);
            }
        }
        for value in rows.iter_mut().flat_map(Row::values_mut) {
            compare::normalise(value);
        }
        rows
    }
}

/// The results of running plugins on a page.
#[derive(Default)]
pub struct Trial {
    /// The records, as a crawl would store them.
    pub records: Vec<Record>,
    /// All results, as a fixture holds them.
    pub output: FixtureOutput,
    /// The failure of each plugin that has failed.
    pub failures: Vec<Failure>,
}

impl Trial {
    /// Calls each plugin's `start`, and nothing else.
    pub fn of_start(plugins: &[Arc<Plugin>]) -> Self {
        let mut trial = Self::default();
        for plugin in plugins.iter().filter(|plugin| plugin.has(Function::Start)) {
            match plugin.start(CallMode::Authoring) {
                Ok(requests) => trial.output.seeds.extend(requests.iter().map(request_row)),
                Err(failure) => trial.failures.push(failure),
            }
        }
        trial
    }

    /// Runs the plugins as a crawl would. It is an error if the page's status or media type keeps it from all of them.
    pub fn run(plugins: &[Arc<Plugin>], input: TrialInput) -> Result<Self> {
        let mut chain = Chain::from_plugins(plugins.iter().cloned(), CallMode::Authoring);
        if !input.is_url_known {
            chain = chain.ignoring_patterns();
        }
        let page = Arc::new(Page::new(input.download));
        let mut trial = if input.calls_start { Self::of_start(plugins) } else { Self::default() };

        if input.calls_prepare {
            let mut calls = Calls::default();
            let headers = chain.prepare(&Attempt::for_page(&page), &mut calls).unwrap_or_default();
            trial.output.request_headers = headers.into_iter().map(|(name, value)| (name, value.into())).collect();
            trial.add(calls);
        }
        if !input.given_records.is_empty() {
            match chain.transform_given(&page, &input.given_records) {
                Ok(records) => trial.add_records(records),
                Err(failure) => trial.failures.push(failure),
            }
        }

        match input.error {
            Some(error) => trial.add(chain.failed(&FailedRequest::for_page(&page, error), None)),
            None => trial.read_response(&chain, &page)?,
        }
        Ok(trial)
    }

    /// Returns whether the plugins have given a record or a request, or have failed.
    pub fn has_results(&self) -> bool {
        !self.records.is_empty() || !self.output.requests.is_empty() || !self.failures.is_empty()
    }

    fn read_response(&mut self, chain: &Chain, page: &Arc<Page>) -> Result<()> {
        let mut calls = Calls::default();
        if let Err(failure) = chain.judge(page, &mut calls) {
            self.add(calls);
            if failure.cause == Cause::NotReady {
                self.output.verdict = Some("retry".to_owned());
            } else if failure.cause == Cause::Rejected {
                self.output.verdict = Some("reject".to_owned());
                self.add(chain.failed(&FailedRequest::for_page(page, failure.cause), None));
            }
            return Ok(());
        }

        // No request is made, so none is barred.
        chain.extract(page, &|_| Ok(()), &mut calls);
        let was_read = !calls.outputs.is_empty();
        let is_success = page.is_success();
        if is_success && chain.has(Function::FilterLinks) {
            self.filter_links(chain, page, &mut calls);
        }
        self.add(calls);
        if !is_success {
            self.add(chain.failed(&FailedRequest::for_page(page, Cause::Http), Some(page)));
        }

        if !was_read && !self.has_results() {
            explain_unread_page(chain, page)?;
        }
        Ok(())
    }

    fn filter_links(&mut self, chain: &Chain, page: &Arc<Page>, calls: &mut Calls) {
        let links = Link::all_on_site(page);
        let answers = chain.filter_links(page, links.clone(), calls);
        // A plugin that fails drops every link, which is not its answer.
        if calls.failure.is_some() {
            return;
        }
        for (link, answer) in links.into_iter().zip(answers) {
            if answer.as_ref() != Some(&link.url) {
                let mut row = Row::new();
                row.insert("url".to_owned(), link.url.as_str().into());
                row.insert("text".to_owned(), link.text.into());
                row.insert("follow".to_owned(), answer.map(String::from).into());
                self.output.links.push(row);
            }
        }
    }

    fn add(&mut self, calls: Calls) {
        for output in calls.outputs {
            self.output.requests.extend(output.extraction.follow_ups.iter().map(request_row));
            self.add_records(output.extraction.records);
            self.failures.extend(output.failure);
        }
    }

    fn add_records(&mut self, records: Vec<Record>) {
        self.output.records.extend(records.iter().map(compare::row));
        self.records.extend(records);
    }
}

/// Says why no plugin has read a page: in an error if that is its status or media type, and otherwise in a warning.
fn explain_unread_page(chain: &Chain, page: &Page) -> Result<()> {
    let url = &page.url;
    let reads_pages = chain.has(Function::Extract) || chain.has(Function::Judge);
    if !reads_pages && page.is_success() {
        return Ok(());
    }
    if !chain.plugins().any(|plugin| plugin.accepts(page.status, None)) {
        bail!("{url} answered {}, which a plugin sees only if its `statuses` lists that", status_line(page.status));
    }
    if !chain.plugins().any(|plugin| plugin.accepts(page.status, Some(&page.media_type))) {
        bail!("{url} is {}, which a plugin sees only if its `types` lists that", page.media_type);
    }
    tracing::warn!("no plugin has a `match` that is found in {url}");
    Ok(())
}

/// Describes a request that a plugin asked for, leaving out what is the default.
fn request_row(request: &FollowUp) -> Row {
    let options = &request.options;
    let mut row = Row::new();
    if let Some(method) = &options.method {
        row.insert("method".to_owned(), method.clone().into());
    }
    row.insert("url".to_owned(), request.url.as_str().into());
    if !options.headers.is_empty() {
        row.insert("headers".to_owned(), options.headers.iter().cloned().collect());
    }
    if !options.body.is_empty() {
        row.insert("body".to_owned(), String::from_utf8_lossy(&options.body).into());
    }
    if let Some(context) = &options.context {
        row.insert("context".to_owned(), context_value(context));
    }

    let priority = match request.priority {
        Priority::High => Some("high"),
        Priority::Low => Some("low"),
        Priority::Continuation | Priority::Normal => None,
    };
    if let Some(priority) = priority {
        row.insert("priority".to_owned(), priority.into());
    }
    row
}

/// Parses a request's context as JSON. One that is not JSON becomes a string.
pub(super) fn context_value(context: &str) -> Value {
    serde_json::from_str(context).unwrap_or_else(|_| context.into())
}
