//! The record, and the forms that its values are brought to.

use scrape_plugin_sdk::Price;
use scrape_plugin_sdk::prelude::*;

use crate::stock;

#[derive(Clone, Default, Serialize)]
pub struct Product {
    pub name: Option<String>,
    pub sku: Option<String>,
    pub gtin: Option<String>,
    pub brand: Option<String>,
    pub price: Option<f64>,
    pub old_price: Option<f64>,
    pub currency: Option<String>,
    pub availability: Option<&'static str>,
    pub image: Option<String>,
    pub price_source: Option<Source>,
    /// A product id or a maker's number, which stands in for a SKU.
    #[serde(skip)]
    pub other_code: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    JsonLd,
    Microdata,
    Rdfa,
    OpenGraph,
    State,
    Page,
}

impl Product {
    /// By SKU if both have one, and otherwise by name. One with no name is a fragment of whichever came before it.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match ((&self.sku, &other.sku), (&self.name, &other.name)) {
            ((Some(ours), Some(theirs)), _) => ours == theirs,
            (_, (Some(ours), Some(theirs))) => ours.to_lowercase() == theirs.to_lowercase(),
            _ => true,
        }
    }

    pub fn read_in(self, source: Source) -> Self {
        Self { price_source: self.price.map(|_| source), ..self }
    }

    /// Fills the gaps from a less trusted source. A currency stays with the price that it was given for.
    pub fn or(self, other: Self) -> Self {
        let (price, currency) = match (self.price, other.price) {
            (None, Some(theirs)) => (Some(theirs), other.currency.or(self.currency)),
            (Some(ours), Some(theirs)) if ours != theirs => (Some(ours), self.currency),
            (ours, _) => (ours, self.currency.or(other.currency)),
        };
        Self {
            name: self.name.or(other.name),
            sku: self.sku.or(other.sku),
            gtin: self.gtin.or(other.gtin),
            brand: self.brand.or(other.brand),
            price,
            old_price: self.old_price.or(other.old_price),
            price_source: self.price_source.or(other.price_source),
            other_code: self.other_code.or(other.other_code),
            currency,
            availability: self.availability.or(other.availability),
            image: self.image.or(other.image),
        }
    }
}

/// Markup is meant to use a decimal point, so `3.350` is 3.35. Anything else is read as a person wrote it. Shops write
/// zero for "ask us".
pub fn price(text: &str) -> Option<f64> {
    text.trim().parse().ok().or_else(|| parse_price(text)).filter(|price: &f64| price.is_finite() && *price > 0.0)
}

/// An ISO 4217 code, from a code in any case or from a symbol that only one currency uses.
pub fn currency(text: &str) -> Option<String> {
    match text.trim() {
        code if code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_alphabetic()) => {
            Some(code.to_ascii_uppercase())
        }
        sign => Price::parse(&format!("{sign}1"), None)?.currency.map(str::to_owned),
    }
}

/// The schema.org word for a URL such as `https://schema.org/InStock`, or for Open Graph's `in stock`. Words that mean the
/// same to a buyer become one.
pub fn availability(text: &str) -> Option<&'static str> {
    const WORDS: [&str; 8] =
        ["BackOrder", "Discontinued", "InStock", "InStoreOnly", "MadeToOrder", "OutOfStock", "PreOrder", "Reserved"];
    let last = text.trim_end_matches('/').rsplit(['/', ':', '#']).next()?;
    let letters: String = last.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    match letters.as_str() {
        "available" | "limitedavailability" | "lowstock" | "onlineonly" => Some("InStock"),
        "oos" | "notavailable" | "soldout" | "unavailable" => Some("OutOfStock"),
        "availablefororder" => Some("BackOrder"),
        "presale" => Some("PreOrder"),
        _ => WORDS
            .into_iter()
            .find(|word| word.eq_ignore_ascii_case(&letters))
            .or_else(|| stock::in_words(&text.to_lowercase())),
    }
}

pub fn is_same_amount(a: f64, b: f64) -> bool {
    (a - b).abs() < 0.0051
}
