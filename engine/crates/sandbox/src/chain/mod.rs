//! Runs a list of plugins on one request or page, in the config's order. A crawl, a replay, a dry run and a fixture all
//! use this, so hooks mean the same in each.

mod calls;
mod records;

use std::borrow::Borrow;
use std::sync::Arc;
use std::time::Instant;

use scrape_core::model::{Cause, Failure};
use scrape_core::page::Page;
use url::Url;

pub use self::calls::{Calls, PluginOutput};
pub use self::records::ScopeCheck;
use crate::exports::scrape::plugin::judge_hook::Verdict;
use crate::{Attempt, CallMode, Function, Headers, Link, Plugin, Slot, Slots};

/// A list of plugins that does not change, and the reason why they are run.
pub struct Chain {
    slots: Slots,
    mode: CallMode,
    /// Whether each plugin's `match` is ignored, as for a saved page whose URL is unknown.
    ignores_patterns: bool,
}

impl Chain {
    /// Returns the chain of a snapshot of a plugin set.
    pub fn new(slots: Slots, mode: CallMode) -> Self {
        Self { slots, mode, ignores_patterns: false }
    }

    /// Returns the chain of plugins that are in no set.
    pub fn from_plugins(plugins: impl IntoIterator<Item = Arc<Plugin>>, mode: CallMode) -> Self {
        Self::new(plugins.into_iter().map(Slot::trusted).collect(), mode)
    }

    /// Makes the chain give every URL to every plugin, whatever its `match`.
    #[must_use]
    pub fn ignoring_patterns(self) -> Self {
        Self { ignores_patterns: true, ..self }
    }

    /// Returns the plugins, in order.
    pub fn plugins(&self) -> impl Iterator<Item = &Arc<Plugin>> {
        self.slots.iter().filter_map(|slot| slot.active())
    }

    /// Returns whether any plugin has this function.
    pub fn has(&self, function: Function) -> bool {
        self.plugins().any(|plugin| plugin.has(function))
    }

    /// Returns whether any plugin has this function, and would be asked about `url`.
    pub fn has_for(&self, function: Function, url: &Url) -> bool {
        self.plugins().any(|plugin| plugin.has(function) && self.matches(plugin, url))
    }

    fn matches(&self, plugin: &Plugin, url: &Url) -> bool {
        self.ignores_patterns || plugin.matches(url)
    }

    /// Returns whether a plugin accepts the page's status, type and URL.
    pub fn wants_page(&self, plugin: &Plugin, page: &Page) -> bool {
        plugin.accepts(page.status, Some(&page.media_type)) && self.matches(plugin, &page.url)
    }

    /// Calls a function of the plugin at `position`, if it has that and it `applies`. It adds the call's time and any
    /// failure to `calls`.
    fn call<T, E: Borrow<Failure> + From<Failure>>(
        &self,
        (position, function): (usize, Function),
        url: &Url,
        calls: &mut Calls,
        applies: impl Fn(&Plugin) -> bool,
        call: impl Fn(&Plugin) -> Result<T, E>,
    ) -> Option<Result<T, E>> {
        let start = Instant::now();
        let (version, result) = self.slots[position].call(function, url, self.mode, applies, call)?;
        calls.add(position, version, start.elapsed(), result.as_ref().err().map(Borrow::borrow));
        Some(result)
    }

    /// Returns the position of each plugin that has this function, with its active version.
    fn having(&self, function: Function) -> impl Iterator<Item = (usize, &Arc<Plugin>)> {
        let active = self.slots.iter().enumerate().filter_map(|(position, slot)| Some((position, slot.active()?)));
        active.filter(move |(_, plugin)| plugin.has(function))
    }

    /// Returns the headers that the plugins add to an attempt. Of two with one name, the later counts.
    pub fn prepare(&self, attempt: &Attempt, calls: &mut Calls) -> Result<Headers, Failure> {
        let mut headers = Vec::new();
        for (position, _) in self.having(Function::Prepare) {
            let applies = |plugin: &Plugin| self.matches(plugin, &attempt.url);
            let prepare = |plugin: &Plugin| plugin.prepare(attempt, self.mode);
            if let Some(added) = self.call((position, Function::Prepare), &attempt.url, calls, applies, prepare) {
                headers.extend(added?);
            }
        }
        Ok(headers)
    }

    /// Asks the plugins about a response, until one does not accept it or fails. The cause
    /// [`Cause::NotReady`] asks for another attempt.
    pub fn judge(&self, page: &Arc<Page>, calls: &mut Calls) -> Result<(), Failure> {
        for (position, active) in self.having(Function::Judge) {
            let applies = |plugin: &Plugin| self.wants_page(plugin, page);
            let judge = |plugin: &Plugin| plugin.judge(page, self.mode);
            let (cause, what) = match self.call((position, Function::Judge), &page.url, calls, applies, judge) {
                None | Some(Ok(Verdict::Accept)) => continue,
                Some(Ok(Verdict::Retry)) => (Cause::NotReady, "found that the page is not ready"),
                Some(Ok(Verdict::Reject)) => (Cause::Rejected, "rejected the page"),
                Some(Err(failure)) => return Err(failure),
            };
            return Err(Failure::new(cause, format_args!("plugin `{}` {what}", active.label())));
        }
        Ok(())
    }

    /// Returns the URL to follow for each of a page's links, if any. Each plugin sees what those before it have left.
    /// If a plugin fails, none of the links that it was given is followed.
    pub fn filter_links(&self, page: &Arc<Page>, links: Vec<Link>, calls: &mut Calls) -> Vec<Option<Url>> {
        let mut links: Vec<Option<Link>> = links.into_iter().map(Some).collect();
        for (position, active) in self.having(Function::FilterLinks) {
            let mut matching: Vec<&mut Option<Link>> = links.iter_mut().collect();
            matching.retain(|link| link.as_ref().is_some_and(|link| self.matches(active, &link.url)));
            let given: Vec<&Link> = matching.iter().filter_map(|link| link.as_ref()).collect();

            let filter = |plugin: &Plugin| plugin.filter_links(page, &given, self.mode);
            let Some(result) =
                self.call((position, Function::FilterLinks), &page.url, calls, |_| !given.is_empty(), filter)
            else {
                continue;
            };
            let mut urls = result.unwrap_or_default().into_iter();
            for link in matching {
                let answer = link.take().zip(urls.next().flatten());
                *link = answer.map(|(link, url)| Link { url, ..link });
            }
        }
        links.into_iter().map(|link| Some(link?.url)).collect()
    }
}
