//! Finds the URL of the picture that an `<img>` shows once the page's scripts have loaded it.

use scrape_values::srcset;

use crate::tree::{Node, Tree};

/// Attributes in which lazy loaders keep the URL. Any other whose name starts with `data-` and ends in `src` counts
/// too.
const LAZY_ATTRIBUTES: [&str; 6] = ["data-src", "data-original", "data-lazy", "data-echo", "data-lazyload", "data-url"];
/// Words in the name of a file that stands in for a picture until that has been loaded.
const PLACEHOLDER_WORDS: [&str; 10] =
    ["blank", "spacer", "placeholder", "transparent", "pixel", "lazy", "loading", "1x1", "grey.gif", "gray.gif"];
/// An image and its copy in a `<noscript>` are at most this many nodes apart.
const MAX_NODES_TO_COPY: usize = 5;

/// Returns the URL of the image at `index` as it is written, unless it has none or only counts visitors.
pub fn source<'a>(tree: &Tree<'a>, index: usize) -> Option<&'a str> {
    let image = &tree[index];
    if let Some(url) = lazy_source(image) {
        return Some(url);
    }
    let src = image.attr("src").filter(|url| is_address(url));
    if src.is_none_or(is_placeholder)
        && let Some(url) = largest_in_srcset(image).or_else(|| picture_source(tree, index))
    {
        return Some(url);
    }

    let is_tracking_pixel = ["width", "height"].into_iter().any(|name| matches!(image.attr(name), Some("0" | "1")));
    src.filter(|_| !is_tracking_pixel)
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
        _ if source(tree, image) == Some(url) => true,
        (Some(copy_alt), Some(image_alt)) => copy_alt == image_alt,
        _ => lazy_source(&tree[image]).is_some() || source(tree, image).is_none_or(is_placeholder),
    }
}

fn is_in_noscript(tree: &Tree, index: usize) -> bool {
    // The image may be inside a `<picture>` or a link.
    tree.self_and_ancestors(index).take(3).any(|ancestor| tree[ancestor].tag == "noscript")
}

fn lazy_source<'a>(image: &Node<'a>) -> Option<&'a str> {
    let known = LAZY_ATTRIBUTES.into_iter().filter_map(|name| image.attr(name));
    let others = image.attributes().filter(|(name, _)| name.starts_with("data-") && name.ends_with("src"));
    // Some of these attributes are also used as flags, as in `data-lazy="true"`.
    known.chain(others.map(|(_, url)| url)).find(|url| is_address(url) && url.contains(['/', '.']))
}

/// Returns the largest image in the element's `srcset`, or in an attribute such as `data-srcset`.
pub fn largest_in_srcset<'a>(element: &Node<'a>) -> Option<&'a str> {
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
    PLACEHOLDER_WORDS.iter().any(|word| file_name.contains(word))
}
