//! Builds the demo shop's HTTP responses, and the HTML layout that all its pages share.

use hyper::header::{CONTENT_TYPE, HeaderValue, LOCATION};
use hyper::{Response, StatusCode};
use serde_json::Value;

use super::catalogue::CATEGORIES;

const HTML: &str = "text/html; charset=utf-8";

/// Returns a `200 OK` response.
pub(super) fn ok(content_type: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// Returns a response whose body is an HTML page.
pub(super) fn html(status: StatusCode, page: String) -> Response<String> {
    let mut response = ok(HTML, page);
    *response.status_mut() = status;
    response
}

/// Returns a redirect with an empty body.
pub(super) fn redirect(status: StatusCode, location: &'static str) -> Response<String> {
    let mut response = html(status, String::new());
    response.headers_mut().insert(LOCATION, HeaderValue::from_static(location));
    response
}

/// Returns a whole page with the shop's menu. `head` is added to its `<head>`, and `main` is its content. Nothing is
/// escaped here.
pub(super) fn layout(title: &str, head: &str, main: &str) -> String {
    let menu: String =
        CATEGORIES.iter().map(|category| format!("<a href=\"/c/{0}\">{0}</a> ", category.name)).collect();
    format!(
        "<!doctype html>\n<html lang=\"en\">\n\
         <head>\n<meta charset=\"utf-8\">\n<title>{title}</title>\n{head}</head>\n\
         <body>\n\
         <nav><a href=\"/\">Demo Shop</a> {menu}<a href=\"/cart\">Cart</a></nav>\n\
         <main>\n{main}\n</main>\n\
         </body>\n</html>\n"
    )
}

/// Returns the `<script>` element that embeds JSON-LD in a page.
pub(super) fn json_ld_script(data: &Value) -> String {
    format!("<script type=\"application/ld+json\">{data}</script>\n")
}
