//! The record, and the forms that its values are brought to.

use scrape_plugin_sdk::prelude::*;

#[derive(Default, Serialize)]
pub struct Product {
    pub name: Option<String>,
    pub sku: Option<String>,
    pub gtin: Option<String>,
    pub brand: Option<String>,
    pub price: Option<f64>,
    pub currency: Option<String>,
    pub availability: Option<&'static str>,
    pub image: Option<String>,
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
            currency,
            availability: self.availability.or(other.availability),
            image: self.image.or(other.image),
        }
    }
}

/// Markup is meant to use a decimal point, so `3.350` is 3.35. Anything else is read as a person wrote it.
pub fn price(text: &str) -> Option<f64> {
    text.trim().parse().ok().or_else(|| parse_price(text)).filter(|price: &f64| price.is_finite() && *price >= 0.0)
}

/// An ISO 4217 code, from a code in any case or from a symbol that only one currency uses.
pub fn currency(text: &str) -> Option<String> {
    match text.trim() {
        "€" => Some("EUR".to_owned()),
        "£" => Some("GBP".to_owned()),
        "₹" => Some("INR".to_owned()),
        code if code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_alphabetic()) => {
            Some(code.to_ascii_uppercase())
        }
        _ => None,
    }
}

/// The schema.org word for a URL such as `https://schema.org/InStock`, or for Open Graph's `in stock`.
pub fn availability(text: &str) -> Option<&'static str> {
    const WORDS: [&str; 12] = [
        "BackOrder",
        "Discontinued",
        "InStock",
        "InStoreOnly",
        "LimitedAvailability",
        "MadeToOrder",
        "OnlineOnly",
        "OutOfStock",
        "PreOrder",
        "PreSale",
        "Reserved",
        "SoldOut",
    ];
    let last = text.trim_end_matches('/').rsplit(['/', ':']).next()?;
    let letters: String = last.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    match letters.as_str() {
        "available" => Some("InStock"),
        "oos" | "unavailable" => Some("OutOfStock"),
        "availablefororder" => Some("BackOrder"),
        _ => WORDS.into_iter().find(|word| word.eq_ignore_ascii_case(&letters)),
    }
}

/// Collapses white space. Nothing left is no value.
pub fn tidy(text: &str) -> Option<String> {
    Some(text.split_whitespace().collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
}
