//! Implements the `element` resource, whose methods `wit/plugin.wit` documents. A handle is its node's number, so the
//! host keeps only a count of handles.
//!
//! Where results are nested, the outer error ends the call, and the inner one is returned to the plugin.

use std::time::Instant;

use scrape_core::html::{Child, DeadlineExceeded, Dom, FlatTree, NodeId, Selector, XPath};
use scrape_core::text;
use wasmtime::component::Resource;
use wasmtime::{Result, bail};

use super::call::Call;
use super::scrape::plugin::host::{self, Element, Node};

/// The maximum number of element handles that a plugin may hold at once.
pub const MAX_HANDLES: usize = 2_000_000;

type Handle = Resource<Element>;

impl Call {
    /// Gives the plugin a handle to an element, and counts it against the limit.
    pub(super) fn new_handle(&mut self, id: NodeId) -> Result<Handle> {
        self.handle_count += 1;
        if self.handle_count > MAX_HANDLES {
            bail!("it held more than the limit of {} elements at once", text::grouped(MAX_HANDLES as u64));
        }
        Ok(Resource::new_own(id.number()))
    }

    fn new_handles(&mut self, ids: Vec<NodeId>) -> Result<Vec<Handle>> {
        ids.into_iter().map(|id| self.new_handle(id)).collect()
    }

    /// Converts nodes to the plugin's type, in which each element is a handle.
    fn new_nodes(&mut self, children: Vec<Child>) -> Result<Vec<Node>> {
        let mut nodes = Vec::with_capacity(children.len());
        for child in children {
            nodes.push(match child {
                Child::Element(id) => Node::Element(self.new_handle(id)?),
                Child::Text(text) => Node::Text(text),
            });
        }
        Ok(nodes)
    }

    /// Applies `read` to the element that a handle refers to.
    fn with_element<'a, T>(&'a mut self, handle: &Handle, read: impl FnOnce(&'a Dom, NodeId) -> T) -> Result<T> {
        let dom = self.dom()?;
        let Some(id) = dom.element_by_number(handle.rep()) else { bail!("no such element") };
        Ok(read(dom, id))
    }

    /// Returns a handle to the element that `step` leads to, such as the parent or a sibling.
    fn navigate(&mut self, handle: &Handle, step: fn(&Dom, NodeId) -> Option<NodeId>) -> Result<Option<Handle>> {
        let Some(id) = self.with_element(handle, step)? else { return Ok(None) };
        Ok(Some(self.new_handle(id)?))
    }

    /// Runs a query inside `scope` or on the whole page, within the time that the call has left.
    fn run_query<T>(
        &mut self,
        scope: Option<&Handle>,
        query: impl Fn(&Dom, Option<NodeId>, Instant) -> Result<T, DeadlineExceeded>,
    ) -> Result<T> {
        let scope = match scope {
            Some(handle) => Some(self.with_element(handle, |_, id| id)?),
            None => None,
        };
        // Building the DOM changes the budget, so that comes before the budget is copied.
        self.dom()?;
        let mut time = self.time;
        let dom = self.dom()?;
        let found = time.search(|deadline| query(dom, scope, deadline));
        self.time = time;
        found.map_err(|error| self.search_error(error))
    }

    /// Evaluates an XPath expression from `scope`, or else from the document.
    pub(super) fn evaluate_xpath(
        &mut self,
        scope: Option<&Handle>,
        expression: &str,
    ) -> Result<Result<Vec<Node>, String>> {
        let path = match XPath::parse(expression) {
            Ok(path) => path,
            Err(reason) => return Ok(Err(reason)),
        };
        let found = self.run_query(scope, |dom, scope, deadline| dom.xpath(&path, scope, deadline))?;
        Ok(Ok(self.new_nodes(found)?))
    }

    /// Returns up to `max_matches` elements that match a CSS selector, inside `scope` or on the whole page.
    pub(super) fn select_elements(
        &mut self,
        scope: Option<&Handle>,
        css: &str,
        max_matches: usize,
    ) -> Result<Result<Vec<Handle>, String>> {
        let selector = match Selector::parse(css) {
            Ok(selector) => selector,
            Err(reason) => return Ok(Err(reason)),
        };
        let found =
            self.run_query(scope, |dom, scope, deadline| dom.select(&selector, scope, max_matches, deadline))?;
        Ok(Ok(self.new_handles(found)?))
    }

    /// Returns the first element that matches a CSS selector, inside `scope` or on the whole page.
    pub(super) fn select_first_element(
        &mut self,
        scope: Option<&Handle>,
        css: &str,
    ) -> Result<Result<Option<Handle>, String>> {
        let selection = self.select_elements(scope, css, 1)?;
        Ok(selection.map(|mut handles| handles.pop()))
    }
}

impl host::HostElement for Call {
    fn tag(&mut self, element: Handle) -> Result<String> {
        self.with_element(&element, |dom, id| dom.tag(id).to_owned())
    }

    fn id(&mut self, element: Handle) -> Result<u32> {
        Ok(element.rep())
    }

    fn attr(&mut self, element: Handle, name: String) -> Result<Option<String>> {
        self.with_element(&element, |dom, id| dom.attribute(id, &name).map(str::to_owned))
    }

    fn attributes(&mut self, element: Handle) -> Result<Vec<(String, String)>> {
        self.with_element(&element, |dom, id| {
            dom.attributes(id).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
        })
    }

    fn text(&mut self, element: Handle) -> Result<String> {
        self.with_element(&element, Dom::text)
    }

    fn raw_text(&mut self, element: Handle) -> Result<String> {
        self.with_element(&element, Dom::raw_text)
    }

    fn html(&mut self, element: Handle) -> Result<String> {
        self.with_element(&element, Dom::outer_html)
    }

    fn inner_html(&mut self, element: Handle) -> Result<String> {
        self.with_element(&element, Dom::inner_html)
    }

    fn select(&mut self, element: Handle, css: String) -> Result<Result<Vec<Handle>, String>> {
        self.select_elements(Some(&element), &css, usize::MAX)
    }

    fn select_first(&mut self, element: Handle, css: String) -> Result<Result<Option<Handle>, String>> {
        self.select_first_element(Some(&element), &css)
    }

    fn xpath(&mut self, element: Handle, expression: String) -> Result<Result<Vec<Node>, String>> {
        self.evaluate_xpath(Some(&element), &expression)
    }

    fn matches(&mut self, element: Handle, css: String) -> Result<Result<bool, String>> {
        let selector = match Selector::parse(&css) {
            Ok(selector) => selector,
            Err(reason) => return Ok(Err(reason)),
        };
        let id = self.with_element(&element, |_, id| id)?;
        let is_match = self.run_query(None, |dom, _, deadline| dom.matches(&selector, id, deadline))?;
        Ok(Ok(is_match))
    }

    fn parent(&mut self, element: Handle) -> Result<Option<Handle>> {
        self.navigate(&element, Dom::parent)
    }

    fn children(&mut self, element: Handle) -> Result<Vec<Handle>> {
        let children: Vec<NodeId> = self.with_element(&element, |dom, id| dom.children(id).collect())?;
        self.new_handles(children)
    }

    fn child_nodes(&mut self, element: Handle) -> Result<Vec<Node>> {
        let children = self.with_element(&element, Dom::child_nodes)?;
        self.new_nodes(children)
    }

    fn previous_sibling(&mut self, element: Handle) -> Result<Option<Handle>> {
        self.navigate(&element, Dom::previous_sibling)
    }

    fn next_sibling(&mut self, element: Handle) -> Result<Option<Handle>> {
        self.navigate(&element, Dom::next_sibling)
    }

    fn flatten(&mut self, element: Handle, leave_empty: Vec<String>) -> Result<host::FlatTree> {
        let FlatTree { strings, offsets, first_strings, ends } =
            self.with_element(&element, |dom, id| dom.flatten(id, &leave_empty))?;
        Ok(host::FlatTree { strings, offsets, first_strings, ends })
    }

    fn form_request(&mut self, element: Handle, values: String) -> Result<Result<Resource<host::Request>, String>> {
        let form = self.with_element(&element, |_, id| id)?;
        self.request_for_form(form, &values)
    }

    fn drop(&mut self, _: Handle) -> Result<()> {
        self.handle_count = self.handle_count.saturating_sub(1);
        Ok(())
    }
}
