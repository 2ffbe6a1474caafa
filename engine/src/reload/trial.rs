//! Runs the current version of a plugin and a candidate on one recent page, each with all of its hooks.
//!
//! A version's *output* is whatever it has a say in: its own records, those that it transforms, and, if it judges
//! pages, those of every plugin.

use std::sync::Arc;

use scrape_core::compare::{self, Row};
use scrape_core::model::{Cause, Failure, Record, SamplePage};
use scrape_core::page::Page;
use scrape_sandbox::{Attempt, CallMode, Calls, Chain, FailedRequest, Function, Link, Plugin, PluginOutput};
use url::Url;

/// The plugins that come before and after the one that is being swapped.
#[derive(Default)]
pub struct Neighbours {
    /// Those that come before it in the config.
    pub above: Vec<Arc<Plugin>>,
    /// Those that come after it.
    pub below: Vec<Arc<Plugin>>,
}

/// What one version extracted from one page.
pub struct Output {
    records: Vec<Record>,
    /// The same records, in the form in which they are compared.
    pub rows: Vec<Row>,
    request_count: usize,
    /// How many of the page's links are followed. It is counted only if either version has a say in that.
    link_count: usize,
}

/// What one version did with one page.
pub enum PageResult {
    /// The version does not want the page, or there is no such version.
    Skipped,
    /// One of its functions failed.
    Failed(Failure),
    /// It succeeded.
    Extracted(Output),
}

impl PageResult {
    /// Returns what the version extracted, if it did.
    pub fn output(&self) -> Option<&Output> {
        match self {
            Self::Extracted(output) => Some(output),
            Self::Skipped | Self::Failed(_) => None,
        }
    }

    /// Returns the records, in the form in which they are compared.
    pub fn rows(&self) -> &[Row] {
        match self.output() {
            Some(output) => &output.rows,
            None => &[],
        }
    }

    /// Returns whether the page gave any record.
    pub fn has_records(&self) -> bool {
        !self.rows().is_empty()
    }

    /// Returns whether any of the page's links is followed.
    pub fn has_links(&self) -> bool {
        self.output().is_some_and(|output| output.link_count > 0)
    }

    /// Returns whether the version made any request.
    pub fn has_requests(&self) -> bool {
        self.output().is_some_and(|output| output.request_count > 0)
    }
}

/// What the two versions did with one page.
pub struct Sample {
    /// The page's URL.
    pub url: Url,
    /// What the current version did.
    pub current: PageResult,
    /// What the candidate did.
    pub candidate: PageResult,
    /// What the crawl's other plugins did with it.
    others: Vec<PageResult>,
}

impl Sample {
    /// Returns whether either version wants the page.
    pub fn is_wanted(&self) -> bool {
        !matches!((&self.current, &self.candidate), (PageResult::Skipped, PageResult::Skipped))
    }

    /// Returns the page as a crawl would have it, with one version's result beside those of the other plugins.
    pub fn page_with<'a>(&'a self, version: &'a PageResult) -> SamplePage<'a> {
        let mut page = SamplePage { url: self.url.as_str(), has_failed: false, records: Vec::new() };
        for result in self.others.iter().chain([version]) {
            match result {
                PageResult::Skipped => {}
                PageResult::Failed(_) => page.has_failed = true,
                PageResult::Extracted(output) => page.records.extend(&output.records),
            }
        }
        page
    }
}

/// The two versions of a plugin that are compared.
pub struct Trial<'a> {
    /// This is `None` for a new plugin.
    current: Option<&'a Arc<Plugin>>,
    candidate: &'a Arc<Plugin>,
    /// The other plugins, if they bear on the result.
    neighbours: Option<&'a Neighbours>,
}

impl<'a> Trial<'a> {
    /// Prepares a trial. With `has_checks`, the other plugins always run, since a check counts their records too.
    pub fn new(
        current: Option<&'a Arc<Plugin>>,
        candidate: &'a Arc<Plugin>,
        neighbours: &'a Neighbours,
        has_checks: bool,
    ) -> Self {
        let mut trial = Self { current, candidate, neighbours: None };
        let is_transformed = neighbours.below.iter().any(|plugin| plugin.has(Function::Transform));
        if has_checks || is_transformed || trial.either_has(Function::Judge) || trial.either_has(Function::Transform) {
            trial.neighbours = Some(neighbours);
        }
        trial
    }

    fn either_has(&self, function: Function) -> bool {
        self.candidate.has(function) || self.current.is_some_and(|current| current.has(function))
    }

    /// Returns the failure of the candidate's `start`, unless the current version's fails too.
    pub fn start_failure(&self) -> Option<Failure> {
        let failure_of = |plugin: &Plugin| plugin.has(Function::Start).then(|| plugin.start(CallMode::DryRun).err())?;
        let failure = failure_of(self.candidate)?;
        if self.current.is_some_and(|current| failure_of(current).is_some()) { None } else { Some(failure) }
    }

    /// Runs both versions on a page.
    pub fn sample(&self, page: &Arc<Page>) -> Sample {
        let (current, others) = self.run(self.current, page);
        let (candidate, _) = self.run(Some(self.candidate), page);
        Sample { url: page.url.clone(), current, candidate, others }
    }

    /// Returns one version's result for a page, and those of the plugins that it has no say in.
    fn run(&self, version: Option<&Arc<Plugin>>, page: &Arc<Page>) -> (PageResult, Vec<PageResult>) {
        let none = Neighbours::default();
        let Neighbours { above, below } = self.neighbours.unwrap_or(&none);
        let chain = Chain::from_plugins(above.iter().chain(version).chain(below).cloned(), CallMode::DryRun);
        let alone = Chain::from_plugins(version.cloned(), CallMode::DryRun);

        let mut calls = Calls::default();
        let is_accepted = chain.judge(page, &mut calls).is_ok();
        if is_accepted {
            chain.extract(page, &|_| Ok(()), &mut calls);
        }
        let mut other_calls = try_request_hooks(&alone, page);
        let mut link_count = 0;
        if is_accepted && (self.either_has(Function::FilterLinks) || self.either_has(Function::Judge)) {
            link_count = alone.filter_links(page, Link::all_on_site(page), &mut other_calls).iter().flatten().count();
        }

        let is_own = |output: &PluginOutput| version.is_some_and(|version| Arc::ptr_eq(version, &output.plugin));
        // A later `transform` may fail because of what this version gives it.
        let is_to_blame = |output: &&PluginOutput| {
            is_own(output) || (output.position >= above.len() && output.plugin.has(Function::Transform))
        };
        let failure = calls.outputs.iter().filter(is_to_blame).find_map(|output| output.failure.clone());
        let has_say_in = |output: &PluginOutput| {
            is_own(output)
                || self.either_has(Function::Judge)
                || (self.either_has(Function::Transform) && output.position < above.len())
        };
        let request_count =
            calls.outputs.iter().filter(|output| is_own(output)).map(|output| output.extraction.follow_ups.len()).sum();
        let (affected, unaffected): (Vec<_>, Vec<_>) = calls.outputs.into_iter().partition(has_say_in);

        let result = if let Some(failure) = failure.or(other_calls.failure) {
            PageResult::Failed(failure)
        } else if self.is_concerned(version, &chain, page) {
            let records = affected.into_iter().flat_map(|output| output.extraction.records).collect();
            PageResult::Extracted(Output::new(records, request_count, link_count))
        } else {
            PageResult::Skipped
        };
        (result, unaffected.into_iter().map(PageResult::from).collect())
    }

    /// Returns whether a page shows anything about a version.
    fn is_concerned(&self, version: Option<&Arc<Plugin>>, chain: &Chain, page: &Page) -> bool {
        // What a page gives without such a hook is what the hook's result is compared with.
        let hooks = [Function::Judge, Function::FilterLinks, Function::Transform];
        if hooks.into_iter().any(|hook| self.either_has(hook)) {
            return true;
        }
        match version {
            Some(version) if version.has(Function::Extract) => chain.wants_page(version, page),
            Some(version) => version.matches(&page.url),
            None => false,
        }
    }
}

/// Calls `prepare` as for the page's request, and `failed` as if that request had got a 404.
fn try_request_hooks(chain: &Chain, page: &Page) -> Calls {
    let mut calls = Calls::default();
    // A plugin may expect a context with each failure, which a seed does not have.
    if page.depth > 0 {
        calls = chain.failed(&FailedRequest { status: Some(404), ..FailedRequest::for_page(page, Cause::Http) }, None);
    }
    // A failure is noted in `calls`.
    _ = chain.prepare(&Attempt::for_page(page), &mut calls);
    calls
}

impl Output {
    fn new(records: Vec<Record>, request_count: usize, link_count: usize) -> Self {
        Self { rows: records.iter().map(compare::row).collect(), records, request_count, link_count }
    }
}

impl From<PluginOutput> for PageResult {
    fn from(output: PluginOutput) -> Self {
        match output.failure {
            Some(failure) => Self::Failed(failure),
            None => Self::Extracted(Output::new(output.extraction.records, 0, 0)),
        }
    }
}
