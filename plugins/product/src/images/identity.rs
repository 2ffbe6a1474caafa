//! Tells from their URLs whether two images are one picture in different sizes or formats.

use reading::words::Phrases;

/// The endings of the files that hold photographs.
const EXTENSIONS: [&str; 6] = ["jpg", "jpeg", "png", "webp", "avif", "gif"];
/// The words by which shop software names the sizes of a picture, and the folders that hold them.
static SIZE_WORDS: Phrases = Phrases::new(
    "thumb|thumbs|thumbnail|thumbnails|mini|small|compact|medium|large|big|grande|master|original|full|zoom|scaled|\
    crop|center|cache|resize|resized|default|home|cart|thickbox|fullxfull|stencil|images",
);
/// The query parameters that choose a size, a format or a version.
static SIZE_PARAMETERS: Phrases =
    Phrases::new("w|h|width|height|wid|hei|sw|sh|size|q|qlt|quality|fit|crop|fm|fmt|format|auto|dpr|v|ts");

/// Returns whether a URL's path ends as that of a photograph does.
pub fn is_picture_file(url: &str) -> bool {
    let path = url.split(['?', '#']).next().unwrap_or_default();
    path.rsplit_once('.').is_some_and(|(_, ending)| EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(ending)))
}

/// Returns what is left of a URL without its host, its format and the parts that give a size.
pub fn picture_id(url: &str) -> String {
    let url = percent_encoding::percent_decode_str(url).decode_utf8_lossy().to_lowercase();
    // A service that resizes images has the picture's own URL inside its URL.
    let url = url.rsplit_once("url=").map_or(&*url, |(_, inner)| inner.split('&').next().unwrap_or(inner));
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let path = match address.rsplit_once("//") {
        Some((scheme, rest)) if scheme.is_empty() || scheme.ends_with(':') => {
            rest.split_once('/').unwrap_or_default().1
        }
        _ => address,
    };
    let (folders, file) = path.rsplit_once('/').unwrap_or(("", path));
    let mut parts: Vec<&str> = lasting_words(without_options(file)).collect();
    let folders: Vec<&str> = folders.split('/').collect();
    for (position, folder) in folders.iter().enumerate() {
        if !is_size_folder(&folders, position) {
            parts.extend(lasting_words(folder));
        }
    }

    // If the path names no file, the query says which picture is meant.
    if !is_picture_file(address) {
        let is_size = |parameter: &str| SIZE_PARAMETERS.contains(parameter.split('=').next().unwrap_or_default());
        parts.extend(query.split('&').filter(|parameter| !parameter.is_empty() && !is_size(parameter)));
    }
    parts.join(" ")
}

/// Removes the options that may follow a file's name, as in `name._SX300_.jpg` and `name.300.200.jpg`.
fn without_options(file: &str) -> &str {
    match file.rsplitn(4, '.').collect::<Vec<_>>()[..] {
        [_extension, height, width, name] if is_pixels(width) && is_pixels(height) => name,
        _ => file.split("._").next().unwrap_or(file),
    }
}

/// Returns whether a folder holds options, as in `w_300,h_200`, `w/300`, `300/200/resize` or `cache/` and their hash.
fn is_size_folder(folders: &[&str], position: usize) -> bool {
    const HASH_LENGTH: usize = 32;

    let folder = folders[position];
    let previous = folders[..position].last().copied().unwrap_or_default();
    let mut own_and_next_two = folders[position..].iter().take(3);
    if own_and_next_two.find(|name| !is_pixels(name)).is_some_and(|name| name.starts_with("resize")) {
        return true;
    }
    let is_option = folder.contains([',', '=']) || ["w_", "h_", "t_"].iter().any(|start| folder.starts_with(start));
    is_option || matches!(previous, "w" | "h") || (previous == "cache" && folder.len() == HASH_LENGTH)
}

/// Returns the words of a name that are the same in every size and format.
fn lasting_words(name: &str) -> impl Iterator<Item = &str> {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.filter(|word| !SIZE_WORDS.contains(word) && !EXTENSIONS.contains(word) && !is_dimension(word))
}

/// Returns whether a word is a size in pixels, such as `300x200`, `300x`, `794xn` or `l500`, or a density such as `2x`.
fn is_dimension(word: &str) -> bool {
    match word.split_once('x') {
        Some(("2" | "3", "")) => true,
        Some((width, "" | "n")) => is_pixels(width),
        Some(("", height)) => is_pixels(height),
        Some((width, height)) => is_pixels(width) && is_pixels(height),
        None => word.strip_prefix(['w', 'h', 'l']).is_some_and(is_pixels),
    }
}

fn is_pixels(text: &str) -> bool {
    const DIGITS: std::ops::RangeInclusive<usize> = 2..=4;
    DIGITS.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}
