//! Reads the rating and the number of reviews that a page shows beside the product's heading.

use reading::tree::Node;
use reading::words::Phrases;

use crate::layout::{Layout, hints};
use crate::product::{parse_count, parse_rating};

/// A rating or a count that is at least this far from the heading is about something else, such as the seller.
const DISTANCE_LIMIT: f64 = 1.1;
/// The length from which a text is too long to be a rating or a count.
const LENGTH_LIMIT: usize = 60;
/// The words between a rating and the best rating.
const SCALE_WORDS: [&str; 8] = ["out", "of", "/", "von", "sur", "de", "su", "van"];
/// The classes that give a whole number of stars, from one to five.
const STAR_CLASSES: [&str; 5] = ["One", "Two", "Three", "Four", "Five"];
/// The words that follow a number of reviews.
static REVIEW_WORDS: Phrases = Phrases::new(
    "review|reviews|rating|ratings|customer review|customer reviews|product ratings|bewertung|bewertungen|\
    sternebewertungen|kundenbewertungen|avis|évaluation|évaluations|opiniones|reseñas|valoraciones|recensioni|voti|\
    avaliações|beoordelingen|opinii|отзывов|отзыва",
);

/// Returns the first rating out of five, such as "4.5 out of 5", in an element that is named as a rating. It may be
/// hidden, because most pages draw stars in its place.
pub fn rating(layout: &Layout) -> Option<f64> {
    near_elements(layout).filter(|&index| layout.has_hint(index, hints::RATING)).find_map(|index| {
        let node = &layout.tree[index];
        let mut labels = ["aria-label", "title", "alt"].into_iter().filter_map(|name| node.attr(name));
        labels.find_map(rating_in_text).or_else(|| rating_in_text(&layout.tree.text(index))).or_else(|| stars(node))
    })
}

/// Returns the number in the first text such as "12 reviews".
pub fn count(layout: &Layout) -> Option<u64> {
    let mut elements = near_elements(layout).filter(|&index| layout.text_length(index) > 0 && !layout.is_hidden(index));
    elements.find_map(|index| {
        let text = layout.tree.text(index).to_lowercase();
        let text = text.trim_matches(['(', ')', ' ']);
        let (number, words) = text.split_at(text.find(char::is_alphabetic)?);
        if REVIEW_WORDS.contains(words) { parse_count(number) } else { None }
    })
}

/// Returns the first few short elements near the heading.
fn near_elements(layout: &Layout) -> impl Iterator<Item = usize> {
    const MAX_ELEMENTS: usize = 500;
    const MAX_NODES: usize = 60;

    let is_near = |&index: &usize| {
        !layout.tree[index].is_text()
            && !layout.is_unrelated(index)
            && layout.text_length(index) < LENGTH_LIMIT
            && layout.tree.span(index).len() <= MAX_NODES
            && layout.distance(index) < DISTANCE_LIMIT
    };
    (0..layout.tree.len()).filter(is_near).take(MAX_ELEMENTS)
}

fn rating_in_text(text: &str) -> Option<f64> {
    const BEST_RATING: f64 = 5.0;

    let text = text.to_lowercase().replace('/', " / ");
    let mut words = text.split_whitespace().peekable();
    let rating = words.find_map(parse_rating)?;
    words.next_if(|word| SCALE_WORDS.contains(word))?;
    let best = words.find(|word| !SCALE_WORDS.contains(word)).and_then(parse_rating)?;
    (best == BEST_RATING && rating <= best).then_some(rating)
}

/// Reads the classes `star-rating Four`, which django-oscar writes.
fn stars(node: &Node) -> Option<f64> {
    let (_, stars) = STAR_CLASSES.into_iter().zip(1..).find(|(class, _)| node.has_class(&[class]))?;
    Some(f64::from(stars))
}
