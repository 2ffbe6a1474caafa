//! Finds an article's title and its heading, by comparing the headings on the page with the titles that it declares.

use crate::tree::{Tree, non_blank_text};
use crate::words::{similarity, title_words};

/// Headings below `<h3>` are never taken for the article's heading.
const MAX_HEADING_LEVEL: usize = 3;

/// This is added to the score of an `<h1>` that has at least [`MIN_WORDS_FOR_H1_BONUS`] words.
const H1_BONUS: f64 = 0.3;
/// A shorter `<h1>` is often the name of the site or of a section.
const MIN_WORDS_FOR_H1_BONUS: usize = 3;

/// The lowest score for an `<h1>`. The bonus alone reaches it.
const MIN_H1_SCORE: f64 = 0.3;
/// The lowest score for an `<h2>` or an `<h3>`.
const MIN_SUBHEADING_SCORE: f64 = 0.6;

/// The heading's text is preferred to a declared headline if their similarity is above this.
const MIN_TITLE_SIMILARITY: f64 = 0.3;

/// The separators that sites put between a title and their own name, in the order in which they are tried.
const SITE_NAME_SEPARATORS: [&str; 5] = [" | ", " - ", " – ", " — ", " :: "];

/// The titles that a page declares in its markup.
pub struct DeclaredTitles {
    /// The headline of the schema.org article.
    pub headline: Option<String>,
    /// The title for social networks, from Open Graph or Twitter tags.
    pub social: Option<String>,
    /// The text of `<title>`.
    pub document: Option<String>,
}

/// The heading that shows the article's title.
#[derive(Clone, Copy)]
pub struct Heading {
    /// The index of the heading's element.
    pub index: usize,
    /// The similarity of its text to the closest declared title, from 0 to 1.
    similarity: f64,
    /// Its score in whole tenths, so that headings with nearly equal scores tie.
    rank: u32,
}

impl DeclaredTitles {
    /// Returns the heading that best matches a declared title. A tie goes to the earlier heading.
    pub fn find_heading(&self, tree: &Tree) -> Option<Heading> {
        let declared = [&self.headline, &self.social, &self.document];
        let titles: Vec<Vec<String>> = declared.into_iter().flatten().map(|title| title_words(title)).collect();

        let mut best: Option<Heading> = None;
        for index in 0..tree.len() {
            let Some(heading) = score_heading(tree, index, &titles) else { continue };
            if best.is_none_or(|best| heading.rank > best.rank) {
                best = Some(heading);
            }
        }
        best
    }

    /// Chooses the article's title. The heading's text comes first if it resembles a declared title, or if only
    /// `<title>` declares one. Then come the headline, the social title and `<title>`.
    pub fn into_title(self, tree: &Tree, heading: Option<Heading>) -> Option<String> {
        let has_article_title = self.headline.is_some() || self.social.is_some();
        if let Some(heading) = heading
            && (heading.similarity > MIN_TITLE_SIMILARITY || !has_article_title)
            && let Some(text) = non_blank_text(&tree.text(heading.index))
        {
            return Some(text);
        }
        if self.headline.is_some() {
            return self.headline;
        }
        let title = self.social.or(self.document)?;
        Some(strip_site_name(&title).to_owned())
    }
}

/// Scores the node against the words of each of `titles`. Returns `None` if it cannot be the article's heading.
fn score_heading(tree: &Tree, index: usize, titles: &[Vec<String>]) -> Option<Heading> {
    let level = tree[index].heading_level()?;
    if level > MAX_HEADING_LEVEL {
        return None;
    }

    let words = title_words(&tree.text(index));
    let similarity = titles.iter().map(|title| similarity(&words, title)).fold(0.0, f64::max);
    let mut score = similarity;
    if level == 1 && words.len() >= MIN_WORDS_FOR_H1_BONUS {
        score += H1_BONUS;
    }

    let min_score = if level == 1 { MIN_H1_SCORE } else { MIN_SUBHEADING_SCORE };
    if score < min_score {
        return None;
    }
    Some(Heading { index, similarity, rank: (score * 10.0) as u32 })
}

/// Removes the site's name from a title. The name is taken to be the shorter side of the last separator.
fn strip_site_name(title: &str) -> &str {
    for separator in SITE_NAME_SEPARATORS {
        if let Some((before, after)) = title.rsplit_once(separator) {
            return if before.len() >= after.len() { before } else { after };
        }
    }
    title
}
