//! Splits the text of a date into numbers and words. Each token keeps the text after it, so punctuation is not lost.

/// The first code point of the Chinese, Japanese and Korean blocks, whose characters are words and not letters.
const CJK_START: char = '\u{2e80}';

/// Any text after this many tokens is ignored.
const MAX_TOKENS: usize = 200;

/// The shortest abbreviation of a month's name that is recognised, in characters.
const MIN_MONTH_LETTERS: usize = 3;

/// Words that can stand between the parts of a date: ordinal endings, "of" and "the", and the `T` of ISO 8601.
const FILLER_WORDS: [&str; 10] = ["st", "nd", "rd", "th", "er", "of", "de", "del", "the", "t"];

/// The names of each month in English, German, French, Spanish, Italian, Portuguese, Dutch, Swedish, Polish, Turkish
/// and Russian.
const MONTHS: [&str; 12] = [
    "january januar jänner janvier enero gennaio janeiro januari stycznia ocak января январь",
    "february februar février febrero febbraio fevereiro februari lutego şubat февраля февраль",
    "march märz mars marzo março maart mrt marca mart марта",
    "april avril abril aprile kwietnia nisan апреля апрель",
    "may mai mayo maggio maio mei maj maja mayıs мая май",
    "june juni juin junio giugno junho czerwca haziran июня июнь",
    "july juli juillet julio luglio julho lipca temmuz июля июль",
    "august août agosto augustus augusti sierpnia ağustos августа",
    "september septembre septiembre settembre setembro września eylül сентября сентябрь",
    "october oktober octobre octubre ottobre outubro października ekim октября октябрь",
    "november novembre noviembre novembro listopada kasım ноября ноябрь",
    "december dezember décembre diciembre dicembre dezembro grudnia aralık декабря декабрь",
];

/// A run of digits or a run of letters.
pub struct Token<'a> {
    /// The digits or letters.
    pub text: &'a str,
    /// All the input that follows the token.
    pub following: &'a str,
    /// The character directly before the token, if there is one.
    pub previous: Option<char>,
}

impl Token<'_> {
    /// Returns the token's value if it is a number of at most `max_digits` digits.
    pub fn number(&self, max_digits: usize) -> Option<i64> {
        if self.text.len() > max_digits {
            return None;
        }
        self.text.parse().ok()
    }

    /// Returns the token's value if it is a plausible four-digit year.
    pub fn year(&self) -> Option<i64> {
        self.number(4).filter(|year| (1000..3000).contains(year))
    }

    /// Reads exactly two digits as a year from 1970 to 2069.
    pub fn two_digit_year(&self) -> Option<i64> {
        if self.text.len() != 2 {
            return None;
        }
        let year = self.number(2)?;
        Some(if year >= 70 { 1900 + year } else { 2000 + year })
    }

    /// Returns the number, from 1, of the first month with a name that starts with this token.
    pub fn month(&self) -> Option<i64> {
        if self.text.chars().count() < MIN_MONTH_LETTERS {
            return None;
        }
        let index = MONTHS.iter().position(|names| names.split(' ').any(|name| name.starts_with(self.text)))?;
        Some(index as i64 + 1)
    }

    /// Returns whether the next character is one that separates the parts of a numeric date. These include the Chinese,
    /// Japanese and Korean signs for "year" and "month".
    pub fn is_followed_by_separator(&self) -> bool {
        self.following.starts_with(['-', '/', '.', '年', '月', '년', '월'])
    }
}

/// Returns the numbers and words in `text`, without the filler words.
pub fn tokenize(mut text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut previous = None;
    while tokens.len() < MAX_TOKENS {
        let Some(start) = text.find(|c: char| c.is_ascii_digit() || is_letter(c)) else { break };
        previous = text[..start].chars().next_back().or(previous);
        text = &text[start..];

        let end = if text.starts_with(|c: char| c.is_ascii_digit()) {
            text.find(|c: char| !c.is_ascii_digit())
        } else {
            text.find(|c: char| !is_letter(c))
        };
        let (token, following) = text.split_at(end.unwrap_or(text.len()));
        if !FILLER_WORDS.contains(&token) {
            tokens.push(Token { text: token, following, previous });
        }
        previous = token.chars().next_back();
        text = following;
    }
    tokens
}

/// Returns whether `c` can be part of a word. CJK characters cannot, because they act as separators in `2026年3月4日`.
fn is_letter(c: char) -> bool {
    c.is_alphabetic() && c < CJK_START
}
