//! The product record, and the parsers that bring the values from every source to one form.

use scrape_plugin_sdk::Price;
use scrape_plugin_sdk::prelude::*;

use crate::stock;

/// The availability of a product that can be bought.
pub const IN_STOCK: &str = "InStock";
/// The availability of a product that cannot be bought.
pub const OUT_OF_STOCK: &str = "OutOfStock";
/// The availability of a product that can be ordered before its release.
pub const PRE_ORDER: &str = "PreOrder";
const BACK_ORDER: &str = "BackOrder";
/// Every availability that a record can have. These are schema.org's words.
const AVAILABILITIES: [&str; 8] =
    [BACK_ORDER, "Discontinued", IN_STOCK, "InStoreOnly", "MadeToOrder", OUT_OF_STOCK, PRE_ORDER, "Reserved"];

/// The most images that a record lists.
pub const MAX_IMAGES: usize = 30;
/// The most variants that a record lists.
pub const MAX_VARIANTS: usize = 250;
/// The number of bytes from which a text is too long to be the name of an option, such as "Red".
pub const OPTION_LENGTH_LIMIT: usize = 200;
/// What stands between the options in a variant's name, as in "Red / XL".
pub const NAME_SEPARATOR: &str = " / ";

/// The record that the plugin emits. It also holds the partial result of each source.
#[derive(Clone, Default, Serialize)]
pub struct Product {
    /// The product's name.
    pub name: Option<String>,
    /// The shop's code for the product.
    pub sku: Option<String>,
    /// The barcode number, such as an EAN, a UPC or an ISBN.
    pub gtin: Option<String>,
    /// The brand's name.
    pub brand: Option<String>,
    /// The current price.
    pub price: Option<f64>,
    /// The former price or the list price.
    pub old_price: Option<f64>,
    /// The ISO 4217 code of the price's currency.
    pub currency: Option<String>,
    /// One of the [`AVAILABILITIES`].
    pub availability: Option<&'static str>,
    /// The URL of the main image.
    pub image: Option<String>,
    /// Where the price was found.
    pub price_source: Option<Source>,
    /// The description. It may hold HTML until [`crate::description::choose`] has read it.
    pub description: Option<String>,
    /// The URLs of the product's pictures, the main one first.
    pub images: Vec<String>,
    /// The names of the pages that lead to the product.
    pub breadcrumbs: Vec<String>,
    /// The average rating, on the shop's own scale.
    pub rating: Option<f64>,
    /// The number of reviews, or else of ratings.
    pub review_count: Option<u64>,
    /// The sizes, colours or other forms in which the product is sold.
    pub variants: Vec<Variant>,
    /// A product id or a maker's number, which is used if there is no SKU.
    #[serde(skip)]
    pub other_code: Option<String>,
}

/// One of the forms in which a product is sold.
#[derive(Clone, PartialEq, Serialize)]
pub struct Variant {
    /// The shop's code for the variant.
    pub sku: Option<String>,
    /// The variant's name, which may be as bare as "XL".
    pub name: Option<String>,
    /// The variant's current price.
    pub price: Option<f64>,
    /// One of the [`AVAILABILITIES`].
    pub availability: Option<&'static str>,
}

impl Variant {
    /// How many fields a variant has.
    pub const FIELD_COUNT: usize = 4;

    /// Returns how many of the fields have a value.
    pub fn known_field_count(&self) -> usize {
        let fields = [self.sku.is_some(), self.name.is_some(), self.price.is_some(), self.availability.is_some()];
        fields.into_iter().filter(|&is_known| is_known).count()
    }
}

impl From<&Product> for Variant {
    fn from(product: &Product) -> Self {
        Self {
            sku: product.sku.clone(),
            name: product.name.clone(),
            price: product.price,
            availability: product.availability,
        }
    }
}

/// The part of a page that a price came from.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// schema.org items in JSON-LD.
    JsonLd,
    /// schema.org items in microdata.
    Microdata,
    /// schema.org items in RDFa.
    Rdfa,
    /// Open Graph tags.
    OpenGraph,
    /// The JSON that the page's scripts start from.
    State,
    /// The visible text.
    Page,
}

impl Product {
    /// Returns whether two descriptions are of one product: by SKU if both have one, and otherwise by name. A
    /// description with no name is taken for a fragment of the other.
    pub fn is_same_as(&self, other: &Self) -> bool {
        if let (Some(sku), Some(other_sku)) = (&self.sku, &other.sku) {
            return sku == other_sku;
        }
        if let (Some(name), Some(other_name)) = (&self.name, &other.name) {
            return name.to_lowercase() == other_name.to_lowercase();
        }
        true
    }

    /// Records where the price came from, if there is a price.
    pub fn with_source(self, source: Source) -> Self {
        Self { price_source: self.price.map(|_| source), ..self }
    }

    /// Fills the gaps from a less trusted source. A currency stays with the price that it was given for.
    pub fn or(self, other: Self) -> Self {
        let currency = match (self.price, other.price) {
            (None, Some(_)) => other.currency.or(self.currency),
            (Some(price), Some(other_price)) if price != other_price => self.currency,
            _ => self.currency.or(other.currency),
        };
        Self {
            name: self.name.or(other.name),
            sku: self.sku.or(other.sku),
            gtin: self.gtin.or(other.gtin),
            brand: self.brand.or(other.brand),
            price: self.price.or(other.price),
            old_price: self.old_price.or(other.old_price),
            currency,
            availability: self.availability.or(other.availability),
            image: self.image.or(other.image),
            price_source: self.price_source.or(other.price_source),
            description: self.description.or(other.description),
            images: longer(self.images, other.images),
            breadcrumbs: longer(self.breadcrumbs, other.breadcrumbs),
            rating: self.rating.or(other.rating),
            review_count: self.review_count.or(other.review_count),
            variants: longer(self.variants, other.variants),
            other_code: self.other_code.or(other.other_code),
        }
    }
}

/// Returns the longer list, or the first if they are equally long.
fn longer<T>(first: Vec<T>, second: Vec<T>) -> Vec<T> {
    if second.len() > first.len() { second } else { first }
}

/// Parses a rating such as `4.5`, `4,5` or `4.5/5`. Zero is not a rating, because shops write it to mean "none yet".
pub fn parse_rating(text: &str) -> Option<f64> {
    let number = text.trim().split([' ', '/']).next()?;
    let rating: f64 = number.replace(',', ".").parse().ok()?;
    (rating.is_finite() && rating > 0.0).then_some(rating)
}

/// Parses a whole number, whose thousands may be grouped.
pub fn parse_count(text: &str) -> Option<u64> {
    const GROUP_LENGTH: usize = 3;

    let text = text.trim_matches(|c: char| c.is_whitespace() || "()".contains(c));
    let text = text.strip_suffix(".0").unwrap_or(text);
    let groups: Vec<&str> = text.split([',', '.', ' ']).collect();
    let is_grouped = groups.iter().skip(1).all(|group| group.len() == GROUP_LENGTH);
    if is_grouped { groups.concat().parse().ok() } else { None }
}

/// Parses a price from markup. Markup is meant to use a decimal point, so `3.350` is 3.35. Anything that is not a plain
/// number is read as a person would write it. Zero is not a price, because shops write it to mean "ask us".
pub fn parse_amount(text: &str) -> Option<f64> {
    let amount: f64 = match text.trim().parse() {
        Ok(amount) => amount,
        Err(_) => parse_price(text)?,
    };
    (amount.is_finite() && amount > 0.0).then_some(amount)
}

/// Returns an ISO 4217 code, from a code in any case or from a symbol that only one currency uses.
pub fn parse_currency(text: &str) -> Option<String> {
    let text = text.trim();
    if text.len() == 3 && text.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return Some(text.to_ascii_uppercase());
    }
    // The SDK recognises a symbol only beside an amount.
    let price = Price::parse(&format!("{text}1"), None)?;
    price.currency.map(str::to_owned)
}

/// Returns the schema.org word for a URL such as `https://schema.org/InStock`, or for a phrase such as Open Graph's
/// `in stock`. Words that mean the same to a buyer become one.
pub fn parse_availability(text: &str) -> Option<&'static str> {
    let term = text.trim_end_matches('/').rsplit(['/', ':', '#']).next()?;
    let letters: String = term.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    match letters.as_str() {
        "available" | "limitedavailability" | "lowstock" | "onlineonly" => Some(IN_STOCK),
        "oos" | "notavailable" | "soldout" | "unavailable" => Some(OUT_OF_STOCK),
        "availablefororder" => Some(BACK_ORDER),
        "presale" => Some(PRE_ORDER),
        _ => {
            let exact = AVAILABILITIES.into_iter().find(|word| word.eq_ignore_ascii_case(&letters));
            exact.or_else(|| stock::availability_in_text(&text.to_lowercase()))
        }
    }
}

/// Returns whether two amounts are equal but for rounding to cents.
pub fn is_same_amount(a: f64, b: f64) -> bool {
    /// A little more than half a cent.
    const TOLERANCE: f64 = 0.0051;
    (a - b).abs() < TOLERANCE
}
