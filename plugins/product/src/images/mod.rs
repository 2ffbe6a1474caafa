//! Lists the product's images: those that its markup names, and those in the page's gallery.

mod gallery;
mod identity;
mod thumbnails;

use scrape_plugin_sdk::prelude::*;

use crate::layout::Layout;
use crate::product::{MAX_IMAGES, Product};
use identity::picture_id;

/// Makes the product's image URLs absolute, and lists each picture once, with the main one first.
pub fn complete(product: &mut Product, layout: &Layout, page: &Page) {
    let others = product.images.iter().filter(|link| !gallery::is_decoration_file(link));
    let marked_up = product.image.iter().chain(others);
    let mut images = distinct(marked_up.filter_map(|link| resolve(page, link)));

    // Markup that names several pictures is taken to name them all.
    if images.len() <= 1 {
        let main_id = images.first().map(|url| picture_id(url));
        let links = gallery::find(layout, main_id.as_deref());
        let shown = distinct(links.iter().filter_map(|link| resolve(page, link)));
        // A gallery that seems to lack the main picture usually starts with it, under another address.
        let lacks_main = main_id.is_some_and(|id| shown.iter().all(|url| picture_id(url) != id));
        let others = shown.into_iter().skip(usize::from(lacks_main));
        images = distinct(images.into_iter().chain(others));
    }

    let images = without_thumbnails(images, layout, page);
    product.image = images.first().cloned();
    product.images = images;
}

/// Replaces each thumbnail with a larger copy, or else drops it. If even the main picture is small, the shop has no
/// better ones or the size is the product's own, as in `rug-80x150.jpg`, so all are kept.
fn without_thumbnails(images: Vec<String>, layout: &Layout, page: &Page) -> Vec<String> {
    if !images.iter().any(|url| thumbnails::is_thumbnail(url)) {
        return images;
    }

    let texts = thumbnails::texts_with_urls(layout);
    let enlarge = |url: String| {
        if !thumbnails::is_thumbnail(&url) {
            return url;
        }
        let larger = thumbnails::larger_copy(&url, &texts);
        larger.and_then(|link| resolve(page, &link)).unwrap_or(url)
    };
    let mut images: Vec<String> = images.into_iter().map(enlarge).collect();
    if images.first().is_some_and(|main| !thumbnails::is_thumbnail(main)) {
        images.retain(|url| !thumbnails::is_thumbnail(url));
    }
    images
}

fn resolve(page: &Page, link: &str) -> Option<String> {
    page.resolve(link).filter(|url| url.starts_with("http"))
}

/// Keeps the first URL of each picture.
fn distinct(urls: impl Iterator<Item = String>) -> Vec<String> {
    let mut ids = Vec::new();
    let mut kept = Vec::new();
    for url in urls {
        let id = picture_id(&url);
        if !ids.contains(&id) {
            ids.push(id);
            kept.push(url);
        }
        if kept.len() == MAX_IMAGES {
            break;
        }
    }
    kept
}
