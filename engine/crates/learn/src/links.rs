//! Proposes the selectors for a link to the next page, which must not depend on the link's place in its pager.

use scrape_dom::NodeId;
use serde_json::Value;

use crate::document::Scope;
use crate::locate::{self, Source};
use crate::names::Topic;
use crate::paths::{self, Path, Step, Test, is_quotable};
use crate::rule::{Query, Rule};
use crate::value::{Format, ValueType};

/// The words with which markup names such a link.
const NEXT_WORDS: &str = "next forward older more";
/// How many of a page's links to the same URL are looked at.
const MAX_LINKS: usize = 6;
const MAX_LINK_TEXT_BYTES: usize = 30;

/// A selector for `next`.
pub struct NextChoice {
    pub rule: Rule,
    pub cost: f32,
}

/// Returns the format of a field that holds a link.
fn url_format() -> Format {
    Format { value_type: ValueType::Url, ..Format::default() }
}

/// Returns the selectors whose only link on the page is `url`, the best first.
pub fn next_choices(scope: Scope, url: &Value) -> Vec<NextChoice> {
    let format = url_format();
    let topic = Topic::new([NEXT_WORDS]);
    let mut choices = Vec::new();
    for place in locate::find(scope, url, &format, 2 * MAX_LINKS) {
        let link = place.elements[0];
        if place.source != Source::Content || scope.document.dom.attribute(link, "href").is_none() {
            continue;
        }
        // A page's number leads to the next page on one page only.
        let is_number = scope.document.folded_text(link).parse::<u32>().is_ok();
        for path in paths::by_names(scope, link, &topic).into_iter().chain(by_text(scope, link, &topic)) {
            let rule = Rule { query: path.to_query(false), attribute: None, regex: None, format: format.clone() };
            let is_marked = topic.is_in(rule.query.text()) || rule.query.text().contains(":contains");
            if is_marked && (!is_number || topic.is_in(rule.query.text())) {
                choices.push(NextChoice { rule, cost: path.cost() });
            }
        }
    }
    choices.sort_by(|first, second| first.cost.total_cmp(&second.cost));
    choices.retain(|choice| {
        let reading = choice.rule.read(scope);
        matches!(choice.rule.query, Query::Css(_)) && reading.values.first() == Some(url) && !reading.is_ambiguous
    });
    choices
}

/// Returns paths such as `a:contains('Next')`, alone and inside the link's best-named ancestors.
fn by_text(scope: Scope, link: NodeId, topic: &Topic) -> Vec<Path> {
    let document = scope.document;
    let text = document.dom.text(link);
    let words = text.trim_matches(|c: char| !c.is_alphanumeric());
    let label = if words.is_empty() { &text } else { words };
    if label.len() > MAX_LINK_TEXT_BYTES || label.contains(char::is_numeric) || !is_quotable(label) {
        return Vec::new();
    }

    // On its own, it could also match the title of an item on a later page.
    let alone = Step::tag("a", 3.5).and(Test::Says(label.to_owned()), 0.0);
    let inner = Step { cost: 1.0, ..alone.clone() };
    let outer_steps =
        scope.ancestors(link).take(4).filter_map(|it| paths::naming(document, it, topic).into_iter().next());
    outer_steps.map(|outer| Path(vec![outer, inner.clone()])).chain([Path(vec![alone])]).collect()
}
