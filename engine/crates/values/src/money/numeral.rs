//! Finds numerals, which are runs of digits and separators, and works out which separator is the decimal mark.
//! The text must first go through [`with_ascii_digits`].

use super::currency;

/// The number of digits in a group of thousands.
const GROUP_DIGITS: usize = 3;

/// The number of digits in an amount's cents.
const CENT_DIGITS: usize = 2;

/// The separators that may be either a decimal mark or a separator of thousands.
const MARKS: [char; 2] = ['.', ','];

/// A run of digits and separators, and the text around it.
pub struct Numeral<'a> {
    /// All of the text before the run.
    pub before: &'a str,
    /// The run itself, such as `1,299.50`.
    pub digits: &'a str,
    /// All of the text after the run.
    pub after: &'a str,
}

/// Returns `text` with the digits and separators of other scripts replaced by their ASCII forms.
pub fn with_ascii_digits(text: &str) -> String {
    text.chars().map(to_ascii_form).collect()
}

/// Returns the ASCII form of a digit or a separator. Any other character is returned unchanged.
fn to_ascii_form(c: char) -> char {
    /// The digit zero in Arabic, Persian, Devanagari, Bengali and Thai. The other nine digits follow each.
    const ZEROS: [u32; 5] = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50];
    /// The distance from an ASCII character to its full-width form.
    const FULL_WIDTH_OFFSET: u32 = 0xfee0;
    const ARABIC_DECIMAL_MARK: char = '\u{66b}';
    const ARABIC_THOUSANDS_SEPARATOR: char = '\u{66c}';

    match c {
        // Most text is below the first of the zeros.
        '\0'..='\u{65f}' => c,
        '，'..='９' => char::from((u32::from(c) - FULL_WIDTH_OFFSET) as u8),
        ARABIC_DECIMAL_MARK => '.',
        ARABIC_THOUSANDS_SEPARATOR => ',',
        _ => {
            for zero in ZEROS {
                if let Some(offset) = u32::from(c).checked_sub(zero)
                    && let Some(digit) = char::from_digit(offset, 10)
                {
                    return digit;
                }
            }
            c
        }
    }
}

/// Returns the numerals in `text`, from left to right.
pub fn numerals(text: &str) -> impl Iterator<Item = Numeral<'_>> {
    let mut position = 0;
    std::iter::from_fn(move || {
        let numeral = next_numeral(text, position)?;
        position = text.len() - numeral.after.len();
        Some(numeral)
    })
}

/// Returns the first numeral whose first digit is at or after the byte `position`.
fn next_numeral(text: &str, position: usize) -> Option<Numeral<'_>> {
    let first_digit = position + text[position..].find(|c: char| c.is_ascii_digit())?;
    let first_group_len = count_leading_digits(&text[first_digit..]);
    let starts_at_point = ends_with_decimal_point(&text[..first_digit]);

    let start = if starts_at_point { first_digit - 1 } else { first_digit };
    let mut end = first_digit + first_group_len;
    let mut spaces_may_group = first_group_len <= GROUP_DIGITS && !starts_at_point;
    let mut cents_may_follow = true;

    // Each turn takes one separator and the group of digits after it.
    while let Some(separator) = text[end..].chars().next() {
        let mut group_start = end + separator.len_utf8();
        let mut group_len = count_leading_digits(&text[group_start..]);
        match separator {
            '.' | ',' if group_len > 0 => spaces_may_group = false,
            // Cents that have their own HTML element often come after a space, as in "7. 45".
            '.' | ',' if cents_may_follow && text[group_start..].strip_prefix(' ').is_some_and(starts_with_cents) => {
                group_start += 1;
                group_len = CENT_DIGITS;
            }
            ' ' | '\u{a0}' | '\u{2009}' | '\u{202f}' | '\'' | '’' if group_len == GROUP_DIGITS && spaces_may_group => {
            }
            _ => break,
        }
        end = group_start + group_len;
        cents_may_follow = group_len == GROUP_DIGITS;
    }

    Some(Numeral { before: &text[..start], digits: &text[start..end], after: &text[end..] })
}

fn count_leading_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// Whether the text before a digit ends with a decimal point, as in "$.99" but not in "Rs.99" or "from...99".
fn ends_with_decimal_point(text: &str) -> bool {
    let Some(before_point) = text.strip_suffix('.') else {
        return false;
    };
    !before_point.ends_with(|c: char| c.is_alphanumeric() || c == '.')
}

/// Whether `text` starts with two digits that are not the start of something else, such as "12 left" or "15%".
fn starts_with_cents(text: &str) -> bool {
    if count_leading_digits(text) != CENT_DIGITS {
        return false;
    }
    let following = text[CENT_DIGITS..].trim_start();
    following.is_empty() || following.starts_with('*') || currency::at_start(following).is_some()
}

impl Numeral<'_> {
    /// Returns the number, without a sign. It is `None` for a date or a version, and for a number too large for `f64`.
    ///
    /// A separator that could be either a decimal mark or a separator of thousands is a decimal mark only if it is
    /// `usual_mark`.
    pub fn value(&self, usual_mark: Option<char>) -> Option<f64> {
        let mark_index = self.decimal_mark_index(usual_mark);

        // The whole part of a date, a version or an IP address does not end in a group of three digits.
        let whole_end = mark_index.unwrap_or(self.digits.len());
        let whole = self.digits[..whole_end].trim_start_matches('.');
        if let Some((_, last_group)) = whole.rsplit_once(MARKS)
            && last_group.len() != GROUP_DIGITS
        {
            return None;
        }

        let mut normalized = String::new();
        for (index, c) in self.digits.char_indices() {
            if Some(index) == mark_index {
                normalized.push('.');
            } else if c.is_ascii_digit() {
                normalized.push(c);
            }
        }

        let number: f64 = normalized.parse().ok()?;
        if number.is_finite() { Some(number) } else { None }
    }

    /// Returns the byte index of the decimal mark in `digits`. Only the last point or comma can be one.
    fn decimal_mark_index(&self, usual_mark: Option<char>) -> Option<usize> {
        let index = self.digits.rfind(MARKS)?;
        let mark = char::from(self.digits.as_bytes()[index]);
        let whole = &self.digits[..index];
        let fraction = self.digits[index + 1..].trim_start();

        let is_decimal_mark = if whole.contains(mark) {
            // A repeated mark separates thousands, unless too few digits follow it.
            fraction.len() < GROUP_DIGITS
        } else {
            let has_other_separator = !whole.bytes().all(|byte| byte.is_ascii_digit());
            let could_separate_thousands =
                fraction.len() == GROUP_DIGITS && (1..=GROUP_DIGITS).contains(&whole.len()) && !whole.starts_with('0');
            has_other_separator || !could_separate_thousands || usual_mark == Some(mark)
        };
        if is_decimal_mark { Some(index) } else { None }
    }

    /// Adds to `value`, the numeral's own value, any cents that follow a euro sign. France writes prices as "19€99".
    pub fn with_cents(&self, value: f64) -> f64 {
        let Some(after_sign) = self.after.trim_start().strip_prefix('€') else {
            return value;
        };
        let after_sign = after_sign.trim_start();

        let has_decimals = value.fract() != 0.0 || self.digits.contains(',');
        // In "19€ 25€" the two digits are another price.
        if has_decimals || !starts_with_cents(after_sign) || after_sign.contains('€') {
            return value;
        }

        // Parsing gives the nearest `f64`, which adding hundredths would not always do.
        let cents = &after_sign[..CENT_DIGITS];
        format!("{value}.{cents}").parse().unwrap_or(value)
    }
}
