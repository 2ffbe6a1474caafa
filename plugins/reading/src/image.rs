//! Finds the URL of the picture that an `<img>` shows once the page's scripts have loaded it.

use scrape_values::srcset;

use crate::tree::{Node, Tree};
use crate::words::has_part;

/// Attributes in which lazy loaders keep the URL. One of these counts for more than `src`.
#[rustfmt::skip]
const LAZY_ATTRIBUTES: [&str; 9] = [
    "data-src", "data-lazy-src", "data-original", "data-lazy", "data-lazy-original", "data-lazyload", "data-echo",
    "data-actualsrc", "lazy-src",
];
/// The endings by which any other attribute is seen to hold a picture.
const IMAGE_EXTENSIONS: [&str; 7] = [".jpg", ".jpeg", ".png", ".webp", ".avif", ".gif", ".svg"];
/// Some lazy loaders put the width that they want into the URL. This is the width that is asked for.
const WANTED_WIDTH: &str = "1024";
/// Words in the name of a file that stands in for a picture until that has been loaded.
const PLACEHOLDER_WORDS: [&str; 10] =
    ["blank", "spacer", "placeholder", "transparent", "pixel", "lazy", "loading", "1x1", "grey.gif", "gray.gif"];
/// An image and its copy in a `<noscript>` are at most this many nodes apart.
const MAX_NODES_TO_COPY: usize = 12;

/// Returns the URL of the image at `index` as it is written, unless it has none or only counts visitors.
pub fn source(tree: &Tree, index: usize) -> Option<String> {
    let image = &tree[index];
    if let Some(url) = lazy_source(image) {
        return Some(url.replace("{width}", WANTED_WIDTH));
    }
    let src = image.attr("src").filter(|url| is_address(url));
    if src.is_none_or(is_placeholder)
        && let Some(url) =
            largest_in_srcset(image).or_else(|| picture_source(tree, index)).or_else(|| other_source(image))
    {
        return Some(url.to_owned());
    }

    let is_tiny = ["width", "height"].into_iter().any(|name| matches!(image.attr(name), Some("0" | "1")));
    let is_tracking_pixel = is_tiny && image.attr("srcset").is_none();
    src.filter(|_| !is_tracking_pixel).map(str::to_owned)
}

/// Returns whether the image at `index` is loaded by a script, and a `<noscript>` beside it has the same picture.
pub fn has_noscript_copy(tree: &Tree, index: usize) -> bool {
    if is_in_noscript(tree, index) {
        return false;
    }
    let is_copy = |other: usize| is_copy_of(tree, other, index);
    // A copy that follows an image of its own does not also belong to the image after it.
    let is_taken = |copy: usize| neighbour(tree, (0..copy).rev()).is_some_and(|image| is_copy_of(tree, copy, image));
    neighbour(tree, index + 1..tree.len()).is_some_and(is_copy)
        || neighbour(tree, (0..index).rev()).is_some_and(|copy| is_copy(copy) && !is_taken(copy))
}

/// Returns the first image among the nearest of `indexes`, unless some text comes before it.
fn neighbour(tree: &Tree, indexes: impl Iterator<Item = usize>) -> Option<usize> {
    let mut nearest = indexes.take(MAX_NODES_TO_COPY).take_while(|&index| tree[index].text.trim().is_empty());
    nearest.find(|&index| tree[index].tag == "img")
}

fn is_copy_of(tree: &Tree, copy: usize, image: usize) -> bool {
    if !is_in_noscript(tree, copy) || is_in_noscript(tree, image) || tree[copy].is_hidden() {
        return false;
    }
    let Some(url) = source(tree, copy) else { return false };
    let alt = |index: usize| tree[index].attr("alt").filter(|alt| !alt.is_empty());
    match (alt(copy), alt(image)) {
        (Some(copy_alt), Some(image_alt)) if copy_alt != image_alt => source(tree, image) == Some(url),
        // An image that is loaded already is not lazy, unless it is the small preview that comes before its copy.
        _ => {
            copy > image
                || lazy_source(&tree[image]).is_some()
                || source(tree, image).is_none_or(|own| own == url || is_placeholder(&own))
        }
    }
}

fn is_in_noscript(tree: &Tree, index: usize) -> bool {
    // The image may be inside a `<picture>` or a link.
    tree.self_and_ancestors(index).take(3).any(|ancestor| tree[ancestor].tag == "noscript")
}

fn lazy_source<'a>(image: &Node<'a>) -> Option<&'a str> {
    // Some of these attributes are also used as flags, as in `data-lazy="true"`.
    let mut urls = LAZY_ATTRIBUTES.into_iter().filter_map(|name| image.attr(name));
    let in_srcset =
        || ["data-srcset", "data-lazy-srcset"].into_iter().find_map(|name| srcset::largest(image.attr(name)?));
    urls.find(|url| is_address(url) && url.contains(['/', '.'])).or_else(in_srcset)
}

/// Returns the URL of a picture in any `data-` attribute, other than one that is shown if the image fails to load.
fn other_source<'a>(image: &Node<'a>) -> Option<&'a str> {
    let (_, url) = image.attributes().find(|(name, value)| {
        let path = value.split(['?', '#']).next().unwrap_or_default().to_ascii_lowercase();
        let is_picture = name.ends_with("src") || IMAGE_EXTENSIONS.iter().any(|extension| path.ends_with(extension));
        let is_fallback = name.contains("fallback") || name.contains("error") || is_placeholder(value);
        name.starts_with("data-") && is_picture && !is_fallback && is_address(value)
    })?;
    Some(url)
}

/// Returns the largest image in the element's `srcset`, or in an attribute such as `data-srcset`.
fn largest_in_srcset<'a>(element: &Node<'a>) -> Option<&'a str> {
    let srcsets = element.attributes().filter(|(name, _)| name.ends_with("srcset"));
    srcsets.filter_map(|(_, srcset)| srcset::largest(srcset)).find(|url| is_address(url))
}

/// Returns an image from the `<source>` elements of the `<picture>` that the image is in.
fn picture_source<'a>(tree: &Tree<'a>, index: usize) -> Option<&'a str> {
    const MAX_CHILDREN: usize = 50;

    let picture = Some(tree[index].parent).filter(|&parent| tree[parent].tag == "picture")?;
    let mut sources = tree.children(picture).take(MAX_CHILDREN).filter(|&child| tree[child].tag == "source");
    sources.find_map(|source| largest_in_srcset(&tree[source]))
}

fn is_address(url: &str) -> bool {
    let url = url.trim();
    !url.is_empty() && url != "#" && !url.starts_with("data:") && !url.starts_with("about:")
}

fn is_placeholder(url: &str) -> bool {
    let file_name = url.rsplit('/').next().unwrap_or(url).to_ascii_lowercase();
    PLACEHOLDER_WORDS.iter().any(|word| has_part(&file_name, word))
}
