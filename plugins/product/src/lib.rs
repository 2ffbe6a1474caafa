//! `builtin:product`: emits at most one record for each page, which describes the page's main product.
//!
//! The sources are, from most to least trusted: schema.org markup, Open Graph tags, the JSON state that the page's
//! scripts start from, and the visible text. A later source fills the gaps of an earlier one. The exceptions are the
//! price and the SKU, where the visible text can overrule the others, and a variation that the URL selects, which
//! overrules all.

mod breadcrumbs;
mod codes;
mod description;
mod embedded_json;
mod facts;
mod images;
mod layout;
mod open_graph;
mod prices;
mod product;
mod reviews;
mod schema;
mod state;
mod stock;
mod variants;

use facts::Facts;
use layout::Layout;
use prices::ShownPrices;
use product::{IN_STOCK, Product, Source, Variant};
use reading::meta::Meta;
use reading::options::{self, Options};
use reading::tree::{Tree, flatten};
use scrape_plugin_sdk::Locale;
use scrape_plugin_sdk::prelude::*;
use stock::StockSignals;

/// How many signals a page without product markup needs to count as a product page.
const MIN_SIGNALS: usize = 2;
/// The same, for a page that looks like an article or a listing.
const MIN_SIGNALS_IF_UNLIKELY: usize = 4;

/// What the visible page says about its main product.
struct Shown {
    prices: ShownPrices,
    code: Option<String>,
    stock: StockSignals,
    facts: Facts,
    /// The variants under a label such as "Variants", if the page has one.
    variants: Option<Vec<Variant>>,
}

/// Reads the config, whose only key is `locale`.
fn read_locale(options: &Options) -> Option<Locale> {
    options.allow_keys(&["locale"]);
    options.locale().and_then(Locale::new)
}

fn check() -> Vec<Problem> {
    options::problems(read_locale)
}

#[extractor(check = check)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    if !page.media_type().contains("html") {
        return Ok(());
    }

    let flat_tree = flatten(&page.root());
    let tree = Tree::new(&flat_tree);
    let meta = Meta::new(&tree);
    let locale = options::read(read_locale)?;
    let layout = Layout::new(&tree, &meta, &page.url(), locale);

    let items = schema::Items::new(&layout);
    let from_schema = schema::main_product(&items, &layout, page);
    let from_open_graph = open_graph::read(&meta);
    let is_marked_up = from_schema.is_some() || open_graph::is_product_page(&meta);
    let from_schema = from_schema.unwrap_or_default();
    let stock = StockSignals::new(&layout);
    let shown = Shown {
        prices: ShownPrices::new(&layout, [from_schema.price, from_open_graph.price], stock.main_buy_button),
        code: codes::shown(&layout),
        stock,
        facts: Facts::new(&layout),
        variants: variants::shown::read(&layout),
    };

    let mut product = merge_markup(from_schema, from_open_graph, is_marked_up, &layout);
    if product.price.is_none() {
        product.price = schema::stray_price(&layout);
        product = product.with_source(Source::Microdata);
    }
    if product.price.is_none() || product.sku.is_none() || product.availability.is_none() {
        product = fill_from_state(product, &layout, &meta, &shown.prices);
    }
    if !is_marked_up && !looks_like_product_page(&product, &shown, &layout, &meta) {
        return Ok(());
    }

    variants::complete(&mut product, &layout, &shown.prices);
    apply_shown(&mut product, shown, &layout);
    variants::woocommerce::apply(&layout, &mut product);
    if product.name.is_none() && product.price.is_none() {
        return Ok(());
    }

    images::complete(&mut product, &layout, page);
    product.description = description::choose(product.description.take(), &layout, &meta);
    product.breadcrumbs = breadcrumbs::read(&items, &layout);
    out.emit("product", &product)
}

/// Combines the two kinds of markup. If schema.org gives no name, a page that is marked up as a product is named by
/// `og:title` or else its heading, and any other page by its heading or else `og:title`.
fn merge_markup(from_schema: Product, mut from_open_graph: Product, is_marked_up: bool, layout: &Layout) -> Product {
    let og_title = from_open_graph.name.take();
    let mut product = from_schema.or(from_open_graph);

    let prefers_og_title = is_marked_up && og_title.is_some();
    if product.name.is_none() && !prefers_og_title {
        product.name = layout.heading_text();
    }
    product.name = product.name.or(og_title);
    product
}

/// Fills the product's gaps from the objects in the page's JSON state that have its name.
fn fill_from_state(mut product: Product, layout: &Layout, meta: &Meta, prices: &ShownPrices) -> Product {
    let name = match &product.name {
        Some(name) => Some(name.clone()),
        None if layout.heading.is_none() => name_in_title(meta),
        None => None,
    };
    let Some(name) = name else { return product };

    let from_state = state::read(layout, &name, prices);
    // A name that was guessed from the title is kept only if the state confirms it.
    if !from_state.is_empty() {
        product.name = Some(name.trim().to_owned());
    }
    for other in from_state {
        product = product.or(other);
    }
    product
}

/// Returns the part of `<title>` before the first separator. The shop's name usually follows the separator.
fn name_in_title(meta: &Meta) -> Option<String> {
    let title = meta.title()?.replace(" - ", "|");
    title.split(['|', '–', '—']).next().map(str::to_owned)
}

/// Decides whether a page without product markup is about one product. It needs a price, a code or a section for
/// variants, and enough signals in all.
fn looks_like_product_page(product: &Product, shown: &Shown, layout: &Layout, meta: &Meta) -> bool {
    let has_price = product.price.is_some() || shown.prices.best().is_some();
    let codes = [&shown.code, &product.sku, &shown.facts.sku, &shown.facts.gtin, &shown.facts.other_code];
    let has_code = codes.iter().any(|code| code.is_some());
    // A page that lists variants has no buy button of its own.
    let can_be_bought = shown.stock.has_buy_button || shown.stock.has_order_form || shown.variants.is_some();
    let has_code_in_url = shown.code.as_ref().is_some_and(|code| codes::is_in_url(code, layout));
    let has_availability = shown.stock.stated_availability().is_some() || product.availability.is_some();

    let has_clear_price = layout.heading.is_some() && shown.prices.is_clear();

    let signals = [has_price, has_clear_price, has_code, has_code_in_url, can_be_bought, has_availability];
    let signal_count = signals.into_iter().filter(|&is_present| is_present).count();
    let is_unlikely = open_graph::is_other_page(meta) || layout.is_listing();
    let min_signals = if is_unlikely { MIN_SIGNALS_IF_UNLIKELY } else { MIN_SIGNALS };

    signal_count >= min_signals && (has_price || has_code || shown.variants.is_some())
}

/// Completes and corrects the product with what the visible page says.
fn apply_shown(product: &mut Product, shown: Shown, layout: &Layout) {
    // This comes first because the price correction depends on the availability.
    product.availability = product.availability.or(shown.stock.availability());

    if let Some(price) = shown.prices.correction_for(product) {
        product.price = Some(price.amount);
        product.price_source = Some(Source::Page);
        if let Some(currency) = price.currency {
            product.currency = Some(currency.to_owned());
        }
    }

    if let Some(price) = product.price {
        let marked_up_old_price = product.old_price.filter(|&old_price| old_price > price);
        product.old_price = marked_up_old_price.or(shown.prices.old_price(price));
        if product.currency.is_none() {
            product.currency = shown.prices.currency_of(price).map(str::to_owned);
        }
        // A product that is offered at a price is in stock, unless something says otherwise.
        product.availability = product.availability.or(Some(IN_STOCK));
    } else {
        product.old_price = None;
    }

    let facts = shown.facts;
    let sku = codes::choose(product.sku.take(), shown.code.or(facts.sku), layout);
    product.sku = sku.or(product.other_code.take()).or(facts.other_code).or(facts.gtin.clone());
    product.gtin = product.gtin.take().or(facts.gtin);

    product.rating = product.rating.or_else(|| reviews::rating(layout));
    product.review_count = product.review_count.or(facts.review_count).or_else(|| reviews::count(layout));
    if product.variants.is_empty() {
        product.variants = shown.variants.unwrap_or_default();
    }
}
