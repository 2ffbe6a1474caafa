//! Matching selectors against a [`Dom`], by a deadline: some selectors take far longer than the page is long.

use std::cell::Cell;
use std::time::Instant;

use html5ever::{LocalName, local_name, ns};
use selectors::attr::{AttrSelectorOperation, CaseSensitivity, NamespaceConstraint};
use selectors::bloom::BloomFilter;
use selectors::context::{
    MatchingContext, MatchingForInvalidation, MatchingMode, NeedsSelectorFlags, QuirksMode, SelectorCaches,
};
use selectors::matching::{ElementSelectorFlags, matches_selector_list};
use selectors::{Element, OpaqueElement};

use super::selector::{Css, Name, NoPseudoElement, PseudoClass, Selector, Text};
use super::tree::{Data, Dom, NodeId};

#[derive(Debug)]
pub struct OutOfTime;

impl Dom {
    /// Up to `most` matches inside `scope`, or on the whole page, in document order.
    pub fn select(
        &self,
        selector: &Selector,
        scope: Option<NodeId>,
        most: usize,
        deadline: Instant,
    ) -> Result<Vec<NodeId>, OutOfTime> {
        self.filter(self.elements(scope), selector, scope, most, deadline)
    }

    pub fn matches(&self, selector: &Selector, id: NodeId, deadline: Instant) -> Result<bool, OutOfTime> {
        Ok(!self.filter([id].into_iter(), selector, Some(id), 1, deadline)?.is_empty())
    }

    fn filter(
        &self,
        candidates: impl Iterator<Item = NodeId>,
        selector: &Selector,
        scope: Option<NodeId>,
        most: usize,
        deadline: Instant,
    ) -> Result<Vec<NodeId>, OutOfTime> {
        let search = Search { dom: self, deadline, steps: Cell::new(0), expired: Cell::new(false) };
        let quirks = if self.quirks { QuirksMode::Quirks } else { QuirksMode::NoQuirks };
        let mut caches = SelectorCaches::default();
        let mut context = MatchingContext::new(
            MatchingMode::Normal,
            None,
            &mut caches,
            quirks,
            NeedsSelectorFlags::No,
            MatchingForInvalidation::No,
        );
        context.scope_element = scope.map(|id| Cursor { search: &search, id }.opaque());
        let found = candidates
            .map_while(|id| search.step(Some(id)))
            .filter(|cursor| matches_selector_list(&selector.0, cursor, &mut context))
            .map(|cursor| cursor.id)
            .take(most)
            .collect();
        if search.expired.get() { Err(OutOfTime) } else { Ok(found) }
    }
}

#[derive(Debug)]
struct Search<'a> {
    dom: &'a Dom,
    deadline: Instant,
    steps: Cell<u32>,
    expired: Cell<bool>,
}

impl<'a> Search<'a> {
    /// Every move through the tree comes here. After the deadline they all lead nowhere, which ends any match.
    fn step(&'a self, to: Option<NodeId>) -> Option<Cursor<'a>> {
        self.steps.set(self.steps.get().wrapping_add(1));
        if self.steps.get().is_multiple_of(256) {
            self.check_time();
        }
        to.filter(|_| !self.expired.get()).map(|id| Cursor { search: self, id })
    }

    fn check_time(&self) {
        self.expired.set(Instant::now() >= self.deadline);
    }
}

#[derive(Clone, Copy, Debug)]
struct Cursor<'a> {
    search: &'a Search<'a>,
    id: NodeId,
}

impl Cursor<'_> {
    fn dom(&self) -> &Dom {
        self.search.dom
    }

    fn attribute(&self, wanted: &LocalName) -> Option<&str> {
        self.dom()
            .attributes_of(self.id)
            .iter()
            .find(|(name, _)| name.local == *wanted && name.ns == ns!())
            .map(|(_, value)| self.dom().string(value))
    }
}

impl Element for Cursor<'_> {
    type Impl = Css;

    fn opaque(&self) -> OpaqueElement {
        OpaqueElement::new(self.dom().node(self.id))
    }

    fn parent_element(&self) -> Option<Self> {
        self.search.step(self.dom().parent(self.id))
    }

    fn prev_sibling_element(&self) -> Option<Self> {
        self.search.step(self.dom().previous_sibling(self.id))
    }

    fn next_sibling_element(&self) -> Option<Self> {
        self.search.step(self.dom().next_sibling(self.id))
    }

    fn first_element_child(&self) -> Option<Self> {
        self.search.step(self.dom().children(self.id).next())
    }

    fn is_html_element_in_html_document(&self) -> bool {
        self.dom().is_html(self.id)
    }

    fn has_local_name(&self, name: &Name) -> bool {
        self.dom().element(self.id).is_some_and(|element| element.name.local == name.0)
    }

    fn has_namespace(&self, namespace: &Name) -> bool {
        self.dom().element(self.id).is_some_and(|element| *element.name.ns == *namespace.0)
    }

    fn is_same_type(&self, other: &Self) -> bool {
        let name = |cursor: &Self| self.dom().element(cursor.id).map(|element| &element.name);
        name(self) == name(other)
    }

    fn attr_matches(
        &self,
        namespace: &NamespaceConstraint<&Name>,
        wanted: &Name,
        operation: &AttrSelectorOperation<&Text>,
    ) -> bool {
        self.dom().attributes_of(self.id).iter().any(|(name, value)| {
            name.local == wanted.0
                && (matches!(namespace, NamespaceConstraint::Any) || name.ns == ns!())
                && operation.eval_str(self.dom().string(value))
        })
    }

    fn has_id(&self, id: &Name, case: CaseSensitivity) -> bool {
        self.attribute(&local_name!("id")).is_some_and(|value| case.eq(value.as_bytes(), id.0.as_bytes()))
    }

    fn has_class(&self, class: &Name, case: CaseSensitivity) -> bool {
        let mut classes = self.attribute(&local_name!("class")).unwrap_or_default().split_ascii_whitespace();
        classes.any(|value| case.eq(value.as_bytes(), class.0.as_bytes()))
    }

    fn match_non_ts_pseudo_class(&self, class: &PseudoClass, _: &mut MatchingContext<Css>) -> bool {
        match class {
            PseudoClass::Contains(text) => {
                self.search.check_time();
                !self.search.expired.get() && self.dom().text(self.id).contains(text)
            }
            PseudoClass::HasAttribute(names) => names.iter().any(|name| self.dom().attribute(self.id, name).is_some()),
            PseudoClass::Link => self.is_link(),
        }
    }

    fn is_link(&self) -> bool {
        matches!(self.dom().tag(self.id), "a" | "area") && self.attribute(&local_name!("href")).is_some()
    }

    fn is_empty(&self) -> bool {
        self.dom().all_children(self.id).all(|child| matches!(self.dom().node(child).data, Data::Comment(_)))
    }

    fn is_root(&self) -> bool {
        self.dom().node(self.id).parent == Some(NodeId::DOCUMENT)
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

    #[test]
    fn selectors_match_as_in_a_browser() {
        let dom = Dom::parse(
            "<!doctype html><div id=top><ul class='a b'><li id=1 data-x=Yes>one<li id=2><b id=b>two</b><li id=3></ul>\
             <table><tr id=r><th id=h>Price<td id=d>5</table><select><option id=o selected></select><svg><linearGradient id=g>",
        )
        .unwrap();
        let deadline = Instant::now() + Duration::from_secs(3600);
        let select =
            |css: &str, scope| dom.select(&Selector::parse(css).unwrap(), scope, usize::MAX, deadline).unwrap();
        let ids = |css: &str, scope| {
            select(css, scope).iter().map(|&id| dom.attribute(id, "id").unwrap()).collect::<String>()
        };
        for (css, wanted) in [
            ("UL.b > LI", "123"),
            (".B li", ""),
            ("li:nth-child(odd), b", "1b3"),
            ("li:has(> b) ~ li", "3"),
            ("li:not(:empty):is([data-x=yes i])", "1"),
            ("th:contains('Price') + td", "d"),
            ("table > tbody > tr", "r"),
            (":checked, linearGradient", "og"),
        ] {
            assert_eq!(ids(css, None), wanted, "{css}");
        }
        let list = select("ul", None).pop();
        assert_eq!(
            [ids("> *", list), ids(":scope b", list), ids("#top li:first-child", list), ids("ul", list)],
            ["123", "b", "1", ""]
        );
    }

    #[test]
    fn a_search_ends_at_its_deadline() {
        let dom = Dom::parse(&"<span>".repeat(2000)).unwrap();
        let slow = Selector::parse(":is(:is(:is(i span) span) span) span").unwrap();
        assert!(dom.select(&slow, None, usize::MAX, Instant::now()).is_err());
    }
}
