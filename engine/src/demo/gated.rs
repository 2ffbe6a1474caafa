//! The parts of the demo shop that a plain fetch cannot read: a list that a script builds, and a members' area.

use hyper::header::{COOKIE, HeaderValue, SET_COOKIE};
use hyper::http::request::Parts;
use hyper::{Response, StatusCode};

use super::catalogue::Product;
use super::response::{self, layout};

/// A page that is empty until its script has loaded products from the API. Its button loads more.
const SCRIPTED_LIST: &str = concat!(
    r#"<ul></ul><button hidden>Load more</button><script>
const [list, more] = [document.querySelector("main ul"), document.querySelector("button")];
const cell = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
async function load(query) {
  const { items, next } = await (await fetch("/api/products" + query)).json();
  for (const item of items) {
    list.appendChild(cell("li", "")).append(cell("h3", item.name), cell("code", item.sku), "#,
    r#"cell("b", "$" + item.price.amount));
  }
  Object.assign(more, { hidden: !next, onclick: () => load("?after=" + next) });
}
load("");
</script>"#,
);

const LOGIN_FORM: &str = r#"<h1>Members</h1><form method="post"><input type="hidden" name="token" value="t0k3n">
<input name="user"><input name="password" type="password"><button>Log in</button></form>"#;
const SESSION_COOKIE: &str = "member=demo";

const OFFER_COUNT: usize = 12;
/// One product in this many is offered to members.
const OFFER_INTERVAL: usize = 20;

/// Returns the response to a request for one of these pages, or `None` if the request is for another.
pub(super) fn respond(request: &Parts, body: &[u8], run: u32) -> Option<Response<String>> {
    let response = match request.uri.path() {
        "/app/" => page("All products", SCRIPTED_LIST),
        "/members/login" if is_valid_login(body) => start_session(),
        "/members/login" => page("Log in", LOGIN_FORM),
        "/members/" if has_session(request) => offers_page(run),
        "/members/" | "/members/logout" => response::redirect(StatusCode::SEE_OTHER, "/members/login"),
        _ => return None,
    };
    Some(response)
}

/// Returns whether a submitted form has the right user and password, and the form's hidden token.
fn is_valid_login(body: &[u8]) -> bool {
    let has_field = |wanted_name: &str, wanted_value: &str| {
        url::form_urlencoded::parse(body).any(|(name, value)| name == wanted_name && value == wanted_value)
    };
    has_field("token", "t0k3n") && has_field("user", "demo") && has_field("password", "demo")
}

fn start_session() -> Response<String> {
    let mut response = response::redirect(StatusCode::SEE_OTHER, "/members/");
    response.headers_mut().insert(SET_COOKIE, HeaderValue::from_static(SESSION_COOKIE));
    response
}

fn has_session(request: &Parts) -> bool {
    let Some(header) = request.headers.get(COOKIE) else { return false };
    header.to_str().is_ok_and(|cookies| cookies.contains(SESSION_COOKIE))
}

fn offers_page(run: u32) -> Response<String> {
    let offers: String = (1..=OFFER_COUNT)
        .filter_map(|position| Product::new(position * OFFER_INTERVAL, run))
        .map(|product| format!("<li><code>{}</code> <b>${}</b></li>", product.sku(), product.price()))
        .collect();
    let main =
        format!("<h1>Members' offers</h1><ul>{offers}</ul><a class=\"logout\" href=\"/members/logout\">Log out</a>");
    page("Members' offers", &main)
}

fn page(title: &str, main: &str) -> Response<String> {
    response::html(StatusCode::OK, layout(title, "", main))
}
