//! What is known of each part of a page before any list is looked for: how much text it has, and what it is for.

use reading::lengths::TextLengths;
use reading::tree::{ROOT, Tree};
use reading::words::Lexicon;

/// A menu, a footer or another part that a site has on every page.
pub const NAVIGATION: u32 = 1;
/// A column or a box beside the page's own content.
pub const SIDEBAR: u32 = 1 << 1;
/// The links to the pages of a list.
pub const PAGER: u32 = 1 << 2;
/// A control that leads on.
pub const NEXT: u32 = 1 << 3;
/// A control that leads back, or to the first or the last page.
pub const NOT_NEXT: u32 = 1 << 4;
/// The number of the page that is being shown.
pub const CURRENT: u32 = 1 << 5;
/// Something whose "next" is not a page of a list, such as a slide, a month or a blog's post.
pub const CAROUSEL: u32 = 1 << 6;
/// A price.
pub const PRICE: u32 = 1 << 7;
/// A price that no longer holds.
pub const OLD: u32 = 1 << 8;
/// The name of an item.
pub const TITLE: u32 = 1 << 9;

/// The words in class names and ids that show each of those roles.
const WORDS: [(u32, &str); 10] = [
    (
        NAVIGATION,
        "nav navbar navigation navi mainnav subnav topnav sidenav menu* submenu mainmenu megamenu sidemenu topmenu \
         dropdown flyout footer* contentinfo masthead topbar breadcrumb* social* share* cookie* consent modal \
         offcanvas language* tagcloud sitemap facet* filter*",
    ),
    (
        SIDEBAR,
        "sidebar* aside complementary related recommend* popular trending quicklinks header blogroll comments commentlist",
    ),
    (PAGER, "pagin* pager* paging* pagenav* pagenum* pagelink* pagebar"),
    (NEXT, "next* older forward chevronright angleright arrowright"),
    (NOT_NEXT, "prev previous* newer back disabled lastpage pagelast pagerlast firstpage doubleright"),
    (CURRENT, "current* cur active selected"),
    (CAROUSEL, "carousel* slider* slideshow slick swiper owl calendar* datepicker lightbox postnav postnavigation"),
    (PRICE, "price* preis prix precio prezzo"),
    (OLD, "old was compare* strike* rrp msrp original regular"),
    (TITLE, "title* name headline heading"),
];

/// A part with more than this share of the text outside links holds the page's content, whatever it is called.
const MAX_TEXT_SHARE_OF_MARGIN: f64 = 0.6;

/// Where on the page an element is. A later variant is further from the page's own content.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Region {
    /// It is in none of the others.
    Content,
    /// It is beside the content, or outside the page's `<main>`.
    Sidebar,
    /// It is in a menu, a footer or a pager.
    Navigation,
}

/// What a run of nodes holds.
#[derive(Clone, Copy, Default)]
struct Totals {
    /// The characters of text outside links.
    plain_text: u32,
    images: u32,
    /// The elements that mark the page's own content, which are `<main>` and `<h1>`.
    landmarks: u32,
}

/// A page's tree, with the roles and sizes of its elements.
pub struct Outline<'a> {
    /// The page.
    pub tree: &'a Tree<'a>,
    roles: Vec<u32>,
    lengths: TextLengths<'a>,
    /// For each index, the totals of all the nodes before it.
    totals_before: Vec<Totals>,
    regions: Vec<Region>,
}

impl<'a> Outline<'a> {
    /// Measures and classifies every node.
    pub fn new(tree: &'a Tree<'a>) -> Self {
        let roles = Lexicon::new(&WORDS).classify_all(tree);
        let lengths = TextLengths::new(tree);
        let totals_before = running_totals(tree, &lengths);
        let mut outline = Self { tree, roles, lengths, totals_before, regions: Vec::new() };

        let is_main = |index: &usize| tree[*index].tag == "main" && outline.text_length(*index) > 0;
        let main = (ROOT..tree.len()).find(is_main).unwrap_or(ROOT);
        let mut regions = vec![Region::Content; tree.len()];
        for index in ROOT + 1..tree.len() {
            let inherited = regions[tree[index].parent];
            let is_apart_from_main = !tree.span(main).contains(&index) && !tree.span(index).contains(&main);
            let own = match outline.own_region(index) {
                Region::Content if is_apart_from_main => Region::Sidebar,
                region => region,
            };
            regions[index] = if own > inherited { own } else { inherited };
        }
        outline.regions = regions;
        outline
    }

    /// Returns whether the element's names give it any of these roles.
    pub fn has_role(&self, index: usize, roles: u32) -> bool {
        self.roles[index] & roles != 0
    }

    /// Returns whether the element, or one of its nearest `levels` ancestors, has any of these roles.
    pub fn is_within(&self, index: usize, levels: usize, roles: u32) -> bool {
        self.tree.self_and_ancestors(index).take(levels + 1).any(|ancestor| self.has_role(ancestor, roles))
    }

    /// Returns where on the page the element is.
    pub fn region(&self, index: usize) -> Region {
        self.regions[index]
    }

    /// Returns how many characters of text the element has.
    pub fn text_length(&self, index: usize) -> u32 {
        self.lengths.of(index) as u32
    }

    /// Returns whether the element is or holds an image.
    pub fn has_image(&self, index: usize) -> bool {
        self.total(index, |totals| totals.images) > 0
    }

    fn total(&self, index: usize, count: impl Fn(&Totals) -> u32) -> u32 {
        count(&self.totals_before[self.tree[index].end]) - count(&self.totals_before[index])
    }

    fn own_region(&self, index: usize) -> Region {
        let tag = self.tree[index].tag;
        let region = if matches!(tag, "nav" | "footer") || self.has_role(index, NAVIGATION | PAGER) {
            Region::Navigation
        } else if matches!(tag, "aside" | "header") || self.has_role(index, SIDEBAR) {
            Region::Sidebar
        } else {
            return Region::Content;
        };

        // A wrapper is often named after a part that it holds, as `content-sidebar-wrap` is.
        let plain_text = |index| f64::from(self.total(index, |totals| totals.plain_text));
        let has_most_text = plain_text(index) > MAX_TEXT_SHARE_OF_MARGIN * plain_text(ROOT);
        let has_landmark = self.total(index, |totals| totals.landmarks) > 0;
        let is_named_by_tag = matches!(tag, "nav" | "footer" | "header");
        let is_wrapper = tag == "body" || (!is_named_by_tag && (has_most_text || has_landmark));
        if is_wrapper { Region::Content } else { region }
    }
}

fn running_totals(tree: &Tree, lengths: &TextLengths) -> Vec<Totals> {
    let mut all_totals = Vec::with_capacity(tree.len() + 1);
    let mut totals = Totals::default();
    let mut link_end = 0;
    let mut unread_end = 0;
    for (index, node) in tree.iter().enumerate() {
        all_totals.push(totals);
        if index < unread_end {
            continue;
        }
        match node.tag {
            "" if index >= link_end => totals.plain_text += lengths.of(index) as u32,
            "a" => link_end = node.end,
            "img" => totals.images += 1,
            "main" | "h1" => totals.landmarks += 1,
            "select" => unread_end = node.end,
            _ if node.is_non_content() => unread_end = node.end,
            _ => {}
        }
    }
    all_totals.push(totals);
    all_totals
}
