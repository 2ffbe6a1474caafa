//! What the page shows of whether the product can be bought.

use reading::words::mentions;

use crate::layout::{BUY, Layout, STOCK};

const GONE: &str = "out of stock|sold out|currently unavailable|no longer available|not available|not in stock|unavailable|\
    nicht verfügbar|nicht lieferbar|nicht mehr verfügbar|nicht auf lager|ausverkauft|vergriffen|indisponible|non disponible|épuisé|\
    rupture de stock|agotado|no disponible|sin stock|non disponibile|esaurito|esgotado|indisponível|uitverkocht|niet op voorraad|\
    niet leverbaar|slutsåld|slut i lager|udsolgt|utsolgt|niedostępny|brak w magazynie|vyprodáno|není skladem|elfogyott|stoc epuizat|\
    tükendi|stokta yok|нет в наличии|немає в наявності|εξαντλήθηκε|אזל מהמלאי|在庫切れ|売り切れ|在庫なし|缺货|缺貨|售完|已售罄|품절|hết hàng";
const THERE: &str = "in stock|available now|auf lager|sofort lieferbar|sofort verfügbar|en stock|disponible|disponibile|\
    disponibilità immediata|em estoque|em stock|disponível|op voorraad|i lager|på lager|dostępny|skladem|skladom|raktáron|în stoc|\
    stokta var|в наличии|в наявності|在庫あり|有货|有貨";
const COMING: &str = "pre-order|preorder|vorbestellen|précommande|précommander|preventa|preordina|予約";
const BUTTONS: &str = "add to cart|add to basket|add to bag|add to trolley|add to shopping bag|buy now|buy it now|place bid|\
    in den warenkorb|in den einkaufswagen|jetzt kaufen|ajouter au panier|acheter|añadir al carrito|añadir a la cesta|agregar al carrito|\
    comprar|aggiungi al carrello|acquista|adicionar ao carrinho|in winkelwagen|in winkelmand|lägg i varukorg|læg i kurv|köp|kjøp|\
    ostoskoriin|do koszyka|do košíku|do košíka|kosárba|adaugă în coș|u košaricu|kupi|sepete ekle|в корзину|купить|купити|στο καλάθι|\
    הוסף לסל|カートに入れる|カートに追加|加入购物车|加入購物車|购买|購買|購入する|장바구니|구매하기|thêm vào giỏ";

/// Words about stock that are further from the heading than this are about something else.
const FURTHEST: f64 = 3.0;

pub struct Signs {
    pub said: Option<&'static str>,
    pub has_button: bool,
    has_near_button: bool,
    /// Whether what is said is in an element that is named for stock.
    is_plain: bool,
}

/// `text` is in lower case.
pub fn in_words(text: &str) -> Option<&'static str> {
    let meanings = [(GONE, "OutOfStock"), (COMING, "PreOrder"), (THERE, "InStock")];
    meanings.into_iter().find(|(phrases, _)| mentions(text, phrases)).map(|(_, word)| word)
}

impl Signs {
    pub fn on(layout: &Layout) -> Self {
        let tree = layout.tree;
        let is_near = |at: usize| !layout.is_aside(at) && !layout.is_hidden(at) && layout.remoteness(at) < FURTHEST;
        let is_named = |at: usize| tree.upward(at).take(4).any(|up| layout.names[up] & STOCK != 0);
        let texts = (0..tree.len()).filter(|&at| tree[at].is_text() && (2..60).contains(&layout.length(at)));
        let said =
            texts.filter(|&at| is_near(at) && (layout.length(at) < 30 || is_named(at))).take(200).filter_map(|at| {
                let word = in_words(&reading::tree::collapsed(&tree[at].text).to_lowercase())?;
                // One size or colour in a list may be gone while the others are not.
                let is_a_choice =
                    tree.upward(at).take(4).any(|up| matches!(&*tree[up].tag, "li" | "label")) && !is_named(at);
                (!is_a_choice).then(|| (word, is_named(at), layout.remoteness(at) - f64::from(u8::from(is_named(at)))))
            });
        let said = said.min_by(|a, b| a.2.total_cmp(&b.2));
        let is_button = |at: usize| {
            let node = &tree[at];
            let label =
                || node.attr("value").filter(|_| node.tag == "input").map_or_else(|| tree.text(at), str::to_owned);
            let is_plain_label = matches!(&*node.tag, "div" | "span")
                && tree.span(at).len() == 2
                && (1..16).contains(&layout.length(at));
            (matches!(&*node.tag, "button" | "input" | "a") || (is_plain_label && is_near(at)))
                && layout.length(at) < 40
                && node.attr("disabled").is_none()
                && node.attr("type") != Some("hidden")
                && !layout.is_aside(at)
                && (layout.names[at] & BUY != 0 || mentions(&label().to_lowercase(), BUTTONS))
        };
        let buttons: Vec<usize> = (0..tree.len()).filter(|&at| is_button(at)).take(10).collect();
        let (said, is_plain) = said.map_or((None, false), |(word, is_plain, _)| (Some(word), is_plain));
        // A page with many is a list of products.
        Self {
            said,
            is_plain,
            has_button: (1..10).contains(&buttons.len()),
            has_near_button: buttons.into_iter().any(is_near),
        }
    }

    pub fn availability(&self) -> Option<&'static str> {
        let button = self.has_near_button.then_some("InStock");
        if self.is_plain || self.said == Some("PreOrder") { self.said } else { button.or(self.said) }
    }
}
