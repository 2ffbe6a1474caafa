//! Reads the page number in a URL.

/// The words that come just before a page number in a URL.
const PAGE_WORDS: [&str; 16] = [
    "page",
    "paged",
    "pg",
    "p",
    "pn",
    "pageno",
    "pagenum",
    "pagenumber",
    "pageindex",
    "currentpage",
    "index",
    "seite",
    "pagina",
    "strona",
    "sayfa",
    "sida",
];
/// The words that come just before the number of rows to skip.
const OFFSET_WORDS: [&str; 6] = ["start", "offset", "from", "skip", "limitstart", "st"];

/// How a link's URL relates to that of its page.
pub enum Step {
    /// It is the same page, or an earlier one.
    SameOrBack,
    /// It is the same list, one page on.
    Next,
    /// It has some other page number or offset.
    Paged,
    /// It has none that can be recognised, but differs only in its query or its numbers.
    Similar,
    /// It has another path.
    Unrelated,
}

/// A page number or an offset in a URL.
struct Position<'a> {
    value: u32,
    is_offset: bool,
    /// The part of the URL before the word that names the number.
    before: &'a str,
}

/// Compares the URL of a link with that of its page.
pub fn compare(page_url: &str, url: &str) -> Step {
    if url == page_url {
        return Step::SameOrBack;
    }
    let Some(target) = position(url) else {
        return if words_in_path(url).eq(words_in_path(page_url)) { Step::Similar } else { Step::Unrelated };
    };
    let current = position(page_url).filter(|current| current.is_offset == target.is_offset);
    let own_path = path_stem(current.as_ref().map_or(page_url, |current| current.before));
    if path_stem(target.before) != own_path {
        return Step::Paged;
    }
    match current {
        Some(current) if target.value <= current.value => Step::SameOrBack,
        Some(current) if !target.is_offset && target.value - 1 == current.value => Step::Next,
        None if !target.is_offset && target.value == 2 => Step::Next,
        _ => Step::Paged,
    }
}

/// Returns the runs of letters in a URL, up to its query.
fn words_in_path(url: &str) -> impl Iterator<Item = &str> {
    path_stem(url).split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty())
}

/// Returns a URL without its query, and without the ending that a first page often has and a second one lacks.
fn path_stem(url: &str) -> &str {
    let path = url.split('?').next().unwrap_or_default();
    let path = path.strip_suffix(".html").unwrap_or(path);
    path.strip_suffix("index").unwrap_or(path).trim_end_matches(['/', '-', '_', '.', ','])
}

/// Returns the last number in a URL that a word names as a page or an offset.
fn position(url: &str) -> Option<Position<'_>> {
    let mut rest = url;
    loop {
        let with_number = &rest[..=rest.rfind(|c: char| c.is_ascii_digit())?];
        rest = with_number.trim_end_matches(|c: char| c.is_ascii_digit());
        let with_word = rest.strip_suffix(['=', '/', '-', '_', ':']).unwrap_or(rest);
        let before = with_word.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let word = &with_word[before.len()..];
        let is_among = |words: &[&str]| words.iter().any(|known| word.eq_ignore_ascii_case(known));

        // A path such as `/p/17` names a product.
        let is_page = is_among(&PAGE_WORDS) && !rest.ends_with("/p/");
        let is_offset = is_among(&OFFSET_WORDS);
        if (is_page || is_offset)
            && let Ok(value) = with_number[rest.len()..].parse()
        {
            return Some(Position { value, is_offset, before });
        }
    }
}
