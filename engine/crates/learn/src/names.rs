//! Judges the classes and ids in markup. A name that says what an element is outlasts one that a build tool has made
//! up, or that only says how the element looks.

/// The prefixes with which libraries of styles mark the classes that they generate.
const GENERATED_PREFIXES: [&str; 7] = ["css-", "sc-", "jsx-", "svelte-", "astro-", "emotion-", "ng-"];

/// The first words of classes that set a look or a passing state, as those of Tailwind and Bootstrap do.
const STYLE_WORDS: &str = "absolute active align alt bg block bold border center clear clearfix col color d even first \
    fl flex float font fr fs fw gap grid h has hidden inline is items justify large last leading left m max mb me min \
    ml mr ms mt mx my odd overflow p pb pl pr pt pull px py relative right rounded row selected shadow small space \
    text tracking truncate tw u uppercase w";

/// Words that say nothing about what an element holds.
const VAGUE_WORDS: &str = "a and box container data div inner item of outer span text the value wrap wrapper";

/// The words with which a class says that an element is an advertisement.
const ADVERTISEMENT_WORDS: &str = "ad ads advert advertisement sponsored";

/// Returns whether a class says that an element is an advertisement.
pub fn is_advertisement(class: &str) -> bool {
    words(class).iter().any(|word| is_listed(ADVERTISEMENT_WORDS, word))
}

/// Returns the words of a name in lower case: `productPrice_now` gives `product`, `price` and `now`.
pub fn words(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut follows_lower_case = false;
    for c in name.chars() {
        if !c.is_alphabetic() || (follows_lower_case && c.is_uppercase()) {
            words.push(String::new());
        }
        if c.is_alphabetic()
            && let Some(word) = words.last_mut()
        {
            word.extend(c.to_lowercase());
        }
        follows_lower_case = c.is_lowercase();
    }
    words.retain(|word| !word.is_empty());
    words
}

/// Returns whether a list of words, separated by spaces, has this one.
pub fn is_listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// Returns whether a name seems to have been made up by a program, or to hold the number of one item.
pub fn is_generated(name: &str) -> bool {
    let has_prefix = GENERATED_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    has_prefix || without_hash(name).is_some() || name.split(['-', '_']).any(is_random)
}

/// Returns a class of CSS Modules, such as `Price_now__ysgt2`, without its hash. It is `None` for any other name.
fn without_hash(name: &str) -> Option<&str> {
    let (written, hash) = name.split_once("__")?;
    let is_word = hash.chars().all(|c| c.is_lowercase() || c == '-');
    (written.contains('_') && hash.len() == 5 && !is_word).then_some(written)
}

fn is_random(part: &str) -> bool {
    let digit_count = part.bytes().filter(u8::is_ascii_digit).count();
    let letters = part.trim_end_matches(|c: char| c.is_ascii_digit());
    let has_inner_digit = letters.bytes().any(|byte| byte.is_ascii_digit());
    let has_no_vowel =
        letters.len() >= 5 && letters.is_ascii() && !letters.to_lowercase().contains(|c| "aeiouy".contains(c));
    let has_tiny_words = letters.len() >= 5 && 5 * words(letters).len() >= 2 * letters.len();
    digit_count >= 3 || has_inner_digit || has_no_vowel || has_tiny_words
}

/// Returns the start of a generated name that a person wrote, such as `Price_now` in `Price_now__3xYz1`.
pub fn stable_prefix(name: &str) -> Option<&str> {
    let written_length: usize = name.split(['-', '_']).take_while(|part| !is_random(part)).map(|it| it.len() + 1).sum();
    let prefix = without_hash(name).or(name.get(..written_length))?.trim_end_matches(['-', '_']);
    (prefix.len() >= 5 && !is_generated(prefix)).then_some(prefix)
}

/// Returns whether a class only sets how an element looks.
pub fn is_style(class: &str) -> bool {
    let words = words(class);
    let starts_with_style = words.first().is_none_or(|first| is_listed(STYLE_WORDS, first));
    starts_with_style || class.contains([':', '[', '/', '.']) || words.iter().all(|word| word.len() < 3)
}

/// The words that say what a field holds: those of its name, and of the selector that it had.
#[derive(Default)]
pub struct Topic(Vec<String>);

impl Topic {
    /// Collects the words of these texts.
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut words: Vec<String> = texts.into_iter().flat_map(words).collect();
        words.retain(|word| word.len() >= 3 && !is_listed(VAGUE_WORDS, word));
        for word in &mut words {
            if word.len() > 3 && word.ends_with('s') {
                word.pop();
            }
        }
        Self(words)
    }

    /// Returns whether a name or a label has one of the words.
    pub fn is_in(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        self.0.iter().any(|word| text.contains(word))
    }

    /// Returns whether one of the words is in a list that is separated by spaces.
    pub fn has_any(&self, list: &str) -> bool {
        self.0.iter().any(|word| is_listed(list, word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_names_are_told_from_written_ones() {
        for name in
            ["css-1x2y3z", "sc-bdVaJa", "kXpQzW", "_3xYz1", "post-18342", "Price_now__a8Fk2", "xkcdq", "a_part__ysgt2"]
        {
            assert!(is_generated(name), "{name}");
        }
        for name in ["price", "product-title", "lblPrice", "productTitle", "h1", "address2", "wprm-recipe-name"] {
            assert!(!is_generated(name), "{name}");
        }
    }

    #[test]
    fn the_written_start_of_a_generated_name_is_kept() {
        assert_eq!(stable_prefix("Price_now__a8Fk2"), Some("Price_now"));
        assert_eq!(stable_prefix("css-1x2y3z"), None);
        assert_eq!(stable_prefix("price"), None);
    }
}
