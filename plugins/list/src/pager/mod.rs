//! Finds the link to a list's next page.
//!
//! Each kind of evidence counts once for a URL, whichever of the links to it gives the evidence. So a pager's "2" and
//! its "Next" add up.

mod labels;
mod numbers;
mod urls;

use std::collections::BTreeSet;

use reading::meta::Meta;
use scrape_plugin_sdk::prelude::*;

use crate::links::{Link, target_of};
use crate::outline::{CAROUSEL, NEXT, NOT_NEXT, Outline, PAGER};
use labels::Label;

/// A URL whose evidence adds up to less is not requested.
const MIN_SCORE: i32 = 6;
/// A pager or a carousel is at most this many levels above its links.
const MAX_LEVELS_TO_CONTAINER: usize = 4;

/// A reason to take a URL for the next page, or not to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    /// A link says so in words.
    NextWord,
    /// A link has an arrow or some words that only suggest it.
    Hint,
    /// A link is a double arrow, which may also lead to the last page.
    DoubleArrow,
    /// A class name or an image's file name says so.
    NextName,
    /// A link has `rel="next"`.
    Relation,
    /// A link is the number after that of this page.
    NextNumber,
    /// A link is among page numbers, or in an element that is called a pager.
    InPager,
    /// The URL is this page's, with the next page number.
    NextUrl,
    /// The URL has some page number or offset.
    PagedUrl,
    /// A link is in a carousel or a calendar.
    InCarousel,
    /// A link leads to the next article, thread or product, and not to more of this one.
    OtherItem,
    /// The URL does not resemble this page's.
    UnrelatedUrl,
    /// The URL is on another site.
    OffSite,
}

impl Evidence {
    fn weight(self) -> i32 {
        match self {
            Self::NextWord => 6,
            Self::NextNumber => 5,
            Self::NextUrl | Self::Relation => 4,
            Self::Hint | Self::NextName => 3,
            Self::DoubleArrow | Self::InPager | Self::PagedUrl => 2,
            Self::UnrelatedUrl => -3,
            Self::InCarousel | Self::OffSite => -5,
            Self::OtherItem => -6,
        }
    }
}

/// The URLs that there is any evidence for, in the order in which they were found.
#[derive(Default)]
struct Candidates(Vec<(String, BTreeSet<Evidence>)>);

impl Candidates {
    /// A page with more candidates than this, such as an index of numbered chapters, has its first ones weighed.
    const MAX: usize = 500;

    fn add(&mut self, url: String, evidence: impl IntoIterator<Item = Evidence>) {
        if let Some((_, known)) = self.0.iter_mut().find(|(known_url, _)| *known_url == url) {
            known.extend(evidence);
        } else if self.0.len() < Self::MAX {
            self.0.push((url, evidence.into_iter().collect()));
        }
    }
}

/// Returns the URL of the next page, unless this is the last one or there is no pager.
pub fn next_page(outline: &Outline, links: &[Link], page: &Page) -> Option<String> {
    let page_url = page.url();
    let numbers = numbers::PageNumbers::find(outline, page);
    let mut candidates = Candidates::default();
    for element in Meta::new(outline.tree).links("next") {
        let url = element.attr("href").and_then(target_of).and_then(|href| page.resolve(href));
        if let Some(url) = url {
            candidates.add(url, [Evidence::Relation]);
        }
    }
    for link in links {
        let evidence = evidence_of(outline, &numbers, link);
        if !evidence.is_empty()
            && let Some(url) = page.resolve(link.href)
        {
            candidates.add(url, evidence);
        }
    }

    let mut best = None;
    let mut best_score = MIN_SCORE - 1;
    for (url, mut evidence) in candidates.0 {
        match urls::compare(&page_url, &url) {
            urls::Step::SameOrBack => continue,
            urls::Step::Next => evidence.extend([Evidence::NextUrl, Evidence::PagedUrl]),
            urls::Step::Paged => evidence.extend([Evidence::PagedUrl]),
            urls::Step::Similar => {}
            urls::Step::Unrelated => evidence.extend([Evidence::UnrelatedUrl]),
        }
        let score = evidence.into_iter().map(Evidence::weight).sum();
        if score > best_score {
            best_score = score;
            best = Some(url);
        }
    }
    best
}

/// Returns what a link says about its URL. It is empty if nothing suggests that the link is part of a pager.
fn evidence_of(outline: &Outline, numbers: &numbers::PageNumbers, link: &Link) -> Vec<Evidence> {
    let tree = outline.tree;
    let index = link.index;
    let mut evidence = Vec::new();
    match labels::of_link(outline, index) {
        Label::Elsewhere => return evidence,
        Label::Next => evidence.push(Evidence::NextWord),
        Label::Hint => evidence.push(Evidence::Hint),
        Label::DoubleArrow => evidence.push(Evidence::DoubleArrow),
        Label::OtherItem => evidence.push(Evidence::OtherItem),
        Label::Unknown => {}
    }

    // The link's name may be on an icon inside it, or on an element that holds nothing else.
    let is_only_link = |&ancestor: &usize| outline.text_length(ancestor) == outline.text_length(index);
    let named = || tree.self_and_ancestors(index).take(2).take_while(is_only_link).chain(tree.span(index).take(6));
    if named().any(|element| outline.has_role(element, NEXT) && !outline.has_role(element, NOT_NEXT)) {
        evidence.push(Evidence::NextName);
    }
    if tree[index].attr("rel").is_some_and(|rel| rel.split_whitespace().any(|it| it.eq_ignore_ascii_case("next"))) {
        evidence.push(Evidence::Relation);
    }
    if numbers.follows_current(index) {
        evidence.push(Evidence::NextNumber);
    }
    if evidence.is_empty() && !numbers.is_number(index) {
        return evidence;
    }

    if numbers.is_beside(index) || outline.is_within(index, MAX_LEVELS_TO_CONTAINER, PAGER) {
        evidence.push(Evidence::InPager);
    }
    if outline.is_within(index, MAX_LEVELS_TO_CONTAINER, CAROUSEL) {
        evidence.push(Evidence::InCarousel);
    }
    if link.is_off_site {
        evidence.push(Evidence::OffSite);
    }
    evidence
}
