//! The demo shop's notices, each of which has a PDF. There is one more notice in each run.

use hyper::header::{ETAG, HeaderValue, IF_NONE_MATCH};
use hyper::http::request::Parts;
use hyper::{Response, StatusCode};

use super::catalogue::{PRODUCT_COUNT, Product};
use super::response::{self, layout};

/// How many notices there are before the first run.
const EARLIER_NOTICES: usize = 9;
/// No PDF ever changes, so all have the same tag.
const PDF_ETAG: HeaderValue = HeaderValue::from_static("\"1\"");

/// Returns the response to a request for the notices, or `None` if the request is for something else.
pub(super) fn respond(request: &Parts, run: u32) -> Option<Response<String>> {
    let name = request.uri.path().strip_prefix("/notices/")?;
    let count = PRODUCT_COUNT.min(EARLIER_NOTICES + run as usize);
    if name.is_empty() {
        return Some(response::html(StatusCode::OK, index(count)));
    }

    let number = name.trim_end_matches(".pdf").parse().ok().filter(|&number| number <= count)?;
    let product = Product::new(number, run)?;
    if !name.ends_with(".pdf") {
        return Some(response::html(StatusCode::OK, notice(&product)));
    }
    if request.headers.get(IF_NONE_MATCH) == Some(&PDF_ETAG) {
        return Some(response::html(StatusCode::NOT_MODIFIED, String::new()));
    }
    let mut response = response::ok("application/pdf", pdf(&format!("Care instructions for {}", product.sku())));
    response.headers_mut().insert(ETAG, PDF_ETAG);
    Some(response)
}

fn index(count: usize) -> String {
    let item = |number| format!("<li><a href=\"/notices/{number}\">Notice {number}</a></li>\n");
    let items: String = (1..=count).rev().map(item).collect();
    layout("Notices", "", &format!("<h1>Notices</h1>\n<ul>\n{items}</ul>"))
}

fn notice(product: &Product) -> String {
    let number = product.number;
    let name = htmlize::escape_text(&product.name);
    let title = format!("Notice {number}: the {name}");
    let main = format!(
        "<article>\n<h1>{title}</h1>\n\
         <p>We have revised the care instructions for the {name}, after questions from several customers. \
         The product itself has not changed, and its guarantee still runs for two years.</p>\n\
         <p><a href=\"/notices/{number}.pdf\">Read the instructions</a></p>\n</article>"
    );
    layout(&title, "", &main)
}

/// Returns a PDF of one page that shows `line`, which must be ASCII with no parentheses.
fn pdf(line: &str) -> String {
    let drawing = format!("BT /Text 18 Tf 72 760 Td ({line}) Tj ET");
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>".to_owned(),
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources << /Font << /Text 4 0 R >> >> /Contents 5 0 R >>"
            .to_owned(),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".to_owned(),
        format!("<< /Length {} >>\nstream\n{drawing}\nendstream", drawing.len()),
    ];

    let mut file = "%PDF-1.4\n".to_owned();
    let mut offsets = "0000000000 65535 f \n".to_owned();
    for (number, object) in (1..).zip(&objects) {
        offsets += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let size = objects.len() + 1;
    let table_offset = file.len();
    format!(
        "{file}xref\n0 {size}\n{offsets}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{table_offset}\n%%EOF\n"
    )
}
