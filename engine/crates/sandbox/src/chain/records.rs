//! The calls that make and change records: `extract`, `failed` and `transform`.

use std::collections::HashSet;
use std::sync::Arc;

use scrape_core::model::{Failure, InputRow, Record, SkipReason};
use scrape_core::page::Page;
use url::Url;

use super::{Calls, Chain};
use crate::call::Subject;
use crate::hooks::InputRecord;
use crate::results::MAX_OUTPUT_BYTES;
use crate::{FailedRequest, FollowUp, Function, Plugin, record};

/// Checks a URL that a plugin has asked for against the crawl's rules.
pub type ScopeCheck<'a> = &'a dyn Fn(&Url) -> Result<(), SkipReason>;

impl Chain {
    /// Runs `extract` on a page, then `failed` for each of its requests that is barred, and then `transform`.
    ///
    /// A barred request is never queued and has no page of its own, so the records for it belong to this page.
    pub fn extract(&self, page: &Arc<Page>, check_scope: ScopeCheck, calls: &mut Calls) {
        for (position, _) in self.having(Function::Extract) {
            let applies = |plugin: &Plugin| self.wants_page(plugin, page);
            let extract = |plugin: &Plugin| plugin.extract(page, self.mode);
            if let Some(Ok(extraction)) = self.call((position, Function::Extract), &page.url, calls, applies, extract) {
                calls.extend(position, extraction);
            }
        }

        let subject = Subject::Page(Arc::clone(page));
        if self.has(Function::Failed) {
            let barred = barred_requests(page, check_scope, calls);
            for (position, _) in self.having(Function::Failed) {
                self.report_barred(position, &barred, &subject, &page.url, calls);
            }
        }
        self.transform(&subject, &page.url, page.input.as_deref(), calls);
    }

    /// Gives the plugin at `position` each barred request, until it fails or its results for the page are too large.
    fn report_barred(
        &self,
        position: usize,
        barred: &[FailedRequest],
        subject: &Subject,
        url: &Url,
        calls: &mut Calls,
    ) {
        let mut total_bytes = 0;
        for request in barred {
            if calls.has_failed(position) {
                return;
            }
            let applies = |plugin: &Plugin| self.matches(plugin, &request.url);
            let failed = |plugin: &Plugin| {
                if total_bytes > MAX_OUTPUT_BYTES {
                    return Err(plugin.failure(Function::Failed, "its results for one page passed the limit of 64MB"));
                }
                plugin.failed(request, subject, self.mode)
            };
            if let Some(Ok(extraction)) = self.call((position, Function::Failed), url, calls, applies, failed) {
                total_bytes += extraction.size_bytes();
                calls.extend(position, extraction);
            }
        }
    }

    /// Runs `failed` for a request, and then `transform`. `error_page` is its response, if `extract` has been offered
    /// that. A plugin that has read it knows of the failure already, and is left out.
    pub fn failed(&self, request: &FailedRequest, error_page: Option<&Page>) -> Calls {
        let subject = Subject::Request { url: request.url.clone(), time: request.time };
        let mut calls = Calls::default();
        for (position, _) in self.having(Function::Failed) {
            let has_read = |plugin: &Plugin| {
                plugin.has(Function::Extract) && error_page.is_some_and(|page| self.wants_page(plugin, page))
            };
            let applies = |plugin: &Plugin| self.matches(plugin, &request.url) && !has_read(plugin);
            let failed = |plugin: &Plugin| plugin.failed(request, &subject, self.mode);
            if let Some(Ok(extraction)) =
                self.call((position, Function::Failed), &request.url, &mut calls, applies, failed)
            {
                calls.extend(position, extraction);
            }
        }
        self.transform(&subject, &request.url, request.input.as_deref(), &mut calls);
        // The counts of a plugin say how many pages it has read, and most failures mean nothing to it.
        calls.outputs.retain(|output| !output.extraction.is_empty() || output.failure.is_some());
        calls
    }

    /// Runs `transform` on records that no plugin in the chain has emitted, as if a plugin above them all had.
    ///
    /// Each record is a JSON object, whose `_kind` is `record` if it has none.
    pub fn transform_given(&self, page: &Arc<Page>, given: &[serde_json::Value]) -> Result<Vec<Record>, Failure> {
        let subject = Subject::Page(Arc::clone(page));
        let mut records: Vec<Record> = given.iter().map(|fields| record::from_given(fields, page)).collect();
        for (_, plugin) in self.having(Function::Transform).filter(|(_, plugin)| self.matches(plugin, &page.url)) {
            let inputs: Vec<_> = records.iter().map(|record| InputRecord { record, key_fields: &[] }).collect();
            let replacements = plugin.transform(&subject, &inputs, self.mode).map_err(|error| error.failure)?;
            records = replacements.into_iter().flatten().collect();
        }
        Ok(records)
    }

    /// Gives each `transform` the records of the plugins above it, in one call, and then numbers all records.
    fn transform(&self, subject: &Subject, url: &Url, row: Option<&InputRow>, calls: &mut Calls) {
        for (position, active) in self.having(Function::Transform) {
            let has_input =
                calls.outputs.iter().any(|output| output.position < position && !output.extraction.records.is_empty());
            if has_input && self.matches(active, url) {
                add_input(row, calls);
                self.transform_with(position, subject, url, calls);
            }
        }
        for output in &mut calls.outputs {
            record::number(&mut output.extraction.records);
        }
    }

    /// Runs one plugin's `transform`. If it fails on a record, the page fails for the plugin that emitted the record.
    fn transform_with(&self, position: usize, subject: &Subject, url: &Url, calls: &mut Calls) {
        let above_count = calls.outputs.partition_point(|output| output.position < position);
        let mut above: Vec<_> = calls.outputs.drain(..above_count).collect();
        let mut inputs = Vec::new();
        for output in &above {
            let key_fields = &output.plugin.spec().key;
            inputs.extend(output.extraction.records.iter().map(|record| InputRecord { record, key_fields }));
        }

        let transform = |plugin: &Plugin| plugin.transform(subject, &inputs, self.mode);
        let replacements = match self.call((position, Function::Transform), url, calls, |_| true, transform) {
            Some(Ok(replacements)) => replacements.into_iter().map(Some).collect(),
            Some(Err(error)) => error.replacements,
            // The plugin has just been rolled back to a version that has no `transform`.
            None => inputs.iter().map(|input| Some(vec![input.record.clone()])).collect(),
        };

        let mut replacements = replacements.into_iter();
        for output in &mut above {
            let own: Vec<_> = output.extraction.records.iter().map(|_| replacements.next().flatten()).collect();
            match own.into_iter().collect::<Option<Vec<Vec<Record>>>>() {
                Some(records) => output.extraction.records = records.into_iter().flatten().collect(),
                None => output.extraction = Default::default(),
            }
        }
        calls.outputs.splice(..0, above);
    }
}

/// Gives the records their `_input` ahead of the pipeline, so that `transform` can read it.
fn add_input(row: Option<&InputRow>, calls: &mut Calls) {
    let Some(row) = row else { return };
    for record in calls.outputs.iter_mut().flat_map(|output| &mut output.extraction.records) {
        record.add_input(row);
    }
}

/// Returns those of the plugins' requests that the crawl's rules bar. Like the queue, it drops duplicates.
fn barred_requests(page: &Page, check_scope: ScopeCheck, calls: &Calls) -> Vec<FailedRequest> {
    let mut barred = Vec::new();
    let mut seen = HashSet::new();
    for FollowUp { url, options, .. } in calls.outputs.iter().flat_map(|output| &output.extraction.follow_ups) {
        if let Err(reason) = check_scope(url)
            && seen.insert((url, &options.method, &options.body, &options.context))
        {
            let context = options.context.clone();
            barred.push(FailedRequest {
                url: url.clone(),
                error: reason.name(),
                status: None,
                context,
                input: page.input.clone(),
                time: page.fetched_at,
            });
        }
    }
    barred
}
