//! Reads people's names from a byline such as "By Ann Lee and Bo Chan, staff writers | 4 March".

use crate::tree::{Node, Tree, non_blank_text};
use crate::words::Phrases;

use super::boilerplate::{DATE, Labels};

/// The words for "by" that can start a byline, in English, German, French, Spanish, Portuguese, Italian and Dutch.
#[rustfmt::skip]
const BYLINE_PREFIXES: [&str; 15] = [
    "by ", "by: ", "written by ", "written by: ", "posted by ", "posted by: ", "view all posts by ", "words by ",
    "author: ", "authors: ", "von ", "par ", "por ", "di ", "door ",
];

/// The start of a link in a byline that is not a name.
static NOT_A_NAME: Phrases = Phrases::new("read more|editorial|follow|twitter|linkedin|email|share|view all|see all");

/// The parts of a URL's path that come before the name of a forum's user.
const USER_PATHS: [&str; 6] = ["members/", "/member/", "/profile/", "/user/", "/users/", "memberlist.php?"];

/// The words for "and" that can join two names.
const CONJUNCTIONS: [&str; 4] = [" and ", " & ", " und ", " et "];

/// The words that show that a part of a byline is a job title.
static JOB_WORDS: Phrases = Phrases::new("writer|editor|reporter|correspondent|contributor|columnist|staff");

/// A name is shorter than this many bytes.
const NAME_LENGTH_LIMIT: usize = 60;
/// A name has at most this many words.
const MAX_NAME_WORDS: usize = 5;
/// After the first name, a part of at most this many bytes is taken for a degree or a suffix, such as "PhD" or "Jr.".
const MAX_DEGREE_LENGTH: usize = 4;

/// Returns the names in a byline element. Names that are links are preferred, because nothing else is mixed with them.
pub fn from_element(tree: &Tree, labels: &Labels, byline: usize) -> Vec<String> {
    let link_texts = tree.span(byline).filter(|&index| tree[index].tag == "a").map(|link| tree.text(link));
    let is_name = |text: &String| is_byline(text) || !NOT_A_NAME.occur_in(&text.to_lowercase());
    let linked_names: Vec<String> = link_texts.filter(is_name).flat_map(|text| from_text(&text)).collect();
    if !linked_names.is_empty() {
        return linked_names;
    }

    let is_date = |index: usize| labels.has(index, DATE) || tree[index].tag == "time";
    from_text(&tree.text_without(byline, is_date))
}

/// Returns whether a text starts with a word for "by", and goes on with a capital letter.
pub fn is_byline(text: &str) -> bool {
    let names = strip_byline_prefix(text);
    names.len() < text.len() && names.starts_with(char::is_uppercase)
}

/// Returns whether the element links to the page of one of a site's authors.
pub fn is_author_link(node: &Node) -> bool {
    node.tag == "a" && node.attr("href").is_some_and(|href| href.contains("/author/") || href.contains("/authors/"))
}

/// Returns whether the element is named as a forum's user name, or links to a user's page.
pub fn is_user_name(node: &Node) -> bool {
    let has_user_in = |href: &str, path: &str| href.split_once(path).is_some_and(|(_, user)| !user.is_empty());
    let links_to_user = node.attr("href").is_some_and(|href| USER_PATHS.iter().any(|path| has_user_in(href, path)));
    let is_account_page = node.attr("href").is_some_and(|href| href.contains("login") || href.contains("register"));
    (node.has_class(&["username", "username-coloured"]) || links_to_user) && !is_account_page
}

/// Returns the names in the text of a byline.
pub fn from_text(byline: &str) -> Vec<String> {
    // A date or an affiliation usually follows these separators.
    let byline = byline.split(['|', '•', '·', '(']).next().unwrap_or_default().trim();
    let byline = byline.split(" - ").next().unwrap_or_default();
    let mut list = strip_byline_prefix(byline).to_owned();
    for conjunction in CONJUNCTIONS {
        list = list.replace(conjunction, ",");
    }

    let mut names = Vec::new();
    for part in list.split([',', ';']).filter_map(non_blank_text) {
        // A degree or a job can only follow a name, so the first name is not tested for being one.
        if looks_like_name(&part) && (names.is_empty() || !is_degree_or_job(&part)) {
            names.push(part);
        }
    }
    names
}

fn strip_byline_prefix(byline: &str) -> &str {
    for prefix in BYLINE_PREFIXES {
        if let Some((start, names)) = byline.split_at_checked(prefix.len())
            && start.eq_ignore_ascii_case(prefix)
        {
            return names;
        }
    }
    byline
}

/// Returns whether the text could be a name, rather than a URL, an address, a date or a sentence.
fn looks_like_name(text: &str) -> bool {
    text.len() < NAME_LENGTH_LIMIT
        && !text.contains(['/', '@'])
        && !text.contains(char::is_numeric)
        && text.split(' ').count() <= MAX_NAME_WORDS
}

fn is_degree_or_job(text: &str) -> bool {
    text.len() <= MAX_DEGREE_LENGTH || JOB_WORDS.occur_in(&text.to_lowercase())
}
