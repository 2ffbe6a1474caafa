//! Replaces a thumbnail with a larger copy that the page names elsewhere. No URL is ever guessed.

use memchr::memmem;

use super::identity::picture_id;
use crate::layout::Layout;

/// A picture is a thumbnail if neither of its sides is longer than this.
const MAX_THUMBNAIL_PIXELS: u32 = 160;
/// The letters before a size in the URLs of common image services, as in `w50` and `SX38`.
const SIZE_PREFIXES: [&str; 9] = ["w", "h", "l", "us", "ss", "sx", "sy", "sr", "sl"];
/// The query parameters that give a size.
const SIZE_PARAMETERS: [&str; 6] = ["w", "h", "width", "height", "wid", "hei"];
/// How many mentions of a picture's name are examined.
const MAX_MENTIONS: usize = 40;
/// How many bytes on each side of a mention are searched for the ends of its URL.
const MAX_URL_LENGTH: usize = 400;

/// Returns whether a URL asks for a small size.
pub fn is_thumbnail(url: &str) -> bool {
    pixels(url).is_some_and(|pixels| pixels <= MAX_THUMBNAIL_PIXELS)
}

/// Returns the page's scripts and the attribute values that may hold a URL.
pub fn texts_with_urls<'a>(layout: &Layout<'a>) -> Vec<&'a str> {
    let mut texts = Vec::new();
    for node in layout.tree.iter() {
        if node.tag == "script" {
            texts.push(node.text);
        }
        texts.extend(node.attributes().map(|(_, value)| value).filter(|value| value.contains('/')));
    }
    texts
}

/// Returns the largest copy of a thumbnail's picture that the texts name, as it is written.
pub fn larger_copy(thumbnail: &str, texts: &[&str]) -> Option<String> {
    let id = picture_id(thumbnail);
    let finder = memmem::Finder::new(distinctive_word(thumbnail, &id)?);
    let mentions =
        texts.iter().flat_map(|text| finder.find_iter(text.as_bytes()).map(move |position| (text, position)));
    let urls = mentions.take(MAX_MENTIONS).filter_map(|(text, position)| url_around(text, position));
    let copies = urls.filter(|url| !is_thumbnail(url) && picture_id(url) == id);
    // A URL that gives no size is that of the original.
    copies.max_by_key(|url| pixels(url).unwrap_or(u32::MAX))
}

/// Returns the word of a URL's path that best tells its picture from others: the longest that is the same in every
/// size, and has a digit or a capital if any has.
fn distinctive_word<'a>(url: &'a str, id: &str) -> Option<&'a str> {
    let words = url.split(|c: char| !c.is_ascii_alphanumeric());
    let lasting = words.filter(|word| word.len() > 2 && id.split(' ').any(|part| part.eq_ignore_ascii_case(word)));
    lasting.max_by_key(|word| (word.contains(|c: char| !c.is_ascii_lowercase()), word.len()))
}

/// Returns the URL that holds a position in a script or an attribute, without JSON's escapes.
fn url_around(text: &str, position: usize) -> Option<String> {
    let is_boundary = |byte: &u8| b"\"'()<> \n\t".contains(byte);
    let (before, after) = text.as_bytes().split_at(position);
    let start_window = &before[before.len().saturating_sub(MAX_URL_LENGTH)..];
    let end_window = &after[..after.len().min(MAX_URL_LENGTH)];
    let length_before = start_window.rsplit(is_boundary).next()?.len();
    let length_after = end_window.split(is_boundary).next()?.len();
    if length_before.max(length_after) == MAX_URL_LENGTH {
        return None;
    }

    let written = text.get(position - length_before..position + length_after)?;
    let url = written.replace("\\u002F", "/").replace("\\u0026", "&").replace('\\', "");
    (url.starts_with("http") || url.starts_with('/')).then_some(url)
}

/// Returns the longest side that a URL asks for, as in `90x90`, `w50` or `width=54`.
fn pixels(url: &str) -> Option<u32> {
    let url = url.to_ascii_lowercase();
    let (path, query) = url.split_once('?').unwrap_or((&url, ""));
    let parameters = query.split('&').filter_map(|parameter| parameter.split_once('='));
    let in_query =
        parameters.filter(|(name, _)| SIZE_PARAMETERS.contains(name)).filter_map(|(_, size)| parse_size(size));
    let in_path = path.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(pixels_in_word);
    in_query.max().or_else(|| in_path.max())
}

fn pixels_in_word(word: &str) -> Option<u32> {
    if let Some(size) = SIZE_PREFIXES.iter().find_map(|prefix| parse_size(word.strip_prefix(prefix)?)) {
        return Some(size);
    }
    let (width, height) = word.split_once('x')?;
    let width = parse_size(width)?;
    if height.is_empty() { Some(width) } else { Some(width.max(parse_size(height)?)) }
}

fn parse_size(digits: &str) -> Option<u32> {
    const SIZES: std::ops::Range<u32> = 20..10_000;
    digits.parse().ok().filter(|size| SIZES.contains(size))
}
