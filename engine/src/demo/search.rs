//! The parts of the demo shop that want something typed: a search, and delivery prices that need a postcode.

use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};
use url::form_urlencoded;

use super::catalogue::{PRODUCT_COUNT, Product};
use super::response::{self, layout};

/// The form is posted with a hidden token. A search by `GET` needs none.
const SEARCH_FORM: &str = r#"<form method="post" action="/search"><input type="hidden" name="token" value="f0rm">
<input name="q"><button>Search</button></form>"#;

const POSTCODE_FORM: &str = r#"<h1>Delivery prices</h1>
<form><input id="postcode" required><select id="size"><option>Small</option><option>Large</option></select>
<button>Show prices</button></form><ul></ul><script>
const [postcode, size] = [document.querySelector("input"), document.querySelector("select")];
document.querySelector("main form").onsubmit = (event) => {
  event.preventDefault();
  const base = (postcode.value.startsWith("N") ? 3.5 : 9) * (size.value == "Large" ? 2 : 1);
  const row = (service, price) => `<li><i>${service}</i> <b>$${price.toFixed(2)}</b></li>`;
  document.querySelector("main ul").innerHTML = row("Standard", base) + row("Next day", base * 2);
};
</script>"#;

/// Returns the response to a request for one of these pages, or `None` if the request is for another.
pub(super) fn respond(request: &Parts, body: &[u8], run: u32) -> Option<Response<String>> {
    let (status, page) = match request.uri.path() {
        "/postcode" => (StatusCode::OK, layout("Delivery prices", "", POSTCODE_FORM)),
        "/search" if request.method != Method::POST => {
            (StatusCode::OK, results(request.uri.query().unwrap_or_default().as_bytes(), run))
        }
        "/search" if field(body, "token") == "f0rm" => (StatusCode::OK, results(body, run)),
        "/search" => (StatusCode::FORBIDDEN, layout("The form has expired", "", "")),
        _ => return None,
    };
    Some(response::html(status, page))
}

fn field(form: &[u8], name: &str) -> String {
    let value = form_urlencoded::parse(form).find(|(known, _)| known == name).map(|(_, value)| value);
    value.unwrap_or_default().into_owned()
}

/// Returns the page of the products whose SKU is the form's `q`, or whose name contains it.
fn results(form: &[u8], run: u32) -> String {
    let query = field(form, "q").trim().to_lowercase();
    let mut rows = String::new();
    for product in (1..=PRODUCT_COUNT).filter_map(|number| Product::new(number, run)) {
        let is_match = product.sku().to_lowercase() == query || product.name.to_lowercase().contains(&query);
        if is_match && !query.is_empty() {
            let name = htmlize::escape_text(&product.name);
            let path = product.path();
            let sku = product.sku();
            let price = product.price();
            rows += &format!("<li><a href=\"{path}\">{name}</a> <code>{sku}</code> <b>${price}</b></li>\n");
        }
    }
    layout("Search", "", &format!("<h1>Search</h1>\n{SEARCH_FORM}\n<ul>\n{rows}</ul>"))
}
