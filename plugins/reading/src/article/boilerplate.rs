//! Labels each element by what its tag, class names and id suggest: boilerplate, comments, content and so on.
//! Each label is one bit, an element can have several, and descendants do not inherit them.

use crate::tree::{Node, Tree};
use crate::words::Lexicon;
use crate::{code, formula};

/// The element's text is never part of an article, whatever it holds. Scripts and form controls are examples.
pub const IGNORED: u32 = 1;
/// The element looks like navigation, advertising or the like. It is dropped unless it turns out to hold the article.
pub const BOILERPLATE: u32 = 1 << 1;
/// The element holds readers' comments. They are prose too, and may well be longer than the article.
pub const COMMENTS: u32 = 1 << 2;
/// The element is named as the body of an article.
pub const CONTENT: u32 = 1 << 3;
/// The element is named as holding the authors.
pub const BYLINE: u32 = 1 << 4;
/// The element is named as holding a date.
pub const DATE: u32 = 1 << 5;
/// The element is a post quoted from a social network. Its names would otherwise make it boilerplate.
pub const EMBED: u32 = 1 << 6;

/// The words in an element's names that give it each label. [`Lexicon::new`] describes the syntax.
pub(crate) const LABEL_WORDS: &[(u32, &str)] = &[
    (
        BOILERPLATE,
        "ad ads adv advert* adsense adslot adunit dfp sponsor* promo promos promoted banner outbrain taboola \
        nav navbar navigation menu breadcrumb* pagination pager toolbar sidebar aside rail widget widgets footer \
        masthead complementary contentinfo \
        share sharing shares sharedaddy sharebar addthis social follow like likes \
        related* recommend* recirc* popular trending readmore readnext morestories mostread teaser* upnext \
        newsletter* subscri* signup optin cta paywall donate donation \
        cookie* consent gdpr modal popup overlay dialog search login print \
        caption* credit credits copyright gallery slideshow carousel \
        meta metadata tags tagcloud categories topics byline author authors bio dateline timestamp date posted \
        published disclaimer disclosure toc skip sronly screenreader visuallyhidden rating poll button btn \
        videoplayer jwplayer nocontent noprint tooltip rollover hovercard popover",
    ),
    (COMMENTS, "comment comments commentlist disqus replies respond discussion kommentar* comentario* commentaire*"),
    (
        CONTENT,
        "articlebody articlecontent articletext entrycontent entrybody postcontent postbody posttext storybody \
        storycontent storytext contentbody bodycontent bodytext newsbody newscontent blogcontent",
    ),
    (BYLINE, "byline author authors authorname autor auteur"),
    (DATE, "date datepublished published pubdate posted timestamp time"),
    (EMBED, "twittertweet twittervideo instagrammedia tiktokembed blueskyembed"),
];

/// The labels of each node of a tree.
pub struct Labels(Vec<u32>);

impl Labels {
    /// Labels every node of `tree`.
    pub fn new(tree: &Tree) -> Self {
        Self::from_names(tree, Lexicon::new(LABEL_WORDS).classify_all(tree))
    }

    /// Labels every node of `tree`, given the labels that [`LABEL_WORDS`] give to the names of each.
    pub(crate) fn from_names(tree: &Tree, mut all_labels: Vec<u32>) -> Self {
        // Nodes with a lower index than these are inside code, and inside a table that has headings.
        let mut code_end = 0;
        let mut data_table_end = 0;
        for (index, (node, labels)) in tree.iter().zip(&mut all_labels).enumerate() {
            // The names in code and in a table of data, such as `comment` or `date`, describe the article's own text.
            let is_in_code = index < code_end;
            if is_in_code || index < data_table_end || !has_meaningful_names(node) {
                *labels = 0;
            }
            *labels |= label_from_markup(tree, index);
            if is_in_code && code::is_line_numbers(tree, index) {
                *labels |= IGNORED;
            }

            match node.tag {
                "pre" | "code" => code_end = code_end.max(node.end),
                "table" if code::is_block(tree, index) => code_end = code_end.max(node.end),
                "table" if starts_with_heading_cell(tree, index) => data_table_end = data_table_end.max(node.end),
                _ => {}
            }
        }
        Self(all_labels)
    }

    /// Returns whether the node at `index` has at least one of `labels`.
    pub fn has(&self, index: usize, labels: u32) -> bool {
        self.0[index] & labels != 0
    }
}

/// Returns the label that follows from the element's tag or from its being hidden, or 0 for none.
fn label_from_markup(tree: &Tree, index: usize) -> u32 {
    let node = &tree[index];
    match node.tag {
        "" => 0,
        // The first is written as a formula, and the second holds a picture that a script would have loaded.
        "script" if formula::is_script(node) => 0,
        "noscript" if !tree.has_text(index) => 0,
        _ if node.is_non_content() || formula::is_repetition(tree, index) => IGNORED,
        "button" | "select" | "textarea" | "label" | "video" | "audio" | "object" | "canvas" | "dialog" => IGNORED,
        "nav" | "aside" | "footer" | "header" | "figcaption" | "form" | "noscript" | "menu" => BOILERPLATE,
        _ if node.is_hidden() => BOILERPLATE,
        _ => 0,
    }
}

/// Returns whether the element's names describe its role in the page.
fn has_meaningful_names(node: &Node) -> bool {
    // The classes of these elements describe the whole page or their subject matter.
    if matches!(node.tag, "html" | "body" | "code" | "tr") {
        return false;
    }
    // A heading's id usually repeats the heading's own words.
    node.heading_level().is_none() || node.attr("class").is_some()
}

fn starts_with_heading_cell(tree: &Tree, table: usize) -> bool {
    tree[tree.span(table)].iter().find(|node| matches!(node.tag, "td" | "th")).is_some_and(|cell| cell.tag == "th")
}
