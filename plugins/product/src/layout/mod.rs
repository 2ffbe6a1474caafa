//! The page as a shopper sees it: its heading, its amounts of money, and which parts are about other things.

use reading::meta::Meta;
use reading::tree::{Tree, tidy};
use reading::words::{Lexicon, likeness, title_words};
use scrape_plugin_sdk::{Locale, Price};

pub const PRICE: u32 = 1;
pub const CURRENT: u32 = 1 << 1;
pub const OLD: u32 = 1 << 2;
/// An amount that is not what the product costs.
pub const EXTRA: u32 = 1 << 3;
pub const CODE: u32 = 1 << 4;
pub const STOCK: u32 = 1 << 5;
pub const BUY: u32 = 1 << 6;
const ASIDE: u32 = 1 << 7;
const TITLE: u32 = 1 << 8;
const UNSEEN: u32 = 1 << 9;

const WORDS: &[(u32, &str)] = &[
    (
        PRICE,
        "price* pricing preis* prix precio* prezz* preco* prijs cena ceny fiyat* pris hinta pret harga amount cost money prc",
    ),
    (
        CURRENT,
        "actual current deal final new now offer ourprice promo sale saleprice selling special main buybox buying yourprice",
    ),
    (
        OLD,
        "before compare crossed former linethrough listprice msrp old oldprice orig original previous prev rrp strike* struck uvp was",
    ),
    (
        EXTRA,
        "shipping delivery freight postage saving* yousave save installment* instalment* monthly financ* credit unitprice perunit \
        ppu points bonus coupon warranty protection subscription sns deposit converted conv tier tiered used tradein threshold fee swatch*",
    ),
    (
        CODE,
        "sku productcode itemcode articlenumber itemnumber productnumber artnr partnumber catnumber productreference",
    ),
    (STOCK, "stock* instock outofstock availab* soldout inventory"),
    (
        BUY,
        "addtocart tocart tobasket tobag addtobasket addtobag addcart buynow buybutton cartbutton cartadd btnbuy btncart",
    ),
    (
        ASIDE,
        "related recommend* reco recs similar* sims upsell* crosssell* crossell xsell alsobought alsolike alsoviewed recently* \
        sponsored suggest* accessories bestseller* minicart minibasket carousel footer megamenu breadcrumb* reviews comparison \
        cookie* newsletter together fbt",
    ),
    (TITLE, "producttitle productname itemtitle itemname title name"),
    (UNSEEN, "hidden modal popup popover tooltip"),
];

/// The longest text that is read as one amount, in characters less white space.
const MAX_AMOUNT_LENGTH: usize = 48;

pub struct Layout<'a> {
    pub tree: &'a Tree,
    /// The page's own, and its canonical one.
    pub addresses: Vec<String>,
    pub title_words: Vec<String>,
    pub heading_words: Vec<String>,
    pub heading: Option<usize>,
    /// For each node, what its names say.
    pub names: Vec<u32>,
    /// For each node, how much text there is before it. One more is for the end.
    offsets: Vec<usize>,
    /// The smallest elements that each hold an amount.
    pub amounts: Vec<(usize, Price)>,
    aside: Vec<bool>,
    hidden: Vec<bool>,
    cards: usize,
}

/// Markup often gives a page's URL with another scheme, host or query.
pub fn path_of(url: &str) -> &str {
    let path = url.split(['?', '#']).next().unwrap_or_default();
    path.split_once("://").map_or(path, |(_, rest)| rest.split_once('/').unwrap_or_default().1).trim_matches('/')
}

impl<'a> Layout<'a> {
    pub fn of(tree: &'a Tree, meta: &Meta, url: &str, locale: Option<Locale>) -> Self {
        let lexicon = Lexicon::new(WORDS);
        let canonical = meta.links("canonical").filter_map(|link| link.attr("href")).map(str::to_owned);
        let titles = [meta.first(&["og:title"]), meta.title()].map(|title| title_words(&title.unwrap_or_default()));
        let mut layout = Self {
            tree,
            addresses: [url.to_owned()].into_iter().chain(canonical).collect(),
            title_words: titles.iter().find(|words| !words.is_empty()).cloned().unwrap_or_default(),
            heading_words: Vec::new(),
            heading: None,
            names: tree.iter().map(|node| lexicon.of(node)).collect(),
            offsets: vec![0],
            amounts: Vec::new(),
            aside: vec![false; tree.len()],
            hidden: vec![false; tree.len()],
            cards: 0,
        };
        layout.measure();
        layout.heading = layout.find_heading(&titles);
        layout.heading_words = title_words(&layout.heading().unwrap_or_default());
        layout.find_amounts(locale);
        layout.find_asides();
        layout
    }

    fn measure(&mut self) {
        let mut unread_until = 0;
        for (at, node) in self.tree.iter().enumerate() {
            if node.is_unread() || matches!(&*node.tag, "select" | "textarea") {
                unread_until = unread_until.max(node.end);
            }
            let length = if at < unread_until { 0 } else { node.text.chars().filter(|c| !c.is_whitespace()).count() };
            self.offsets.push(self.offsets[at] + length);
            self.hidden[at] =
                self.hidden[node.parent] || node.is_hidden() || (self.names[at] & UNSEEN != 0 && self.is_unseen(at));
        }
    }

    /// A class such as `hidden-xs` or `overflow-hidden` hides nothing from most readers.
    fn is_unseen(&self, at: usize) -> bool {
        let is_hiding = |class: &str| {
            let is_partial = class.starts_with("hidden-")
                || class.contains(':')
                || ["overflow", "visually", "open"].iter().any(|word| class.contains(word));
            !is_partial && ["hidden", "modal", "popup", "popover"].iter().any(|word| class.contains(word))
        };
        self.tree[at].tag != "body"
            && at > 0
            && self.tree[at].attr("class").unwrap_or_default().split(' ').any(is_hiding)
    }

    pub fn length(&self, at: usize) -> usize {
        self.offsets[self.tree[at].end] - self.offsets[at]
    }

    fn find_heading(&self, titles: &[Vec<String>]) -> Option<usize> {
        let has_one_h1 = self.tree.tagged("h1").filter(|&at| self.length(at) > 0).count() == 1;
        let score = |at: usize| {
            let rank = match self.tree[at].heading_level() {
                Some(1) if has_one_h1 => 0.6,
                Some(1) => 0.35,
                Some(_) => 0.1,
                None if self.names[at] & TITLE != 0 => 0.05,
                None => return None,
            };
            let words = Some(at)
                .filter(|&at| (1..400).contains(&self.length(at)))
                .map(|at| title_words(&self.tree.text(at)))?;
            let fit = titles.iter().map(|title| likeness(&words, title)).fold(0.0, f64::max);
            let is_link = self.tree[at].tag == "a" || self.tree[self.tree[at].parent].tag == "a";
            let score = fit + rank - if self.hidden[at] || is_link { 0.3 } else { 0.0 };
            (score > 0.34).then_some(((score * 20.0) as u32, std::cmp::Reverse(at)))
        };
        (0..self.tree.len()).filter_map(score).max().map(|(_, at)| at.0)
    }

    pub fn heading(&self) -> Option<String> {
        tidy(&self.tree.text(self.heading?))
    }

    fn find_amounts(&mut self, locale: Option<Locale>) {
        let tree = self.tree;
        let mut read_until = 0;
        for at in (0..tree.len()).filter(|&at| tree[at].is_text()) {
            if at < read_until || self.length(at) == 0 || !tree[at].text.contains(|c: char| c.is_numeric()) {
                continue;
            }
            // A sign or the cents may be in a neighbouring element, so the text grows until it has a currency.
            let last = self.amounts.last().map(|(last, _)| *last);
            let short = tree.upward(at).skip(1).take(4).take_while(|&up| self.length(up) <= MAX_AMOUNT_LENGTH);
            let mut readings = short
                .filter_map(|up| Some((up, reading::price::of(tree, up, locale)?)))
                .take_while(|(up, _)| last.is_none_or(|last| last < *up || self.holds_own_text(*up, at)));
            let Some(first) = readings.next() else { continue };
            let is_named = |up: usize| (self.names[up] | self.names[tree[up].parent]) & PRICE != 0;
            let wider: Vec<_> =
                readings.take_while(|(_, price)| price.amount.trunc() == first.1.amount.trunc()).collect();
            let with_cents = wider.iter().find(|(_, price)| price.has_currency && price.amount != first.1.amount);
            let found = with_cents.or([&first].into_iter().chain(&wider).find(|(_, price)| price.has_currency));
            let found = found.or(Some(&first).filter(|(up, _)| is_named(*up) && self.length(*up) <= 12));
            if let Some((up, price)) = found.filter(|(_, price)| price.amount > 0.0) {
                read_until = if tree[*up].end - up > 8 || self.has_struck_part(*up) { at } else { tree[*up].end };
                self.amounts.push((*up, price.clone()));
            }
        }
    }

    fn holds_own_text(&self, element: usize, text: usize) -> bool {
        self.tree[text].parent == element
    }

    fn has_struck_part(&self, at: usize) -> bool {
        self.tree.span(at).skip(1).any(|inner| matches!(&*self.tree[inner].tag, "del" | "s" | "strike"))
    }

    /// Marks the site's own furniture, and the cards that show other products.
    fn find_asides(&mut self) {
        let tree = self.tree;
        let (mut prices, mut links) = (vec![0; tree.len()], vec![None; tree.len()]);
        self.amounts.iter().for_each(|(at, _)| prices[*at] += 1);
        for at in (1..tree.len()).rev() {
            let leads_away =
                |href: &&str| !href.starts_with(['#', '?']) && !href.starts_with("javascript") && href.len() > 1;
            links[at] = tree[at].attr("href").filter(leads_away).filter(|_| tree[at].tag == "a").or(links[at]);
            prices[tree[at].parent] += prices[at];
            links[tree[at].parent] = links[at].or(links[tree[at].parent]);
        }
        let holds_heading = |at: usize| self.heading.is_some_and(|heading| tree.span(at).contains(&heading));
        let is_teaser = |at: usize| {
            (1..=6).contains(&prices[at]) && links[at].is_some() && self.length(at) < 500 && !holds_heading(at)
        };
        let is_elsewhere = |href: &str| !self.addresses.iter().any(|own| path_of(own).ends_with(path_of(href)));
        let is_another_product = |at: usize| {
            let is_address = |inner: usize| {
                tree[inner].attr("itemprop") == Some("url") && tree[inner].attr("href").is_some_and(is_elsewhere)
            };
            self.heading.is_some()
                && is_teaser(at)
                && tree[at].attr("itemtype").is_some_and(|kind| kind.ends_with("/Product"))
                && tree.span(at).take(200).any(is_address)
        };
        // Cards have one tag and one first class. Their ids, if they have any, are numbered.
        let look = |at: usize| {
            let class = tree[at].attr("class").and_then(|class| class.split_whitespace().next());
            (&tree[at].tag, class, tree[at].attr("id").filter(|id| !id.contains(char::is_numeric)))
        };
        let (mut aside, mut cards) = (vec![false; tree.len()], 0);
        for (at, node) in tree.iter().enumerate() {
            let is_furniture = matches!(&*node.tag, "nav" | "footer") || self.names[at] & ASIDE != 0;
            let is_most_of_the_page = self.length(at) * 2 > self.length(0) && self.heading.is_none();
            aside[at] |= aside[node.parent]
                || (is_furniture && !holds_heading(at) && !is_most_of_the_page)
                || is_another_product(at);
            let teasers: Vec<usize> = tree
                .children(at)
                .take_while(|_| prices[at] > 1 && !aside[at])
                .filter(|&child| is_teaser(child))
                .collect();
            for pair in
                teasers.windows(2).filter(|pair| look(pair[0]) == look(pair[1]) && links[pair[0]] != links[pair[1]])
            {
                pair.iter().for_each(|&card| aside[card] = true);
                cards += 1;
            }
        }
        (self.aside, self.cards) = (aside, cards);
    }

    pub fn is_aside(&self, at: usize) -> bool {
        self.aside[at]
    }

    pub fn is_hidden(&self, at: usize) -> bool {
        self.hidden[at] && !self.heading.is_some_and(|heading| self.hidden[heading])
    }

    /// Whether the first amounts after the heading are those of a row of cards.
    pub fn is_listing(&self) -> bool {
        let after = self.amounts.iter().filter(|(at, _)| Some(*at) > self.heading && !self.hidden[*at]);
        let near: Vec<_> =
            self.amounts.iter().filter(|(at, _)| !self.aside[*at] && self.remoteness(*at) < 2.0).collect();
        self.cards >= 2 && near.is_empty() && after.take(3).all(|(at, _)| self.aside[*at])
    }

    /// Zero beside the heading, and one more each time that the text in between trebles.
    pub fn remoteness(&self, at: usize) -> f64 {
        let Some(heading) = self.heading else {
            return 1.0 + 2.0 * self.offsets[at] as f64 / self.length(0).max(1) as f64;
        };
        let between = match self.offsets[at].checked_sub(self.offsets[heading]) {
            Some(after) => after.saturating_sub(self.length(heading)),
            None => 2 * (self.offsets[heading] - self.offsets[at]) + 60,
        };
        (1.0 + between as f64 / 120.0).ln() / 3_f64.ln()
    }

    /// The elements about the main product that a shopper can see, and that hold no more than this much text.
    pub fn short_elements(&self, most: usize) -> impl Iterator<Item = usize> {
        (0..self.tree.len())
            .filter(move |&at| !self.tree[at].is_text() && !self.aside[at] && (1..=most).contains(&self.length(at)))
    }
}
