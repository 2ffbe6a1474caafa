//! The features of a whole page, which mostly show its type.

use super::layout::Layout;
use crate::tree::ROOT;

/// Each entry is a feature: whether the name of one of the page's schema.org types ends in one of these.
const SCHEMA_TYPES: [&[&str]; 5] = [
    &["Article", "BlogPosting", "Recipe"],
    &["Product", "ProductGroup"],
    &["ItemList", "CollectionPage", "SearchResultsPage", "OfferCatalog"],
    &["DiscussionForumPosting", "QAPage", "Question", "SocialMediaPosting"],
    &["Service", "LocalBusiness", "FAQPage"],
];

/// Each entry is a feature: whether one of these is a word in the URL's host or path.
const URL_WORDS: [&[&str]; 6] = [
    &["blog", "blogs", "news", "article", "articles", "post", "guide", "guides", "best", "how", "what"],
    &["product", "products", "p", "dp", "item"],
    &["collections", "collection", "category", "categories", "shop", "c", "browse"],
    &["forum", "forums", "thread", "threads", "topic", "t", "community", "discuss", "discussion", "questions"],
    &["docs", "doc", "documentation", "wiki", "reference", "manual", "api", "developer", "tutorial"],
    &["service", "services", "solutions", "pricing", "features"],
];

/// Returns the features of the page.
pub fn of_page(layout: &Layout) -> Vec<f32> {
    let mut features = Vec::new();
    let mut add_flag = |flag: bool| features.push(f32::from(flag));
    let metadata = &layout.metadata;
    for endings in SCHEMA_TYPES {
        add_flag(metadata.schema_types.iter().any(|name| endings.iter().any(|ending| name.ends_with(ending))));
    }
    let url = layout.url.split('?').next().unwrap_or_default().to_ascii_lowercase();
    let url_words: Vec<&str> = url.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    for words in URL_WORDS {
        add_flag(url_words.iter().any(|word| words.contains(word)));
    }
    let open_graph_type = metadata.open_graph_type.as_deref().unwrap_or_default();
    add_flag(open_graph_type == "article");
    add_flag(open_graph_type.contains("product"));
    add_flag(metadata.published.is_some());
    add_flag(!metadata.authors.is_empty());
    add_flag(metadata.heading.is_some());

    let page = layout.page_totals();
    let article = layout.totals[layout.article.container];
    let count_tag = |tag: &str| layout.blocks.iter().filter(|block| layout.tree[block.element].tag == tag).count();
    let price_count = layout.texts.iter().filter(|text| text.len() < 60 && has_currency(text)).count();
    features.extend([
        url.split('/').skip(3).filter(|segment| !segment.is_empty()).count() as f32,
        page.prose_length,
        page.link_share(),
        article.prose_length,
        article.prose_length / page.prose_length.max(1.0),
        article.link_share(),
        article.length / article.blocks.max(1.0),
        price_count as f32,
        count_tag("pre") as f32,
        layout.tree.elements_by_tag("time").count() as f32,
    ]);
    features.extend(super::roles::TELLING_ROLES.map(|role| share_of_role(layout, role)));
    features
}

/// Returns whether a text has the sign of a common currency.
pub fn has_currency(text: &str) -> bool {
    if text.is_ascii() { text.contains('$') } else { text.contains(['$', '€', '£', '¥', '₹']) }
}

/// Returns the share of the page's text that is in elements with this role, leaving out any that holds most of it.
fn share_of_role(layout: &Layout, role: usize) -> f32 {
    let page_length = layout.page_totals().length.max(1.0);
    let mut length = 0.0;
    let mut index = ROOT;
    while index < layout.tree.len() {
        let own_length = layout.totals[index].length;
        let is_counted = layout.roles[index] & 1 << role != 0 && own_length < page_length / 2.0;
        length += if is_counted { own_length } else { 0.0 };
        index = if is_counted || own_length == 0.0 { layout.tree[index].end } else { index + 1 };
    }
    length / page_length
}
