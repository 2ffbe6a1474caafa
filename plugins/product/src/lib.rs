//! `builtin:product`: a page's main product, from its markup, the state that its scripts start from, and what it shows.

mod codes;
mod layout;
mod open_graph;
mod prices;
mod product;
mod schema;
mod state;
mod stock;

use layout::Layout;
use product::{Product, Source};
use reading::meta::Meta;
use reading::options::{self, Options};
use reading::tree::Tree;
use scrape_plugin_sdk::Locale;
use scrape_plugin_sdk::prelude::*;

fn read_locale(options: &Options) -> Option<Locale> {
    options.allow(&["locale"]);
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
    let tree = Tree::of(&page.root());
    let meta = Meta::of(&tree);
    let layout = Layout::of(&tree, &meta, &page.url(), options::read(read_locale)?);
    let markup = schema::main_product(&layout, page);
    let is_marked_up = markup.is_some() || open_graph::says_product(&meta);
    let tags = open_graph::read(&meta);
    let shown = prices::Shown::on(&layout, [markup.as_ref().and_then(|product| product.price), tags.price]);
    let (code, stock) = (codes::shown(&layout), stock::Signs::on(&layout));

    let mut product = markup.unwrap_or_default().or(Product { name: None, ..tags.clone() });
    product.name =
        product.name.or_else(|| layout.heading().filter(|_| !is_marked_up || tags.name.is_none())).or(tags.name);
    if product.price.is_none() || product.sku.is_none() || product.availability.is_none() {
        let in_title = || meta.title()?.replace(" - ", "|").split(['|', '–', '—']).next().map(str::to_owned);
        let name = product.name.clone().or_else(|| in_title().filter(|_| layout.heading.is_none()));
        let stated = state::read(&layout, name.as_deref(), &shown);
        if !stated.is_empty() {
            product.name = name.map(|name| name.trim().to_owned());
        }
        product = stated.into_iter().fold(product, Product::or);
    }
    let (has_price, is_addressed) = (
        product.price.is_some() || shown.best().is_some(),
        code.as_ref().is_some_and(|code| codes::is_in_address(code, &layout)),
    );
    let has_code = code.is_some() || product.sku.is_some();
    let signs =
        [has_price, has_code, is_addressed, stock.has_button, stock.said.is_some() || product.availability.is_some()];
    let needed = if open_graph::says_otherwise(&meta) || layout.is_listing() { 4 } else { 2 };
    if !is_marked_up && (signs.into_iter().filter(|&sign| sign).count() < needed || !(has_price || has_code)) {
        return Ok(());
    }

    product.availability = product.availability.or(stock.availability());
    if let Some(price) = shown.correction_of(&product) {
        product.currency = price.currency.map(str::to_owned).or(product.currency);
        (product.price, product.price_source) = (Some(price.amount), Some(Source::Page));
    }
    product.old_price =
        product.price.and_then(|price| product.old_price.filter(|&old| old > price).or(shown.old_price(price)));
    product.currency = product.currency.or_else(|| shown.currency_of(product.price?).map(str::to_owned));
    // What is on offer at a price can be had, unless something says otherwise.
    product.availability = product.availability.or(product.price.map(|_| "InStock"));
    product.sku = codes::choose(product.sku, code, &layout).or(product.other_code.take());
    product.image = product.image.and_then(|link| page.resolve(&link));
    if product.name.is_none() && product.price.is_none() { Ok(()) } else { out.emit("product", &product) }
}
