//! The demo shop's pages. Like a real one it has a redirect, a broken link, a page that fails once, and pages that
//! robots.txt bars; and it marks its products up in three ways.

use std::sync::atomic::{AtomicBool, Ordering};

use htmlize::escape_attribute as escape;
use hyper::header::{CONTENT_TYPE, HeaderValue, LOCATION};
use hyper::{Response, StatusCode, Uri};
use serde_json::json;

use super::catalogue::{CATEGORIES, COUNT, PER_CATEGORY, Product};
use super::{DEMO_HOST, api, news};

const PER_PAGE: usize = 12;
const FLAKY_PRODUCT: &str = "/p/13";
const PICTURE: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="80" height="80"><circle cx="40" cy="40" r="36" fill="tan"/></svg>"#;

pub struct Shop {
    pub run: u32,
    has_stumbled: AtomicBool,
}

impl Shop {
    pub fn new(run: u32) -> Self {
        Self { run, has_stumbled: AtomicBool::new(false) }
    }

    pub fn answer(&self, uri: &Uri) -> Response<String> {
        const HTML: &str = "text/html; charset=utf-8";
        let page = match uri.path() {
            "/robots.txt" => {
                return reply(
                    StatusCode::OK,
                    "text/plain",
                    format!("User-agent: *\nDisallow: /cart\n\nSitemap: http://{DEMO_HOST}/sitemap.xml\n"),
                );
            }
            "/sitemap.xml" => return reply(StatusCode::OK, "application/xml", self.sitemap()),
            "/news/feed.xml" => return reply(StatusCode::OK, "application/rss+xml", news::feed()),
            "/api/products" if let Some(body) = api::products(uri.query(), self.run) => {
                return reply(StatusCode::OK, "application/json", body.to_string());
            }
            path if path.starts_with("/images/") => return reply(StatusCode::OK, "image/svg+xml", PICTURE.to_owned()),
            "/news/" => Some(news::index()),
            path if let Some(category) = path.strip_prefix("/news/") => news::article(category),
            "/delivery" => Some(layout("Delivery", "", DELIVERY)),
            "/offers" => {
                let mut response = reply(StatusCode::MOVED_PERMANENTLY, HTML, String::new());
                response.headers_mut().insert(LOCATION, HeaderValue::from_static("/c/kitchen"));
                return response;
            }
            FLAKY_PRODUCT if !self.has_stumbled.swap(true, Ordering::Relaxed) => {
                return reply(StatusCode::SERVICE_UNAVAILABLE, HTML, layout("Try again", "", ""));
            }
            "/" => Some(layout("Demo Shop", "", HOME)),
            "/cart" => Some(layout("Your cart", "", "<h1>Your cart is empty</h1>")),
            path => match (path.strip_prefix("/c/"), path.strip_prefix("/p/")) {
                (Some(category), _) => self.listing(category, uri.query()),
                (_, Some(number)) => {
                    number.parse().ok().and_then(|number| Product::new(number, self.run)).as_ref().map(product_page)
                }
                _ => None,
            },
        };
        page.map_or_else(
            || reply(StatusCode::NOT_FOUND, HTML, layout("Not found", "", "")),
            |page| reply(StatusCode::OK, HTML, page),
        )
    }

    fn products(&self) -> impl Iterator<Item = Product> {
        (1..=COUNT).filter_map(|number| Product::new(number, self.run))
    }

    fn sitemap(&self) -> String {
        let urls: String = self
            .products()
            .map(|product| format!("<url><loc>http://{DEMO_HOST}{}</loc></url>\n", product.path()))
            .collect();
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<urlset xmlns=\"http://www.sitemaps.org/schemas/sitemap/0.9\">\n{urls}</urlset>\n"
        )
    }

    fn listing(&self, category: &str, query: Option<&str>) -> Option<String> {
        let pages = PER_CATEGORY.div_ceil(PER_PAGE);
        let page = query.and_then(|query| query.strip_prefix("page=")).map_or(Some(1), |number| number.parse().ok());
        let page =
            page.filter(|page| (1..=pages).contains(page) && CATEGORIES.iter().any(|(name, _)| *name == category))?;
        let card = |product: Product| {
            let (path, name, price) = (product.path(), escape(&product.name), product.price());
            format!(
                "<li class=\"card\"><a href=\"{path}\"><h3>{name}</h3></a> <span class=\"price\">${price}</span></li>\n"
            )
        };
        let products = self.products().filter(|product| product.category == category);
        let cards: String = products.skip((page - 1) * PER_PAGE).take(PER_PAGE).map(card).collect();
        let next =
            if page < pages { format!("<a rel=\"next\" href=\"?page={}\">Next</a>", page + 1) } else { String::new() };
        Some(layout(
            &format!("{category}, page {page}"),
            "",
            &format!("<h1>{category}</h1>\n<ul>\n{cards}</ul>\n{next}"),
        ))
    }
}

const HOME: &str = "<h1>Demo Shop</h1>\n<p>See <a href=\"/offers\">this week's offers</a>, <a href=\"/p/retired-lamp\">a lamp that we no \
    longer sell</a>, or <a href=\"http://social.localhost/demo-shop\">our news</a>.</p>";

const DELIVERY: &str = "<h1>Delivery</h1>\n<table>\n\
    <thead><tr><th rowspan=2>Region<th rowspan=2>Service<th colspan=2>Cost<tr><th>Small<th>Large</thead>\n\
    <tr><td rowspan=2>Mainland<td>Standard<td>$3.50<td>$6.00\n<tr><td>Next day<td>$7.00<td>$12.00\n\
    <tr><td>Islands<td>Standard<td colspan=2>$9.00\n</table>";

pub fn reply(status: StatusCode, content_type: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn layout(title: &str, head: &str, main: &str) -> String {
    let menu: String = CATEGORIES.iter().map(|(name, _)| format!("<a href=\"/c/{name}\">{name}</a> ")).collect();
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<title>{title}</title>\n{head}</head>\n<body>\n\
         <nav><a href=\"/\">Demo Shop</a> {menu}<a href=\"/cart\">Cart</a></nav>\n<main>\n{main}\n</main>\n</body>\n</html>\n"
    )
}

fn product_page(product: &Product) -> String {
    let (name, brand, sku, gtin, price) =
        (escape(&product.name), escape(product.brand), product.sku(), product.gtin(), product.price());
    let image = format!("/images/{}.jpg", product.number);
    let (stock, availability) = if product.in_stock { ("in stock", "InStock") } else { ("out of stock", "OutOfStock") };
    let availability = format!("https://schema.org/{availability}");
    let visible = format!(
        "<h1>{name}</h1>\n<img src=\"{image}\" alt=\"{name}\">\n<p class=\"brand\">{brand}</p>\n<p class=\"sku\">{sku}</p>\n\
         <p class=\"price\">${price}</p>\n<p class=\"stock\">{stock}</p>"
    );
    let (head, main) = match product.number % 3 {
        1 => {
            let offer =
                json!({ "@type": "Offer", "price": price, "priceCurrency": "USD", "availability": availability });
            let item = json!({
                "@context": "https://schema.org", "@type": "Product", "name": product.name, "sku": sku, "gtin13": gtin,
                "brand": { "@type": "Brand", "name": product.brand }, "image": image, "offers": offer,
            });
            (format!("<script type=\"application/ld+json\">{item}</script>\n"), visible)
        }
        2 => {
            let main = format!(
                "<div itemscope itemtype=\"https://schema.org/Product\">\n<h1 itemprop=\"name\">{name}</h1>\n\
                 <img itemprop=\"image\" src=\"{image}\" alt=\"{name}\">\n<p class=\"brand\" itemprop=\"brand\">{brand}</p>\n\
                 <p class=\"sku\" itemprop=\"sku\">{sku}</p>\n<meta itemprop=\"gtin13\" content=\"{gtin}\">\n\
                 <div itemprop=\"offers\" itemscope itemtype=\"https://schema.org/Offer\">\n\
                 <p class=\"price\" itemprop=\"price\" content=\"{price}\">${price}</p>\n<meta itemprop=\"priceCurrency\" content=\"USD\">\n\
                 <p class=\"stock\"><link itemprop=\"availability\" href=\"{availability}\">{stock}</p>\n</div>\n</div>"
            );
            (String::new(), main)
        }
        _ => {
            let tags = [
                ("og:type", "product"),
                ("og:title", &name),
                ("og:image", &image),
                ("product:brand", &brand),
                ("product:retailer_item_id", &sku),
                ("product:ean", &gtin),
                ("product:price:amount", &price),
                ("product:price:currency", "USD"),
                ("product:availability", stock),
            ];
            (
                tags.iter()
                    .map(|(property, value)| format!("<meta property=\"{property}\" content=\"{value}\">\n"))
                    .collect(),
                visible,
            )
        }
    };
    layout(&format!("{name} | Demo Shop"), &head, &main)
}
