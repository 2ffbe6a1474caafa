//! The submission of forms, for a native build. A test's page is text, so its forms are always sent in UTF-8.

use std::borrow::Cow;

use scrape_dom::form::{Controls, FilledForm, Method, Referrer, parse_values};
use scrape_dom::{Dom, NodeId};
use url::{Position, Url};

use super::{PAGE, Request};

/// Returns the request that submits the form at `element`, on the page of the test that runs on this thread.
pub fn request(dom: &Dom, element: NodeId, json: &str) -> Result<Request, String> {
    let page = PAGE.with_borrow(Clone::clone).ok_or("a form can be submitted only while `TestPage::run` runs")?;
    let page_url = Url::parse(&page.url).map_err(|_| format!("`{}` is not a URL", page.url))?;

    let form = FilledForm::new(dom, &Controls::new(dom), element, &parse_values(json)?, "UTF-8");
    let action = if form.action.is_empty() { Some(page.url.clone()) } else { page.resolve(&form.action) };
    let action = action.and_then(|action| Url::parse(&action).ok());
    form.check_makes_request(dom.tag(element), action.as_ref().map(Url::scheme))?;
    let mut action = action.ok_or("this form's action is not a URL")?;

    let method = form.method.unwrap_or(Method::Get);
    if method == Method::Get {
        action.set_query(Some(&form.query(&utf8)));
    }
    let request = Request::new(action.as_str());

    let referrer = Referrer {
        origin: &page_url.origin().ascii_serialization(),
        path_and_query: &page_url[Position::BeforePath..Position::AfterQuery],
    };
    for (name, value) in referrer.headers(method, &action.origin().ascii_serialization()) {
        request.set_header(&name, &value);
    }
    if method == Method::Post {
        let body = form.body(&utf8);
        request.set_method("POST");
        request.set_header("content-type", &body.content_type);
        request.set_body(&body.bytes);
    }
    Ok(request)
}

fn utf8(text: &str) -> Cow<'_, [u8]> {
    text.as_bytes().into()
}
