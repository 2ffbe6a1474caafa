//! Matches CSS selectors against a [`Dom`]. Every search has a deadline, because the cost of some selectors grows much
//! faster than the size of the page.

use std::cell::Cell;
use std::iter::once;
use std::time::Instant;

use selectors::attr::{AttrSelectorOperation, CaseSensitivity, NamespaceConstraint};
use selectors::bloom::BloomFilter;
use selectors::context::{
    MatchingContext, MatchingForInvalidation, MatchingMode, NeedsSelectorFlags, QuirksMode, SelectorCaches,
};
use selectors::matching::{ElementSelectorFlags, matches_selector_list};
use selectors::{Element, OpaqueElement};

use super::selector::{AttributeValue, Css, Name, NoPseudoElement, PseudoClass, Selector};
use super::tag::Tag;
use super::tree::{self, Dom, NodeData, NodeId, StoredAttribute};

/// A search reads the clock once in this many moves through the tree.
const STEPS_PER_CLOCK_READ: u32 = 256;

/// The error of a search that did not finish by its deadline.
#[derive(Debug)]
pub struct DeadlineExceeded;

impl Dom {
    /// Returns up to `max_matches` matching elements inside `scope`, or on the whole page, in document order.
    pub fn select(
        &self,
        selector: &Selector,
        scope: Option<NodeId>,
        max_matches: usize,
        deadline: Instant,
    ) -> Result<Vec<NodeId>, DeadlineExceeded> {
        self.find_matches(self.elements(scope), selector, scope, max_matches, deadline)
    }

    /// Returns whether the element itself matches `selector`.
    pub fn matches(&self, selector: &Selector, id: NodeId, deadline: Instant) -> Result<bool, DeadlineExceeded> {
        let matches = self.find_matches(once(id), selector, Some(id), 1, deadline)?;
        Ok(!matches.is_empty())
    }

    /// Returns the first `max_matches` of `candidates` that match. `scope` is the element that `:scope` refers to.
    fn find_matches(
        &self,
        mut candidates: impl Iterator<Item = NodeId>,
        selector: &Selector,
        scope: Option<NodeId>,
        max_matches: usize,
        deadline: Instant,
    ) -> Result<Vec<NodeId>, DeadlineExceeded> {
        let search = Search { dom: self, deadline, steps: Cell::new(0), is_expired: Cell::new(false) };
        let quirks_mode = if self.is_quirks_mode { QuirksMode::Quirks } else { QuirksMode::NoQuirks };
        let mut caches = SelectorCaches::default();
        let mut context = MatchingContext::new(
            MatchingMode::Normal,
            None,
            &mut caches,
            quirks_mode,
            NeedsSelectorFlags::No,
            MatchingForInvalidation::No,
        );
        context.scope_element = scope.map(|id| Cursor { search: &search, id }.opaque());

        let mut matches = Vec::new();
        while matches.len() < max_matches
            && let Some(id) = candidates.next()
            && let Some(cursor) = search.step_to(Some(id))
        {
            if matches_selector_list(&selector.0, &cursor, &mut context) {
                matches.push(id);
            }
        }

        // The results of an expired search are unreliable, because the matcher saw only part of the tree.
        if search.is_expired.get() { Err(DeadlineExceeded) } else { Ok(matches) }
    }
}

/// The state that all the cursors of one search share.
#[derive(Debug)]
struct Search<'a> {
    dom: &'a Dom,
    deadline: Instant,
    /// The number of moves through the tree so far.
    steps: Cell<u32>,
    /// Whether the deadline had passed when the clock was last read.
    is_expired: Cell<bool>,
}

impl<'a> Search<'a> {
    /// Counts one move through the tree, and returns a cursor at its target.
    ///
    /// The `selectors` crate cannot be interrupted, so every move goes through here. After the deadline every move
    /// finds nothing, which quickly ends any match in progress.
    fn step_to(&'a self, target: Option<NodeId>) -> Option<Cursor<'a>> {
        let steps = self.steps.get().wrapping_add(1);
        self.steps.set(steps);
        if steps.is_multiple_of(STEPS_PER_CLOCK_READ) {
            self.check_deadline();
        }

        if self.is_expired.get() {
            return None;
        }
        target.map(|id| Cursor { search: self, id })
    }

    fn check_deadline(&self) {
        self.is_expired.set(Instant::now() >= self.deadline);
    }
}

/// An element as the `selectors` crate sees it during a search.
#[derive(Clone, Copy, Debug)]
struct Cursor<'a> {
    search: &'a Search<'a>,
    id: NodeId,
}

impl Cursor<'_> {
    fn dom(&self) -> &Dom {
        self.search.dom
    }

    fn element(&self) -> Option<&tree::Element> {
        self.dom().element(self.id)
    }

    /// Returns the value of the attribute with exactly this name. It is faster than [`Dom::attribute`].
    fn attribute(&self, name: &str) -> Option<&[u8]> {
        let dom = self.dom();
        let attribute =
            dom.attributes_of(self.id).iter().find(|attribute| dom.bytes(attribute.name) == name.as_bytes())?;
        Some(dom.bytes(attribute.value))
    }
}

impl Element for Cursor<'_> {
    type Impl = Css;

    fn opaque(&self) -> OpaqueElement {
        OpaqueElement::new(self.dom().node(self.id))
    }

    fn parent_element(&self) -> Option<Self> {
        self.search.step_to(self.dom().parent(self.id))
    }

    fn prev_sibling_element(&self) -> Option<Self> {
        self.search.step_to(self.dom().previous_sibling(self.id))
    }

    fn next_sibling_element(&self) -> Option<Self> {
        self.search.step_to(self.dom().next_sibling(self.id))
    }

    fn first_element_child(&self) -> Option<Self> {
        self.search.step_to(self.dom().children(self.id).next())
    }

    fn is_html_element_in_html_document(&self) -> bool {
        self.dom().is_html(self.id)
    }

    fn has_local_name(&self, local_name: &Name) -> bool {
        let Some(element) = self.element() else { return false };
        element.tag == local_name.tag
            && (element.tag != Tag::Other || self.dom().string(element.name) == local_name.text)
    }

    fn has_namespace(&self, namespace: &Name) -> bool {
        self.element().is_some_and(|element| element.namespace.url() == namespace.text)
    }

    fn is_same_type(&self, other: &Self) -> bool {
        let namespace = |cursor: &Self| cursor.element().map(|element| element.namespace);
        self.dom().tag(self.id) == self.dom().tag(other.id) && namespace(self) == namespace(other)
    }

    fn attr_matches(
        &self,
        namespace: &NamespaceConstraint<&Name>,
        local_name: &Name,
        operation: &AttrSelectorOperation<&AttributeValue>,
    ) -> bool {
        let allows_any_namespace = matches!(namespace, NamespaceConstraint::Any);
        let dom = self.dom();
        let has_name = |attribute: &&StoredAttribute| {
            if attribute.has_namespace {
                allows_any_namespace && dom.local_name(attribute) == local_name.text
            } else {
                dom.bytes(attribute.name) == local_name.text.as_bytes()
            }
        };
        dom.attributes_of(self.id)
            .iter()
            .filter(has_name)
            .any(|attribute| operation.eval_str(dom.string(attribute.value)))
    }

    fn has_id(&self, id: &Name, case: CaseSensitivity) -> bool {
        self.attribute("id").is_some_and(|value| case.eq(value, id.text.as_bytes()))
    }

    fn has_class(&self, class: &Name, case: CaseSensitivity) -> bool {
        let classes = self.attribute("class").unwrap_or_default();
        classes.split(u8::is_ascii_whitespace).any(|value| case.eq(value, class.text.as_bytes()))
    }

    fn match_non_ts_pseudo_class(&self, class: &PseudoClass, _: &mut MatchingContext<Css>) -> bool {
        match class {
            PseudoClass::Contains(text) => {
                // Collecting the text walks a whole subtree without counting steps, so the clock is read each time.
                self.search.check_deadline();
                !self.search.is_expired.get() && self.dom().text(self.id).contains(text)
            }
            PseudoClass::HasAttribute(names) => names.iter().any(|name| self.dom().attribute(self.id, name).is_some()),
            PseudoClass::Link => self.is_link(),
        }
    }

    fn is_link(&self) -> bool {
        matches!(self.dom().tag(self.id), "a" | "area") && self.attribute("href").is_some()
    }

    fn is_empty(&self) -> bool {
        self.dom().all_children(self.id).all(|child| matches!(self.dom().node(child).data, NodeData::Comment(_)))
    }

    fn is_root(&self) -> bool {
        self.dom().node(self.id).parent == Some(NodeId::DOCUMENT) || self.dom().xml_root == Some(self.id)
    }

    // A static page has no shadow trees, pseudo-elements or styling to keep track of.

    fn match_pseudo_element(&self, element: &NoPseudoElement, _: &mut MatchingContext<Css>) -> bool {
        match *element {}
    }

    fn parent_node_is_shadow_root(&self) -> bool {
        false
    }

    fn containing_shadow_host(&self) -> Option<Self> {
        None
    }

    fn is_pseudo_element(&self) -> bool {
        false
    }

    fn is_html_slot_element(&self) -> bool {
        false
    }

    fn has_custom_state(&self, _: &Name) -> bool {
        false
    }

    fn imported_part(&self, _: &Name) -> Option<Name> {
        None
    }

    fn is_part(&self, _: &Name) -> bool {
        false
    }

    fn apply_selector_flags(&self, _: ElementSelectorFlags) {}

    fn add_element_unique_hashes(&self, _: &mut BloomFilter) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Returns the `id` attributes of the matching elements, run together.
    fn matching_ids(dom: &Dom, css: &str, scope: Option<NodeId>) -> String {
        select_all(dom, css, scope).iter().map(|&id| dom.attribute(id, "id").unwrap()).collect()
    }

    fn select_all(dom: &Dom, css: &str, scope: Option<NodeId>) -> Vec<NodeId> {
        let selector = Selector::parse(css).unwrap();
        let deadline = Instant::now() + Duration::from_secs(3600);
        dom.select(&selector, scope, usize::MAX, deadline).unwrap()
    }

    #[test]
    fn selectors_match_as_in_a_browser() {
        let dom = Dom::parse(
            "<!doctype html><div id=top>\
             <ul class='a b'><li id=1 data-x=Yes>one<li id=2><b id=b>two</b><li id=3></ul>\
             <table><tr id=r><th id=h>Price<td id=d>5</table>\
             <select><option id=o selected></select><svg><linearGradient id=g>",
        )
        .unwrap();

        for (css, expected) in [
            ("UL.b > LI", "123"),
            (".B li", ""),
            ("li:nth-child(odd), b", "1b3"),
            ("li:has(> b) ~ li", "3"),
            ("li:not(:empty):is([data-x=yes i])", "1"),
            ("th:contains('Price') + td", "d"),
            ("table > tbody > tr", "r"),
            (":checked, linearGradient", "og"),
        ] {
            assert_eq!(matching_ids(&dom, css, None), expected, "{css}");
        }

        let list = select_all(&dom, "ul", None).pop();
        assert_eq!(matching_ids(&dom, "> *", list), "123");
        assert_eq!(matching_ids(&dom, ":scope b", list), "b");
        assert_eq!(matching_ids(&dom, "#top li:first-child", list), "1");
        assert_eq!(matching_ids(&dom, "ul", list), "");
    }

    #[test]
    fn a_search_ends_at_its_deadline() {
        let dom = Dom::parse(&"<span>".repeat(2000)).unwrap();
        let slow = Selector::parse(":is(:is(:is(i span) span) span) span").unwrap();
        assert!(dom.select(&slow, None, usize::MAX, Instant::now()).is_err());
    }
}
