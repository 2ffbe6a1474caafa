//! Works out what a browser sends for a form. The DOM's crate reads the fields, and this module adds what depends on
//! the page's URL and character encoding.

mod encoding;
#[cfg(test)]
mod tests;

pub use encoding::FormEncoding;
pub use scrape_dom::form::{Control, Controls, FieldValue, FormBody, Kind, Method, parse_values};
use scrape_dom::form::{FilledForm, Referrer};
use url::{Position, Url};

use super::{Dom, NodeId};
use crate::model::RequestOptions;
use crate::page::Page;

/// A form that has been filled in, and is ready to be submitted with one of its buttons.
pub struct Form {
    /// The URL that the form is submitted to.
    pub action: Url,
    /// The character encoding of the entries.
    pub encoding: FormEncoding,
    filled: FilledForm,
}

impl Form {
    /// Fills in the form at `element` with the `given` names and texts, and presses a button: the one that `given`
    /// names, or else the first. It returns `None` if the form's action is not a URL.
    ///
    /// A given text replaces the values of all controls with its name, and is sent even if there is no such control.
    pub fn fill(page: &Page, dom: &Dom, all: &Controls, element: NodeId, given: &[(String, String)]) -> Option<Self> {
        let values: Vec<_> = given.iter().map(|(name, text)| (name.clone(), FieldValue::Text(text.clone()))).collect();
        let encoding = encoding_of(page, dom, element);
        let filled = FilledForm::new(dom, all, element, &values, encoding.name());
        let action = resolve_action(page, &filled)?;
        Some(Self { action, encoding, filled })
    }

    /// Returns the request that a browser makes when the form at `element` is submitted with these values. The error
    /// says why it makes none.
    pub fn request(
        page: &Page,
        dom: &Dom,
        all: &Controls,
        element: NodeId,
        values: &[(String, FieldValue)],
    ) -> Result<(Url, RequestOptions), String> {
        let encoding = encoding_of(page, dom, element);
        let filled = FilledForm::new(dom, all, element, values, encoding.name());
        let action = resolve_action(page, &filled);
        filled.check_makes_request(dom.tag(element), action.as_ref().map(Url::scheme))?;
        let action = action.ok_or("this form's action is not a URL")?;
        Ok(Self { action, encoding, filled }.into_request(&page.url))
    }

    fn into_request(self, page_url: &Url) -> (Url, RequestOptions) {
        let method = self.method().unwrap_or(Method::Get);
        let referrer = Referrer {
            origin: &page_url.origin().ascii_serialization(),
            path_and_query: &page_url[Position::BeforePath..Position::AfterQuery],
        };
        let mut headers = referrer.headers(method, &self.action.origin().ascii_serialization());
        if method == Method::Get {
            return (self.get_url(), RequestOptions { headers, ..RequestOptions::default() });
        }

        let FormBody { content_type, bytes } = self.post_body();
        headers.push(("content-type".to_owned(), content_type));
        let method = Some("POST".to_owned());
        (self.action, RequestOptions { method, headers, body: bytes, ..RequestOptions::default() })
    }

    /// Returns what the form or its button says about the method. A browser takes `None` for `GET`.
    pub fn method(&self) -> Option<Method> {
        self.filled.method
    }

    /// Returns the form's controls, in document order.
    pub fn controls(&self) -> &[Control] {
        &self.filled.controls
    }

    /// Returns the URL that submits the form with `GET`. The entries replace the query of the action.
    pub fn get_url(&self) -> Url {
        let mut url = self.action.clone();
        url.set_query(Some(&self.filled.query(&|text| self.encoding.encode(text))));
        url
    }

    /// Returns the body that submits the form with `POST`.
    pub fn post_body(&self) -> FormBody {
        self.filled.body(&|text| self.encoding.encode(text))
    }
}

fn encoding_of(page: &Page, dom: &Dom, form: NodeId) -> FormEncoding {
    FormEncoding::pick(dom.attribute(form, "accept-charset"), page.encoding())
}

/// Makes a form's action absolute. An empty one is the page's own URL, whatever its `<base>` says.
fn resolve_action(page: &Page, form: &FilledForm) -> Option<Url> {
    if form.action.is_empty() { Some(page.url.clone()) } else { page.resolve(&form.action) }
}
