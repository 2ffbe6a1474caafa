//! The demo shop's public pages. Like a real shop it has a redirect, a broken link, a page that fails once, and a page
//! that robots.txt disallows.

use std::sync::atomic::{AtomicBool, Ordering};

use htmlize::escape_attribute as escape;
use hyper::{Response, StatusCode, Uri};

use super::catalogue::{CATEGORIES, PRODUCT_COUNT, PRODUCTS_PER_CATEGORY, Product};
use super::response::{self, layout};
use super::{DEMO_HOST, api, news, product_page};

const PRODUCTS_PER_PAGE: usize = 12;
const PAGES_PER_CATEGORY: usize = PRODUCTS_PER_CATEGORY.div_ceil(PRODUCTS_PER_PAGE);
/// The page that fails the first time that it is requested.
const FLAKY_PRODUCT_PATH: &str = "/p/13";

/// The picture of every product.
const PRODUCT_IMAGE: &str = concat!(
    r#"<svg xmlns="http://www.w3.org/2000/svg" width="80" height="80">"#,
    r#"<circle cx="40" cy="40" r="36" fill="tan"/></svg>"#,
);

/// The front page, which links to a redirect, a missing page and another host.
const HOME: &str = "<h1>Demo Shop</h1>\n<p>See <a href=\"/offers\">this week's offers</a>, \
    <a href=\"/p/retired-lamp\">a lamp that we no longer sell</a>, \
    or <a href=\"http://social.localhost/demo-shop\">our news</a>.</p>";

/// A table whose cells span rows and columns.
const DELIVERY: &str = "<h1>Delivery</h1>\n<table>\n\
    <thead><tr><th rowspan=2>Region<th rowspan=2>Service<th colspan=2>Cost<tr><th>Small<th>Large</thead>\n\
    <tr><td rowspan=2>Mainland<td>Standard<td>$3.50<td>$6.00\n<tr><td>Next day<td>$7.00<td>$12.00\n\
    <tr><td>Islands<td>Standard<td colspan=2>$9.00\n</table>";

/// The shop's state during one run.
pub(super) struct Shop {
    /// The number of the run, which decides what is on sale.
    pub run: u32,
    has_flaky_page_failed: AtomicBool,
}

impl Shop {
    /// Returns a shop whose flaky page has yet to fail.
    pub fn new(run: u32) -> Self {
        Self { run, has_flaky_page_failed: AtomicBool::new(false) }
    }

    /// Returns the response to a request for `uri`, whatever its method.
    pub fn respond(&self, uri: &Uri) -> Response<String> {
        match uri.path() {
            "/robots.txt" => response::ok("text/plain", robots_txt()),
            "/sitemap.xml" => response::ok("application/xml", self.sitemap()),
            "/news/feed.xml" => response::ok("application/rss+xml", news::feed()),
            "/api/products" if let Some(products) = api::products(uri.query(), self.run) => {
                response::ok("application/json", products.to_string())
            }
            path if path.starts_with("/images/") => response::ok("image/svg+xml", PRODUCT_IMAGE.to_owned()),
            "/offers" => response::redirect(StatusCode::MOVED_PERMANENTLY, "/c/kitchen"),
            FLAKY_PRODUCT_PATH if !self.has_flaky_page_failed.swap(true, Ordering::Relaxed) => {
                response::html(StatusCode::SERVICE_UNAVAILABLE, layout("Try again", "", ""))
            }
            _ => match self.html_page(uri) {
                Some(page) => response::html(StatusCode::OK, page),
                None => response::html(StatusCode::NOT_FOUND, layout("Not found", "", "")),
            },
        }
    }

    /// Returns the HTML page at `uri`, or `None` if there is none.
    fn html_page(&self, uri: &Uri) -> Option<String> {
        match uri.path() {
            "/" => Some(layout("Demo Shop", "", HOME)),
            "/cart" => Some(layout("Your cart", "", "<h1>Your cart is empty</h1>")),
            "/delivery" => Some(layout("Delivery", "", DELIVERY)),
            "/news/" => Some(news::index()),
            path if let Some(category) = path.strip_prefix("/news/") => news::article(category),
            path if let Some(category) = path.strip_prefix("/c/") => self.category_page(category, uri.query()),
            path if let Some(number) = path.strip_prefix("/p/") => {
                let product = Product::new(number.parse().ok()?, self.run)?;
                Some(product_page::render(&product))
            }
            _ => None,
        }
    }

    fn products(&self) -> impl Iterator<Item = Product> {
        (1..=PRODUCT_COUNT).filter_map(|number| Product::new(number, self.run))
    }

    fn sitemap(&self) -> String {
        let mut urls = String::new();
        for product in self.products() {
            urls += &format!("<url><loc>http://{DEMO_HOST}{}</loc></url>\n", product.path());
        }
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
             <urlset xmlns=\"http://www.sitemaps.org/schemas/sitemap/0.9\">\n{urls}</urlset>\n"
        )
    }

    /// Returns the page of a category's products that `query` selects, or `None` if there is no such category or page.
    fn category_page(&self, category: &str, query: Option<&str>) -> Option<String> {
        let page: usize = match query.and_then(|query| query.strip_prefix("page=")) {
            Some(number) => number.parse().ok()?,
            None => 1,
        };
        let is_category = CATEGORIES.iter().any(|known| known.name == category);
        if !is_category || !(1..=PAGES_PER_CATEGORY).contains(&page) {
            return None;
        }

        let cards: String = self
            .products()
            .filter(|product| product.category == category)
            .skip((page - 1) * PRODUCTS_PER_PAGE)
            .take(PRODUCTS_PER_PAGE)
            .map(product_card)
            .collect();
        let mut main = format!("<h1>{category}</h1>\n<ul>\n{cards}</ul>\n");
        if page < PAGES_PER_CATEGORY {
            main += &format!("<a rel=\"next\" href=\"?page={}\">Next</a>", page + 1);
        }
        Some(layout(&format!("{category}, page {page}"), "", &main))
    }
}

fn robots_txt() -> String {
    format!("User-agent: *\nDisallow: /cart\n\nSitemap: http://{DEMO_HOST}/sitemap.xml\n")
}

fn product_card(product: Product) -> String {
    let path = product.path();
    let name = escape(&product.name);
    let price = product.price();
    format!("<li class=\"card\"><a href=\"{path}\"><h3>{name}</h3></a> <span class=\"price\">${price}</span></li>\n")
}
