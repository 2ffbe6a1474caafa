//! The parts of the demo shop that a plain fetch cannot read: a list that a script builds, and a members' area.

use hyper::header::{COOKIE, HeaderValue, LOCATION, SET_COOKIE};
use hyper::http::request::Parts;
use hyper::{Response, StatusCode};

use super::catalogue::Product;
use super::shop::{layout, reply};

const HTML: &str = "text/html; charset=utf-8";
const APP: &str = r#"<ul></ul><button hidden>Load more</button><script>
const [list, more] = [document.querySelector("main ul"), document.querySelector("button")];
const cell = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
async function load(query) {
  const { items, next } = await (await fetch("/api/products" + query)).json();
  for (const item of items) {
    list.appendChild(cell("li", "")).append(cell("h3", item.name), cell("code", item.sku), cell("b", "$" + item.price.amount));
  }
  Object.assign(more, { hidden: !next, onclick: () => load("?after=" + next) });
}
load("");
</script>"#;
const FORM: &str = r#"<h1>Members</h1><form method="post"><input type="hidden" name="token" value="t0k3n">
<input name="user"><input name="password" type="password"><button>Log in</button></form>"#;
const SESSION: &str = "member=demo";

fn redirect(to: &'static str) -> Response<String> {
    let mut response = reply(StatusCode::SEE_OTHER, HTML, String::new());
    response.headers_mut().insert(LOCATION, HeaderValue::from_static(to));
    response
}

pub fn answer(request: &Parts, body: &[u8], run: u32) -> Option<Response<String>> {
    let is_member = request
        .headers
        .get(COOKIE)
        .is_some_and(|cookies| cookies.to_str().is_ok_and(|cookies| cookies.contains(SESSION)));
    let has = |pair: (&str, &str)| url::form_urlencoded::parse(body).any(|(name, value)| (&*name, &*value) == pair);
    let page = |title, main: &str| reply(StatusCode::OK, HTML, layout(title, "", main));
    Some(match request.uri.path() {
        "/app/" => page("All products", APP),
        "/members/login" if [("token", "t0k3n"), ("user", "demo"), ("password", "demo")].into_iter().all(has) => {
            let mut response = redirect("/members/");
            response.headers_mut().insert(SET_COOKIE, HeaderValue::from_static(SESSION));
            response
        }
        "/members/login" => page("Log in", FORM),
        "/members/" if is_member => {
            let offer =
                |product: Product| format!("<li><code>{}</code> <b>${}</b></li>", product.sku(), product.price());
            let offers: String = (1..=12).filter_map(|number| Product::new(number * 20, run)).map(offer).collect();
            page(
                "Members' offers",
                &format!(
                    "<h1>Members' offers</h1><ul>{offers}</ul><a class=\"logout\" href=\"/members/logout\">Log out</a>"
                ),
            )
        }
        "/members/" | "/members/logout" => redirect("/members/login"),
        _ => return None,
    })
}
