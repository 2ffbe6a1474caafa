//! Fetches a page's style sheets and images, so that the picker can show the page while the browser asks its site for
//! nothing.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use scrape_core::html::{Dom, NodeId};
use scrape_core::page::Page;
use scrape_core::user_file::read_text;
use url::Url;

use crate::job::PageFetcher;
use crate::server::preview::Embedded;

const MAX_STYLE_SHEETS: usize = 20;
const MAX_IMAGES: usize = 20;
/// The types of image that are shown. In an `<img>`, an SVG can run no script and load nothing.
const IMAGE_TYPES: [&str; 6] = ["image/avif", "image/gif", "image/jpeg", "image/png", "image/svg+xml", "image/webp"];

/// Returns the files of a page that could be fetched.
pub fn fetch(page: &Page, fetcher: &PageFetcher) -> Embedded {
    let Ok(dom) = page.dom() else { return Embedded::new() };
    let with_url = |link_of: fn(&Dom, NodeId) -> Option<&str>| {
        dom.elements(None).filter_map(move |element| {
            let url = page.resolve(link_of(dom, element)?)?;
            matches!(url.scheme(), "http" | "https").then_some((element, url))
        })
    };
    let files = with_url(style_sheet_link).take(MAX_STYLE_SHEETS).chain(with_url(image_link).take(MAX_IMAGES));
    let (elements, urls): (Vec<NodeId>, Vec<Url>) = files.unzip();

    let mut embedded = Embedded::new();
    for (element, resource) in elements.into_iter().zip(fetcher.fetch_resources(&page.url, &urls)) {
        let Some(resource) = resource else { continue };
        let media_type = resource.media_type.as_str();
        if dom.tag(element) == "link" && media_type == "text/css" {
            embedded.insert(element.number(), read_text(&resource.body));
        } else if dom.tag(element) == "img" && IMAGE_TYPES.contains(&media_type) {
            embedded.insert(element.number(), format!("data:{media_type};base64,{}", STANDARD.encode(&resource.body)));
        }
    }
    embedded
}

fn style_sheet_link(dom: &Dom, element: NodeId) -> Option<&str> {
    let is_style_sheet = dom.attribute(element, "rel").is_some_and(|rel| rel.trim().eq_ignore_ascii_case("stylesheet"));
    let is_for_screens = dom.attribute(element, "media") != Some("print") || dom.attribute(element, "onload").is_some();
    dom.attribute(element, "href").filter(|_| dom.tag(element) == "link" && is_style_sheet && is_for_screens)
}

fn image_link(dom: &Dom, element: NodeId) -> Option<&str> {
    // An image that a script loads late has a placeholder in `src`.
    let link = dom.attribute(element, "data-src").or_else(|| dom.attribute(element, "src"));
    link.filter(|_| dom.tag(element) == "img")
}
