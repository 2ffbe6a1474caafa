//! The demo shop's products. Each is a function of its number and the run, so every crawl of a run sees the same shop.

const ITEMS_PER_CATEGORY: usize = 5;
const STYLES: [&str; 8] = ["Classic", "Compact", "Deluxe", "Everyday", "Heritage", "Modern", "Nordic", "Rustic"];
const BRANDS: [&str; 4] = ["Alder Works", "Brook & Vale", "Copperleaf", "Dunmore Goods"];
/// Each product is on sale in one run out of this many.
const SALE_CYCLE: usize = 12;
/// One product in this many is out of stock.
const OUT_OF_STOCK_INTERVAL: usize = 17;

/// The number of products in a category, which has each of its items in every style.
pub(super) const PRODUCTS_PER_CATEGORY: usize = ITEMS_PER_CATEGORY * STYLES.len();
/// The number of products in the shop.
pub(super) const PRODUCT_COUNT: usize = CATEGORIES.len() * PRODUCTS_PER_CATEGORY;

/// The shop's categories, in the order of its menu and of its product numbers.
pub(super) const CATEGORIES: [Category; 6] = [
    Category { name: "kitchen", items: ["Kettle", "Teapot", "Skillet", "Salt & Pepper Set", "Crêpe Pan"] },
    Category { name: "garden", items: ["Trowel", "Watering Can", "Planter", "Bird Feeder", "Hammock"] },
    Category { name: "office", items: ["Desk Lamp", "Notebook", "Pen Tray", "Bookend", "Chair"] },
    Category { name: "travel", items: ["Backpack", "Flask", "Umbrella", "Suitcase", "Compass"] },
    Category { name: "bedroom", items: ["Blanket", "Pillow", "Alarm Clock", "Mirror", "Rug"] },
    Category { name: "workshop", items: ["Hammer", "Spirit Level", "Toolbox", "Clamp", "Apron"] },
];

/// A section of the shop.
pub(super) struct Category {
    /// The name, which is also used in URLs.
    pub name: &'static str,
    items: [&'static str; ITEMS_PER_CATEGORY],
}

/// One product, as it is during one run.
pub(super) struct Product {
    /// The product's number, counting from 1.
    pub number: usize,
    /// The name of its category.
    pub category: &'static str,
    /// Its style and item, such as "Classic Kettle". This is not escaped for HTML.
    pub name: String,
    /// Its maker. This is not escaped for HTML.
    pub brand: &'static str,
    /// Whether it can be bought.
    pub in_stock: bool,
    price_cents: usize,
}

impl Product {
    /// Returns the product with this number, or `None` if there is none.
    pub fn new(number: usize, run: u32) -> Option<Self> {
        let index = number.checked_sub(1)?;
        let category = CATEGORIES.get(index / PRODUCTS_PER_CATEGORY)?;
        let index_in_category = index % PRODUCTS_PER_CATEGORY;
        let item = category.items[index_in_category / STYLES.len()];
        let style = STYLES[index % STYLES.len()];
        Some(Self {
            number,
            category: category.name,
            name: format!("{style} {item}"),
            // The 7 keeps the brands from repeating in step with the styles.
            brand: BRANDS[number % 7 % BRANDS.len()],
            in_stock: !number.is_multiple_of(OUT_OF_STOCK_INTERVAL),
            price_cents: price_cents(number, run),
        })
    }

    /// Returns the path of the product's page.
    pub fn path(&self) -> String {
        format!("/p/{}", self.number)
    }

    /// Returns the shop's own code for the product.
    pub fn sku(&self) -> String {
        format!("DEMO-{:04}", self.number)
    }

    /// Returns the product's GTIN-13 barcode number. It is in GS1's range for use inside one company, so no real
    /// product has it.
    pub fn gtin(&self) -> String {
        let digits = format!("200{:09}", self.number);
        let mut sum = 0;
        for (index, digit) in digits.bytes().enumerate() {
            let weight = if index.is_multiple_of(2) { 1 } else { 3 };
            sum += u32::from(digit - b'0') * weight;
        }
        let check_digit = (10 - sum % 10) % 10;
        format!("{digits}{check_digit}")
    }

    /// Returns the price in dollars, such as `42.99`.
    pub fn price(&self) -> String {
        format!("{}.{:02}", self.price_cents / 100, self.price_cents % 100)
    }
}

/// Scatters the usual prices between $5.99 and $124.99. From the second run on, a different twelfth of the shop is 20%
/// cheaper in each run.
fn price_cents(number: usize, run: u32) -> usize {
    let dollars = 5 + number * 37 % 120;
    let usual_cents = dollars * 100 + 99;
    let is_on_sale = run > 1 && number % SALE_CYCLE == run as usize % SALE_CYCLE;
    if is_on_sale { usual_cents * 4 / 5 } else { usual_cents }
}
