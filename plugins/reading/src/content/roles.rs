//! The roles that an element's tag and names suggest. Each is one bit, and the models learn what it is worth.

use crate::article::boilerplate::{LABEL_WORDS, Labels};
use crate::tree::{Node, Tree};
use crate::words::Lexicon;

/// The words that show each of the roles that come from names. [`Lexicon::new`] describes the syntax.
const WORDS: [&str; 28] = [
    "nav navbar navigation navi menu* submenu megamenu dropdown toolbar topbar",
    "footer* contentinfo copyright legal",
    "header masthead banner",
    "sidebar* aside rail complementary widget widgets",
    "breadcrumb* pagination pager skip toc tableofcontents",
    "share sharing shares sharedaddy social follow like likes reaction* vote* actions controls",
    "related* recommend* recirc* popular trending readmore readnext morestories upsell* crosssell similar recent* \
     latest suggested",
    "newsletter* subscri* signup optin cta paywall donate login register",
    "cookie* consent gdpr modal popup overlay dialog drawer tooltip popover",
    "ad ads advert* adsense sponsor* promo* disclosure disclaimer affiliate",
    "comment comments commentlist disqus replies respond",
    "meta metadata tags categories category byline dateline timestamp date posted published time",
    "author* bio profile user username userinfo member avatar",
    "signature* sig",
    "quote* blockquote testimonial*",
    "caption* credit credits gallery figure",
    "carousel slider slide slideshow swiper slick splide",
    "articlebody articlecontent articletext entrycontent entrybody postcontent postbody posttext storybody blogcontent \
     messagebody messagecontent cooked markdown prose richtext rte wysiwyg",
    "content main article entry body",
    "post message topic thread reply answer question",
    "description desc details overview summary intro features specs specification* about",
    "faq* accordion collaps* tab tabs tabpanel",
    "product* price*",
    "card cards item tile teaser* grid excerpt listing result results",
    "review* rating* stars",
    "filter* facet* sort search cart checkout shipping variant* swatch*",
    "hero title headline heading subtitle",
    "button btn sronly screenreader visuallyhidden mobile",
];

/// The tags that give each of the roles that follow those from names.
const TAGS: [&[&str]; 14] = [
    &["nav"],
    &["header"],
    &["footer"],
    &["aside"],
    &["main"],
    &["article"],
    &["form"],
    &["figure"],
    &["table"],
    &["ul", "ol", "dl"],
    &["button", "label", "summary"],
    &["noscript"],
    &["blockquote"],
    &["pre"],
];

/// The role of an element that is hidden from the eye.
const HIDDEN: usize = WORDS.len() + TAGS.len();
/// The role of an element that is hidden from screen readers, as a closed dialog or a copy in a carousel is.
const ARIA_HIDDEN: usize = HIDDEN + 1;
/// How many roles there are.
pub const ROLE_COUNT: usize = ARIA_HIDDEN + 1;

/// The roles whose share of the text says most about a page's type: posts, products, cards and filters.
pub const TELLING_ROLES: [usize; 4] = [19, 22, 23, 25];

/// Returns the labels that finding the article needs, and the roles that each node's names give it. One pass over the
/// names serves both, with the labels in the upper half of each category.
pub fn read_names(tree: &Tree) -> (Labels, Vec<u32>) {
    let role_words = WORDS.iter().enumerate().map(|(role, words)| (1 << role, *words));
    let label_words = LABEL_WORDS.iter().map(|&(label, words)| (u64::from(label) << u32::BITS, words));
    let word_lists: Vec<_> = role_words.chain(label_words).collect();
    let categories = Lexicon::new(&word_lists).classify_all(tree);

    let named_labels = categories.iter().map(|&bits| (bits >> u32::BITS) as u32).collect();
    let named_roles = categories.iter().map(|&bits| bits as u32).collect();
    (Labels::from_names(tree, named_labels), named_roles)
}

/// Returns the roles of each node, given those from [`read_names`]. A node gets none unless it `has_content`.
pub fn of_nodes(tree: &Tree, named_roles: &[u32], has_content: impl Fn(usize) -> bool) -> Vec<u64> {
    let roles_of = |(index, node): (usize, &Node)| {
        // The names of these describe the whole page.
        if node.is_text() || !has_content(index) || matches!(node.tag, "html" | "body") {
            return 0;
        }
        let tag_role = TAGS.iter().position(|tags| tags.contains(&node.tag));
        u64::from(named_roles[index])
            | tag_role.map_or(0, |position| 1 << (WORDS.len() + position))
            | u64::from(node.is_hidden() || node.tag == "dialog") << HIDDEN
            | u64::from(node.attr("aria-hidden") == Some("true")) << ARIA_HIDDEN
    };
    tree.iter().enumerate().map(roles_of).collect()
}
