//! The plugins' part of stage 10: passing a page's new links through each `filterLink`, in one call for the page.

use std::collections::{BTreeMap, BTreeSet};

use scrape_core::html::{self, LinkLabel, without_fragment_text};
use scrape_core::model::SkipReason;
use scrape_sandbox::{Calls, Link};
use url::Url;

use super::admit::{Admission, LinkingPage};
use super::extract::PageInProcess;

/// A link that the crawl would follow if no plugin had a say.
pub struct NewLink<'a> {
    /// The link as it is written, without the text of its fragment.
    pub href: &'a str,
    /// Where it leads.
    pub url: Url,
}

/// Asks the plugins about the links, and offers those that they keep or put in their place.
///
/// A page may link to one URL several times with different texts. It is followed if any of those links is kept.
pub fn filter_and_offer(
    current: &PageInProcess,
    new_links: &[NewLink],
    linking_page: &LinkingPage,
    admission: &mut Admission,
) -> Calls {
    let links = with_labels(current, new_links);
    let original_urls: Vec<Url> = links.iter().map(|link| link.url.clone()).collect();
    let mut calls = Calls::default();
    let answers = current.chain.filter_links(current.page, links, &mut calls);

    let mut dropped_urls = Vec::new();
    for (original_url, answer) in original_urls.into_iter().zip(answers) {
        let Some(url) = answer else {
            dropped_urls.push(original_url);
            continue;
        };
        // A rewritten link goes through every check again.
        if let Some(url) = admission.requestable(url) {
            admission.offer_link(&url, current.context.fingerprinter.for_link(&url), linking_page);
        }
    }
    for url in dropped_urls {
        admission.skip_unless_offered(SkipReason::Plugin, &url);
    }
    calls
}

/// Returns each link once for each different text and `rel` that the page gives it.
fn with_labels(current: &PageInProcess, new_links: &[NewLink]) -> Vec<Link> {
    let indexes: BTreeMap<&str, usize> = new_links.iter().enumerate().map(|(index, link)| (link.href, index)).collect();
    let mut labels = match current.page.dom() {
        Ok(dom) => html::link_labels(dom, |href| indexes.get(without_fragment_text(href)).copied()),
        Err(_) => Vec::new(),
    };

    // A link in a header or a `<meta>` has no label.
    let labelled: BTreeSet<usize> = labels.iter().map(|(index, _)| *index).collect();
    let unlabelled = (0..new_links.len()).filter(|index| !labelled.contains(index));
    labels.extend(unlabelled.map(|index| (index, LinkLabel::default())));

    let mut seen = BTreeSet::new();
    let mut links = Vec::new();
    for (index, label) in &labels {
        let url = &new_links[*index].url;
        if seen.insert((url, &label.text, &label.rel)) {
            links.push(Link { url: url.clone(), text: label.text.clone(), rel: label.rel.clone() });
        }
    }
    links
}
