//! The `element` resource. A handle is its node's number, so the host keeps nothing for it but a count.

use std::time::Instant;

use wasmtime::component::Resource;
use wasmtime::{Error, Result, bail};

use super::call::Call;
use super::scrape::plugin::host::{self, Element, Node};
use scrape_core::html::{Child, DeadlineExceeded, Dom, NodeId, Selector, XPath};
use scrape_core::text;

const MAX_HANDLES: usize = 2_000_000;

type Handle = Resource<Element>;

impl Call {
    pub(super) fn handle(&mut self, id: NodeId) -> Result<Handle> {
        self.handles += 1;
        if self.handles > MAX_HANDLES {
            bail!("it held more than the limit of {} elements at once", text::grouped(MAX_HANDLES as u64));
        }
        Ok(Resource::new_own(id.number()))
    }

    fn read<'a, T>(&'a mut self, handle: &Handle, read: impl FnOnce(&'a Dom, NodeId) -> T) -> Result<T> {
        let dom = self.dom()?;
        Ok(read(dom, dom.element_by_number(handle.rep()).ok_or_else(|| Error::msg("no such element"))?))
    }

    fn relative(&mut self, handle: &Handle, step: fn(&Dom, NodeId) -> Option<NodeId>) -> Result<Option<Handle>> {
        self.read(handle, step)?.map(|id| self.handle(id)).transpose()
    }

    fn nodes(&mut self, children: Vec<Child>) -> Result<Vec<Node>> {
        let convert = |child| match child {
            Child::Element(id) => self.handle(id).map(Node::Element),
            Child::Text(text) => Ok(Node::Text(text)),
        };
        children.into_iter().map(convert).collect()
    }

    /// Runs a query inside `scope` or on the whole page, within the call's time.
    fn query<T>(
        &mut self,
        scope: Option<&Handle>,
        query: impl FnOnce(&Dom, Option<NodeId>, Instant) -> Result<T, DeadlineExceeded>,
    ) -> Result<T> {
        let scope = scope.map(|handle| self.read(handle, |_, id| id)).transpose()?;
        // Building the DOM moves the deadline, so that comes first.
        self.dom()?;
        let deadline = self.deadline;
        query(self.dom()?, scope, deadline).map_err(|DeadlineExceeded| self.out_of_time())
    }

    pub(super) fn evaluate(&mut self, scope: Option<&Handle>, expression: &str) -> Result<Result<Vec<Node>, String>> {
        let path = match XPath::parse(expression) {
            Ok(path) => path,
            Err(reason) => return Ok(Err(reason)),
        };
        let found = self.query(scope, |dom, scope, deadline| dom.xpath(&path, scope, deadline))?;
        self.nodes(found).map(Ok)
    }

    pub(super) fn search(
        &mut self,
        scope: Option<&Handle>,
        css: &str,
        most: usize,
    ) -> Result<Result<Vec<Handle>, String>> {
        let selector = match Selector::parse(css) {
            Ok(selector) => selector,
            Err(reason) => return Ok(Err(reason)),
        };
        let found = self.query(scope, |dom, scope, deadline| dom.select(&selector, scope, most, deadline))?;
        found.into_iter().map(|id| self.handle(id)).collect::<Result<_>>().map(Ok)
    }
}

impl host::HostElement for Call {
    fn tag(&mut self, element: Handle) -> Result<String> {
        self.read(&element, |dom, id| dom.tag(id).to_owned())
    }

    fn id(&mut self, element: Handle) -> Result<u32> {
        Ok(element.rep())
    }

    fn attr(&mut self, element: Handle, name: String) -> Result<Option<String>> {
        self.read(&element, |dom, id| dom.attribute(id, &name).map(str::to_owned))
    }

    fn attributes(&mut self, element: Handle) -> Result<Vec<(String, String)>> {
        self.read(&element, |dom, id| dom.attributes(id).map(|(name, value)| (name, value.to_owned())).collect())
    }

    fn text(&mut self, element: Handle) -> Result<String> {
        self.read(&element, Dom::text)
    }

    fn raw_text(&mut self, element: Handle) -> Result<String> {
        self.read(&element, Dom::raw_text)
    }

    fn html(&mut self, element: Handle) -> Result<String> {
        self.read(&element, Dom::outer_html)
    }

    fn inner_html(&mut self, element: Handle) -> Result<String> {
        self.read(&element, Dom::inner_html)
    }

    fn select(&mut self, element: Handle, css: String) -> Result<Result<Vec<Handle>, String>> {
        self.search(Some(&element), &css, usize::MAX)
    }

    fn select_first(&mut self, element: Handle, css: String) -> Result<Result<Option<Handle>, String>> {
        Ok(self.search(Some(&element), &css, 1)?.map(|mut found| found.pop()))
    }

    fn xpath(&mut self, element: Handle, expression: String) -> Result<Result<Vec<Node>, String>> {
        self.evaluate(Some(&element), &expression)
    }

    fn matches(&mut self, element: Handle, css: String) -> Result<Result<bool, String>> {
        let deadline = self.deadline;
        match Selector::parse(&css) {
            Ok(selector) => self
                .read(&element, |dom, id| dom.matches(&selector, id, deadline))?
                .map(Ok)
                .map_err(|DeadlineExceeded| self.out_of_time()),
            Err(reason) => Ok(Err(reason)),
        }
    }

    fn parent(&mut self, element: Handle) -> Result<Option<Handle>> {
        self.relative(&element, Dom::parent)
    }

    fn children(&mut self, element: Handle) -> Result<Vec<Handle>> {
        let children: Vec<NodeId> = self.read(&element, |dom, id| dom.children(id).collect())?;
        children.into_iter().map(|id| self.handle(id)).collect()
    }

    fn child_nodes(&mut self, element: Handle) -> Result<Vec<Node>> {
        let children = self.read(&element, Dom::child_nodes)?;
        self.nodes(children)
    }

    fn previous_sibling(&mut self, element: Handle) -> Result<Option<Handle>> {
        self.relative(&element, Dom::previous_sibling)
    }

    fn next_sibling(&mut self, element: Handle) -> Result<Option<Handle>> {
        self.relative(&element, Dom::next_sibling)
    }

    fn drop(&mut self, _: Handle) -> Result<()> {
        self.handles = self.handles.saturating_sub(1);
        Ok(())
    }
}
