//! Reads people's names from a byline such as "By Ann Lee and Bo Chan, staff writers | 4 March".

use reading::tree::{Tree, non_blank_text};
use reading::words::Phrases;

use crate::boilerplate::{DATE, Labels};

/// The words for "by" that can start a byline, in English, German, French, Spanish, Portuguese, Italian and Dutch.
const BYLINE_PREFIXES: [&str; 9] = ["by ", "by: ", "written by ", "posted by ", "von ", "par ", "por ", "di ", "door "];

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
    let links = tree.span(byline).filter(|&index| tree[index].tag == "a");
    let linked_names: Vec<String> = links.flat_map(|link| from_text(&tree.text(link))).collect();
    if !linked_names.is_empty() {
        return linked_names;
    }

    let is_date = |index: usize| labels.has(index, DATE) || tree[index].tag == "time";
    from_text(&tree.text_without(byline, is_date))
}

/// Returns the names in the text of a byline.
pub fn from_text(byline: &str) -> Vec<String> {
    // A date or an affiliation usually follows these separators.
    let byline = byline.split(['|', '•', '·', '(']).next().unwrap_or_default().trim();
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
