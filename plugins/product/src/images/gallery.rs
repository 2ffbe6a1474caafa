//! Finds the product's pictures in the page's layout: first the main one, and then the others in the same gallery.

use reading::image;
use reading::tree::Node;
use reading::words::{similarity, title_words};

use super::identity::{is_picture_file, picture_id};
use crate::layout::{Layout, hints};

/// How many of a page's images are considered.
const MAX_PICTURES: usize = 150;
/// An image that is at least this far from the heading is not in the gallery.
const DISTANCE_LIMIT: f64 = 4.0;
/// How many levels are searched for the link around an image, or for a name that says what it is.
const MAX_CONTEXT_LEVELS: usize = 4;
/// How many levels a gallery may have above its images.
const MAX_GALLERY_LEVELS: usize = 10;
/// The attributes in which galleries keep the URL of the enlarged picture.
const ZOOM_ATTRIBUTES: [&str; 7] =
    ["data-zoom-image", "data-large_image", "data-old-hires", "data-zoom-src", "data-zoom", "data-large", "data-full"];
/// Words in the file names of images that decorate a page.
const DECORATION_WORDS: [&str; 9] =
    ["logo", "icon", "sprite", "spinner", "loading", "placeholder", "not_found", "no_image", "no-image"];
/// Parts of the URLs of videos' stills, and of the icons that start a video or a view from all sides.
const VIDEO_URL_PARTS: [&str; 8] =
    ["play-icon", "play_icon", "play-button", "play_button", "360_icon", "ytimg.com/", "youtube.com/", "vimeocdn.com/"];

/// An image that may show the product.
struct Picture {
    element: usize,
    /// The URL of its largest known size, as it is written.
    link: String,
}

/// Returns the URLs of the gallery's pictures as they are written, with the main one first. `main_id` identifies the
/// picture that the page's markup names.
pub fn find(layout: &Layout, main_id: Option<&str>) -> Vec<String> {
    let elements = layout.tree.elements_by_tag("img");
    let near = elements.filter(|&element| !layout.is_unrelated(element) && layout.distance(element) < DISTANCE_LIMIT);
    let pictures: Vec<Picture> = near.filter_map(|element| read(layout, element)).take(MAX_PICTURES).collect();

    let scored = pictures.iter().map(|picture| (picture, score(layout, picture, main_id)));
    // `max_by` returns the last of equals, so the reversal makes the first on the page win.
    let best = scored.filter(|(_, score)| *score > 0.0).rev().max_by(|(_, a), (_, b)| a.total_cmp(b));
    let Some((main, _)) = best else { return Vec::new() };

    let gallery = layout.tree.span(gallery_around(layout, main.element));
    let others = pictures.iter().filter(|other| gallery.contains(&other.element) && other.element != main.element);
    let (slides, thumbnails): (Vec<_>, Vec<_>) = others.partition(|other| are_alike(layout, other, main));

    let own_id = picture_id(&main.link);
    let is_main = |picture: &&Picture| picture_id(&picture.link) == own_id;
    let others = if slides.iter().all(is_main) {
        // The thumbnails are all that the page has of the other pictures. One of them, usually the first, is the main.
        let count_to_skip = usize::from(!thumbnails.iter().any(is_main));
        thumbnails.into_iter().skip(count_to_skip).collect()
    } else {
        slides
    };
    std::iter::once(main).chain(others).map(|picture| picture.link.clone()).collect()
}

/// Reads an image, unless it is a decoration, stands for a video or leads to another page.
fn read(layout: &Layout, element: usize) -> Option<Picture> {
    const MIN_PIXELS: u32 = 33;

    let tree = layout.tree;
    let context = || tree.self_and_ancestors(element).take(MAX_CONTEXT_LEVELS);
    let is_decoration = |index: usize| layout.has_hint(index, hints::DECORATION) && !layout.holds_heading(index);
    if context().any(|index| is_video(layout, index)) {
        return None;
    }
    if context().any(is_decoration) || stated_size(&tree[element]).is_some_and(|pixels| pixels < MIN_PIXELS) {
        return None;
    }

    let target = context().find(|&index| tree[index].tag == "a").and_then(|link| tree[link].attr("href"));
    if target.is_some_and(|href| !is_picture_file(href) && layout.leads_to_another_page(href)) {
        return None;
    }

    let zoomed = ZOOM_ATTRIBUTES.into_iter().filter_map(|name| tree[element].attr(name));
    let link = match zoomed.chain(target).find(|link| is_picture_file(link)) {
        Some(enlarged) => enlarged.to_owned(),
        None => image::source(tree, element)?,
    };
    (!is_decoration_file(&link)).then_some(Picture { element, link })
}

/// Returns whether an element stands for one video. One with more images is a gallery that also has videos.
fn is_video(layout: &Layout, element: usize) -> bool {
    /// A video has a still, and may have an icon over it.
    const MAX_IMAGES: usize = 2;

    let mut images = layout.tree.span(element).filter(|&index| layout.tree[index].tag == "img");
    layout.has_hint(element, hints::VIDEO) && images.nth(MAX_IMAGES).is_none()
}

/// Returns whether a file's name or format shows that it is not a photograph of a product.
pub fn is_decoration_file(link: &str) -> bool {
    /// A longer name describes a product, which may well have a logo or be called iconic.
    const MAX_WORDS: usize = 3;

    let path = link.split('?').next().unwrap_or_default();
    let name = path.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let is_short = name.split(['-', '_']).count() <= MAX_WORDS;
    let has_decoration_word = is_short && DECORATION_WORDS.iter().any(|word| name.contains(word));
    let is_video = VIDEO_URL_PARTS.iter().any(|part| path.contains(part));
    has_decoration_word || is_video || name.ends_with(".svg") || name.ends_with(".gif")
}

/// Returns the smaller of the width and the height that an image states in pixels.
fn stated_size(image: &Node) -> Option<u32> {
    ["width", "height"].into_iter().filter_map(|name| image.attr(name)?.trim_end_matches("px").parse().ok()).min()
}

/// Scores an image as the product's main picture. One that scores zero or less is not.
fn score(layout: &Layout, picture: &Picture, main_id: Option<&str>) -> f64 {
    const LARGE_PIXELS: u32 = 200;
    const NAME_WEIGHT: f64 = 2.0;
    /// With no other evidence, an image must be nearer to the heading than this.
    const BASE_SCORE: f64 = 0.7;

    let tree = layout.tree;
    let image = &tree[picture.element];
    let has_hint_within = |levels: usize, hint: u32| {
        let ancestors = tree.self_and_ancestors(picture.element).take(levels);
        ancestors.take_while(|&index| !layout.holds_heading(index)).any(|index| layout.has_hint(index, hint))
    };
    let weighted_features = [
        (main_id.is_some_and(|id| picture_id(&picture.link) == id), 3.0),
        (has_hint_within(MAX_GALLERY_LEVELS, hints::GALLERY), 2.0),
        (has_hint_within(MAX_CONTEXT_LEVELS, hints::THUMBNAIL), -1.0),
        (stated_size(image).is_some_and(|pixels| pixels >= LARGE_PIXELS), 1.0),
        (stated_size(image).is_some_and(|pixels| pixels < LARGE_PIXELS), -1.5),
        (ZOOM_ATTRIBUTES.iter().any(|name| image.attr(name).is_some()), 1.0),
        (layout.is_hidden(picture.element), -1.0),
    ];
    let weights = weighted_features.into_iter().filter(|(is_present, _)| *is_present).map(|(_, weight)| weight);
    let name_similarity = similarity(&title_words(image.attr("alt").unwrap_or_default()), &layout.heading_words);

    // The pictures of one gallery are equally far, even if there are captions between them.
    let distance = layout.distance(gallery_around(layout, picture.element));
    BASE_SCORE + weights.sum::<f64>() + NAME_WEIGHT * name_similarity - distance
}

/// Returns the largest element around an image that holds little text, and not the heading.
fn gallery_around(layout: &Layout, image: usize) -> usize {
    const LENGTH_LIMIT: usize = 300;

    let ancestors = layout.tree.self_and_ancestors(image).take(MAX_GALLERY_LEVELS);
    let fits = |&index: &usize| layout.text_length(index) < LENGTH_LIMIT && !layout.holds_heading(index);
    ancestors.take_while(fits).last().unwrap_or(image)
}

/// Returns whether two images are slides of one row: their ancestors have the same tags up to the one that they share,
/// and they branch off from it in elements of the same class.
fn are_alike(layout: &Layout, first: &Picture, second: &Picture) -> bool {
    let tree = layout.tree;
    let pairs = tree.self_and_ancestors(first.element).zip(tree.self_and_ancestors(second.element));
    for (one, other) in pairs.take(MAX_GALLERY_LEVELS) {
        let is_thumbnail = |index: usize| layout.has_hint(index, hints::THUMBNAIL);
        if tree[one].tag != tree[other].tag || is_thumbnail(one) != is_thumbnail(other) {
            return false;
        }
        if tree[one].parent == tree[other].parent {
            let has_class = tree[one].classes().next().is_some() && tree[other].classes().next().is_some();
            return !has_class || tree[one].classes().next() == tree[other].classes().next();
        }
    }
    false
}
