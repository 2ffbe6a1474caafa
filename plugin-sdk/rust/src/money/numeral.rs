//! Finding runs of digits and separators, and telling which separator is the decimal mark.

use super::currency;

/// A run of digits and separators, and the text around it.
pub struct Numeral<'a> {
    pub before: &'a str,
    pub digits: &'a str,
    pub after: &'a str,
}

pub fn with_ascii_digits(text: &str) -> String {
    // Arabic, Persian, Devanagari, Bengali and Thai.
    const ZEROS: [u32; 5] = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50];
    let narrow = |c: char| match c {
        '\0'..='\u{65f}' => c,
        '，'..='９' => char::from((u32::from(c) - 0xfee0) as u8),
        '\u{66b}' => '.',
        '\u{66c}' => ',',
        _ => ZEROS.iter().find_map(|zero| char::from_digit(u32::from(c).checked_sub(*zero)?, 10)).unwrap_or(c),
    };
    text.chars().map(narrow).collect()
}

fn leading_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

pub fn numerals(text: &str) -> impl Iterator<Item = Numeral<'_>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let mut start = end + text[end..].find(|c: char| c.is_ascii_digit())?;
        let first_group = leading_digits(&text[start..]);
        end = start + first_group;
        // "$.99" starts at its point; "Rs.99" and "from...99" do not.
        let bare_fraction = text[..start]
            .strip_suffix('.')
            .is_some_and(|rest| !rest.ends_with(|c: char| c.is_alphanumeric() || c == '.'));
        start -= usize::from(bare_fraction);
        let (mut spaces_may_group, mut last_group) = (first_group <= 3 && !bare_fraction, 3);
        while let Some(separator) = text[end..].chars().next() {
            let mut next = end + separator.len_utf8();
            let mut group = leading_digits(&text[next..]);
            match separator {
                '.' | ',' if group > 0 => spaces_may_group = false,
                // Cents in an element of their own often come with a space.
                '.' | ',' if last_group == 3 && text[next..].strip_prefix(' ').is_some_and(is_cents) => {
                    (next, group) = (next + 1, 2)
                }
                ' ' | '\u{a0}' | '\u{2009}' | '\u{202f}' | '\'' | '’' if group == 3 && spaces_may_group => {}
                _ => break,
            }
            (end, last_group) = (next + group, group);
        }
        Some(Numeral { before: &text[..start], digits: &text[start..end], after: &text[end..] })
    })
}

/// Whether this starts with two digits that are not the start of something else, such as "12 left" or "15%".
fn is_cents(text: &str) -> bool {
    let rest = text.get(2..).unwrap_or_default().trim_start();
    leading_digits(text) == 2 && (rest.is_empty() || rest.starts_with('*') || currency::at_start(rest).is_some())
}

impl Numeral<'_> {
    /// `usual_mark` is taken for the decimal mark where it could be either that or a grouping of thousands.
    pub fn value(&self, usual_mark: Option<char>) -> Option<f64> {
        let digits = self.digits;
        let decimal_mark = digits.rfind(['.', ',']).filter(|&at| {
            let (whole, mark, fraction) =
                (&digits[..at], char::from(digits.as_bytes()[at]), digits[at + 1..].trim_start());
            let already_grouped = !whole.bytes().all(|byte| byte.is_ascii_digit());
            let could_group = fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
            match whole.contains(mark) {
                true => fraction.len() < 3,
                false => already_grouped || !could_group || usual_mark == Some(mark),
            }
        });
        // A date, a version or an address does not end its whole part in a group of three.
        let whole = digits[..decimal_mark.unwrap_or(digits.len())].trim_start_matches('.');
        if whole.rfind(['.', ',']).is_some_and(|at| whole.len() - at != 4) {
            return None;
        }
        let kept =
            |(at, c): (usize, char)| if Some(at) == decimal_mark { Some('.') } else { c.is_ascii_digit().then_some(c) };
        digits
            .char_indices()
            .filter_map(kept)
            .collect::<String>()
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
    }

    /// "19€99" is how prices are written in France.
    pub fn with_cents(&self, whole: f64) -> f64 {
        let cents = self.after.trim_start().strip_prefix('€').map(str::trim_start).filter(|rest| is_cents(rest));
        let cents = cents.filter(|rest| whole.fract() == 0.0 && !self.digits.contains(',') && !rest.contains('€'));
        cents.and_then(|cents| format!("{whole}.{}", &cents[..2]).parse().ok()).unwrap_or(whole)
    }
}
