//! The demo shop's products. Each is a function of its number and the run, so every crawl of a run sees the same shop.

pub const CATEGORIES: [(&str, [&str; 5]); 6] = [
    ("kitchen", ["Kettle", "Teapot", "Skillet", "Salt & Pepper Set", "Crêpe Pan"]),
    ("garden", ["Trowel", "Watering Can", "Planter", "Bird Feeder", "Hammock"]),
    ("office", ["Desk Lamp", "Notebook", "Pen Tray", "Bookend", "Chair"]),
    ("travel", ["Backpack", "Flask", "Umbrella", "Suitcase", "Compass"]),
    ("bedroom", ["Blanket", "Pillow", "Alarm Clock", "Mirror", "Rug"]),
    ("workshop", ["Hammer", "Spirit Level", "Toolbox", "Clamp", "Apron"]),
];
const STYLES: [&str; 8] = ["Classic", "Compact", "Deluxe", "Everyday", "Heritage", "Modern", "Nordic", "Rustic"];
const BRANDS: [&str; 4] = ["Alder Works", "Brook & Vale", "Copperleaf", "Dunmore Goods"];

pub const PER_CATEGORY: usize = 5 * STYLES.len();
pub const COUNT: usize = CATEGORIES.len() * PER_CATEGORY;

pub struct Product {
    pub number: usize,
    pub category: &'static str,
    pub name: String,
    pub brand: &'static str,
    pub in_stock: bool,
    cents: usize,
}

impl Product {
    /// Products are numbered from 1.
    pub fn new(number: usize, run: u32) -> Option<Self> {
        let index = number.checked_sub(1)?;
        let (category, things) = CATEGORIES.get(index / PER_CATEGORY)?;
        let usual = 500 + number * 37 % 120 * 100 + 99;
        // From the second run on, a different twelfth of the shop is a fifth off each time.
        let on_sale = run > 1 && number % 12 == run as usize % 12;
        Some(Self {
            number,
            category,
            name: format!("{} {}", STYLES[index % STYLES.len()], things[index % PER_CATEGORY / STYLES.len()]),
            brand: BRANDS[number % 7 % BRANDS.len()],
            in_stock: !number.is_multiple_of(17),
            cents: if on_sale { usual * 4 / 5 } else { usual },
        })
    }

    pub fn path(&self) -> String {
        format!("/p/{}", self.number)
    }

    pub fn sku(&self) -> String {
        format!("DEMO-{:04}", self.number)
    }

    /// In GS1's range for use inside one company, so it is no real product's.
    pub fn gtin(&self) -> String {
        let digits = format!("200{:09}", self.number);
        let sum: u32 = digits
            .bytes()
            .zip([1, 3].into_iter().cycle())
            .map(|(digit, weight)| u32::from(digit - b'0') * weight)
            .sum();
        format!("{digits}{}", (10 - sum % 10) % 10)
    }

    pub fn price(&self) -> String {
        format!("{}.{:02}", self.cents / 100, self.cents % 100)
    }
}
