//! Reads whether the product can be bought from the visible page: its stock messages and its buy buttons.

use std::ops::Range;

use reading::tree::collapse_whitespace;
use reading::words::Phrases;

use crate::layout::{Layout, hints};
use crate::product::{IN_STOCK, OUT_OF_STOCK, PRE_ORDER};

static OUT_OF_STOCK_PHRASES: Phrases = Phrases::new(
    "out of stock|sold out|currently unavailable|no longer available|not available|\
    not in stock|unavailable|nicht verfügbar|nicht lieferbar|nicht mehr verfügbar|nicht auf lager|ausverkauft|\
    vergriffen|indisponible|non disponible|épuisé|rupture de stock|agotado|no disponible|sin stock|non disponibile|\
    esaurito|esgotado|indisponível|uitverkocht|niet op voorraad|niet leverbaar|slutsåld|slut i lager|udsolgt|utsolgt|\
    niedostępny|brak w magazynie|vyprodáno|není skladem|elfogyott|stoc epuizat|tükendi|stokta yok|нет в наличии|\
    немає в наявності|εξαντλήθηκε|אזל מהמלאי|在庫切れ|売り切れ|在庫なし|缺货|缺貨|售完|已售罄|품절|hết hàng",
);
static IN_STOCK_PHRASES: Phrases = Phrases::new(
    "in stock|available now|auf lager|sofort lieferbar|sofort verfügbar|en stock|\
    disponible|disponibile|disponibilità immediata|em estoque|em stock|disponível|op voorraad|i lager|på lager|\
    dostępny|skladem|skladom|raktáron|în stoc|stokta var|в наличии|в наявності|在庫あり|有货|有貨",
);
static PRE_ORDER_PHRASES: Phrases =
    Phrases::new("pre-order|preorder|vorbestellen|précommande|précommander|preventa|preordina|予約");
static BUY_BUTTON_PHRASES: Phrases = Phrases::new(
    "add to cart|add to basket|add to bag|add to trolley|add to shopping bag|buy now|\
    buy it now|place bid|in den warenkorb|in den einkaufswagen|jetzt kaufen|ajouter au panier|acheter|\
    añadir al carrito|añadir a la cesta|agregar al carrito|comprar|aggiungi al carrello|acquista|\
    adicionar ao carrinho|in winkelwagen|in winkelmand|lägg i varukorg|læg i kurv|köp|kjøp|ostoskoriin|do koszyka|\
    do košíku|do košíka|kosárba|adaugă în coș|u košaricu|kupi|sepete ekle|в корзину|купить|купити|στο καλάθι|הוסף לסל|\
    カートに入れる|カートに追加|加入购物车|加入購物車|购买|購買|購入する|장바구니|구매하기|thêm vào giỏ",
);

/// A message or a button that is at least this far from the heading is about something else.
const DISTANCE_LIMIT: f64 = 3.0;
/// How many levels are searched for the context of a text, starting with the text itself.
const MAX_CONTEXT_LEVELS: usize = 4;
/// A page with this many buy buttons is a list of products.
const BUTTONS_IN_LISTING: usize = 10;

/// What the visible page suggests about the product's availability.
pub struct StockSignals {
    /// Whether the page has a buy button, but not so many that it is a list of products.
    pub has_buy_button: bool,
    /// The visible buy button that is nearest to the heading, unless the page is a list of products.
    pub main_buy_button: Option<usize>,
    /// Whether a form that fills the basket, or a field for the quantity, is near the heading.
    pub has_order_form: bool,
    /// Whether a visible buy button is near the heading.
    has_near_buy_button: bool,
    message: Option<StockMessage>,
}

/// A text such as "In stock".
struct StockMessage {
    availability: &'static str,
    /// Whether the text is in an element that is named as a stock status.
    has_stock_hint: bool,
    /// The distance from the heading, reduced if the text has the hint. The lowest wins.
    cost: f64,
}

impl StockSignals {
    /// Finds the page's best stock message and its buy buttons.
    pub fn new(layout: &Layout) -> Self {
        let buttons: Vec<usize> =
            (0..layout.tree.len()).filter(|&index| is_buy_button(layout, index)).take(BUTTONS_IN_LISTING).collect();
        let has_buy_button = (1..BUTTONS_IN_LISTING).contains(&buttons.len());
        let visible = buttons.iter().copied().filter(|&button| !layout.is_hidden(button));
        let nearest = visible.min_by(|&a, &b| layout.distance(a).total_cmp(&layout.distance(b)));
        Self {
            has_buy_button,
            main_buy_button: nearest.filter(|_| has_buy_button),
            has_order_form: buttons.len() < BUTTONS_IN_LISTING
                && (0..layout.tree.len()).any(|index| is_order_form(layout, index)),
            has_near_buy_button: buttons.iter().any(|&button| is_near_heading(layout, button)),
            message: best_message(layout),
        }
    }

    /// Returns the availability that the page states in words.
    pub fn stated_availability(&self) -> Option<&'static str> {
        self.message.as_ref().map(|message| message.availability)
    }

    /// Weighs the message against the buttons. A buy button near the heading means that the product is in stock, unless
    /// the message is named as a stock status or announces a pre-order.
    pub fn availability(&self) -> Option<&'static str> {
        match &self.message {
            Some(message) if message.has_stock_hint || message.availability == PRE_ORDER => Some(message.availability),
            _ if self.has_near_buy_button => Some(IN_STOCK),
            _ => self.stated_availability(),
        }
    }
}

/// Returns the availability that a text states. The text must be in lower case.
pub fn availability_in_text(text: &str) -> Option<&'static str> {
    // The order matters, because "not in stock" also contains "in stock".
    if OUT_OF_STOCK_PHRASES.occur_in(text) {
        Some(OUT_OF_STOCK)
    } else if PRE_ORDER_PHRASES.occur_in(text) {
        Some(PRE_ORDER)
    } else if IN_STOCK_PHRASES.occur_in(text) {
        Some(IN_STOCK)
    } else {
        None
    }
}

/// Returns the stock message that is most likely about the main product.
fn best_message(layout: &Layout) -> Option<StockMessage> {
    const MAX_TEXTS: usize = 200;

    let texts = (0..layout.tree.len()).filter(|&index| may_be_message(layout, index)).take(MAX_TEXTS);
    let messages = texts.filter_map(|text_node| read_message(layout, text_node));
    messages.min_by(|a, b| a.cost.total_cmp(&b.cost))
}

/// Returns whether a node is a short text near the heading. A text with the stock hint may be longer.
fn may_be_message(layout: &Layout, index: usize) -> bool {
    const LENGTHS: Range<usize> = 2..60;
    const LENGTH_LIMIT_WITHOUT_HINT: usize = 30;

    let length = layout.text_length(index);
    layout.tree[index].is_text()
        && LENGTHS.contains(&length)
        && is_near_heading(layout, index)
        && (length < LENGTH_LIMIT_WITHOUT_HINT || has_stock_hint(layout, index))
}

fn read_message(layout: &Layout, text_node: usize) -> Option<StockMessage> {
    const HINT_BONUS: f64 = 1.0;

    let tree = layout.tree;
    let text = collapse_whitespace(tree[text_node].text).to_lowercase();
    let has_stock_hint = has_stock_hint(layout, text_node);
    // This word is too common to count anywhere but alone in a stock status.
    let availability = if has_stock_hint && text == "available" { IN_STOCK } else { availability_in_text(&text)? };

    // One size or colour in a list may be sold out while the others are not.
    let mut context = tree.self_and_ancestors(text_node).take(MAX_CONTEXT_LEVELS);
    let is_in_list = context.any(|ancestor| matches!(tree[ancestor].tag, "li" | "label"));
    if is_in_list && !has_stock_hint {
        return None;
    }

    let bonus = if has_stock_hint { HINT_BONUS } else { 0.0 };
    Some(StockMessage { availability, has_stock_hint, cost: layout.distance(text_node) - bonus })
}

fn has_stock_hint(layout: &Layout, text_node: usize) -> bool {
    layout
        .tree
        .self_and_ancestors(text_node)
        .take(MAX_CONTEXT_LEVELS)
        .any(|ancestor| layout.has_hint(ancestor, hints::STOCK))
}

/// Returns whether a node is visible, outside the asides and near the heading.
fn is_near_heading(layout: &Layout, index: usize) -> bool {
    !layout.is_aside(index) && !layout.is_hidden(index) && layout.distance(index) < DISTANCE_LIMIT
}

/// Returns whether a node near the heading is a form that fills the basket, or a field for the quantity. These are
/// named in English whatever the shop's language.
fn is_order_form(layout: &Layout, index: usize) -> bool {
    let node = &layout.tree[index];
    let is_named = match node.tag {
        "form" => {
            node.attr("action").is_some_and(|action| action.contains("cart/add") || action.contains("basket/add"))
        }
        "input" | "select" => node.attr("name").is_some_and(|name| matches!(name, "quantity" | "qty")),
        _ => false,
    };
    is_named && is_near_heading(layout, index)
}

/// Returns whether a node is an enabled button whose names or label say that it buys the product.
fn is_buy_button(layout: &Layout, index: usize) -> bool {
    const LABEL_LENGTH_LIMIT: usize = 40;

    if !may_be_button(layout, index) || layout.text_length(index) >= LABEL_LENGTH_LIMIT || layout.is_aside(index) {
        return false;
    }
    let node = &layout.tree[index];
    if node.attr("disabled").is_some() || node.attr("type") == Some("hidden") {
        return false;
    }
    if layout.has_hint(index, hints::BUY) {
        return true;
    }

    let label = match node.attr("value") {
        Some(value) if node.tag == "input" => value.to_lowercase(),
        _ => layout.tree.text(index).to_lowercase(),
    };
    BUY_BUTTON_PHRASES.occur_in(&label)
}

/// Returns whether a node may be clickable. A `<div>` or `<span>` counts if it is near the heading and holds nothing
/// but one short text.
fn may_be_button(layout: &Layout, index: usize) -> bool {
    const LABEL_LENGTHS: Range<usize> = 1..16;

    match layout.tree[index].tag {
        "button" | "input" | "a" => true,
        "div" | "span" => {
            let has_one_descendant = layout.tree.span(index).len() == 2;
            has_one_descendant && LABEL_LENGTHS.contains(&layout.text_length(index)) && is_near_heading(layout, index)
        }
        _ => false,
    }
}
