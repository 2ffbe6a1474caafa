//! Numbers and prices as people write them. Text with no number gives `None`, never zero.

/// The first number in `text`, with its sign.
///
/// Digits may be grouped by commas, points, spaces or apostrophes. A lone point is a decimal point, and a lone comma is
/// one too unless exactly three digits follow it.
///
/// ```
/// # use scrape_plugin_sdk::parse_number;
/// assert_eq!(parse_number("4.5 out of 5"), Some(4.5));
/// assert_eq!(parse_number("1,204 reviews"), Some(1204.0));
/// ```
pub fn parse_number(text: &str) -> Option<f64> {
    let text = &with_ascii_digits(text);
    let numeral = numerals(text).next()?;
    let magnitude = value(numeral.digits, LonePoint::Decimal)?;
    // A hyphen that joins a word to a number, as in "A-4", is no minus sign.
    let negative = numeral
        .before
        .trim_end_matches(is_currency_symbol)
        .strip_suffix(['-', '−'])
        .is_some_and(|rest| !rest.ends_with(char::is_alphanumeric));
    Some(if negative { -magnitude } else { magnitude })
}

/// The price in `text`: the first amount beside a currency, or else the first amount. Percentages are passed over.
///
/// A lone point or comma before exactly three digits groups thousands, so `1.299 €` is 1299.
///
/// ```
/// # use scrape_plugin_sdk::parse_price;
/// assert_eq!(parse_price("Save 20%! Now £7.99"), Some(7.99));
/// assert_eq!(parse_price("1.299,50 €"), Some(1299.5));
/// assert_eq!(parse_price("Call us"), None);
/// ```
pub fn parse_price(text: &str) -> Option<f64> {
    let text = &with_ascii_digits(text);
    let amounts = || numerals(text).filter(|numeral| !numeral.after.trim_start().starts_with('%'));
    let amount = amounts().find(Numeral::has_currency).or_else(|| amounts().next())?;
    let whole = value(amount.digits, LonePoint::MayGroup)?;
    // "19€99" is how prices are written in France.
    let cents = amount.after.strip_prefix(is_currency_symbol).and_then(|rest| numerals(rest).next());
    match cents.filter(|cents| cents.before.is_empty() && cents.digits.len() == 2 && whole.fract() == 0.0) {
        Some(cents) => format!("{whole}.{}", cents.digits).parse().ok(),
        None => Some(whole),
    }
}

fn is_currency_symbol(c: char) -> bool {
    matches!(c, '$' | '¢'..='¥' | '฿' | '\u{20a0}'..='\u{20c0}' | '＄' | '￠' | '￡' | '￥')
}

/// East Asian pages write digits and separators in full width.
fn with_ascii_digits(text: &str) -> String {
    let narrow = |c| if ('，'..='９').contains(&c) { char::from((u32::from(c) - 0xfee0) as u8) } else { c };
    text.chars().map(narrow).collect()
}

/// A run of digits and separators, and the text around it.
struct Numeral<'a> {
    before: &'a str,
    digits: &'a str,
    after: &'a str,
}

const CURRENCY_WORDS: &[&str] = &[
    "AED", "ARS", "AUD", "BGN", "BRL", "CAD", "CHF", "CLP", "CNY", "COP", "CZK", "DKK", "EUR", "GBP", "HKD", "HUF",
    "IDR", "ILS", "INR", "JPY", "KRW", "KWD", "MXN", "MYR", "NOK", "NZD", "PHP", "PLN", "RON", "RUB", "SAR", "SEK",
    "SGD", "THB", "TRY", "TWD", "UAH", "USD", "VND", "ZAR", "Fr", "Ft", "Kč", "kr", "lei", "RM", "Rp", "Rs", "TL",
    "zł", "грн", "лв", "руб", "円", "元", "원",
];

impl Numeral<'_> {
    fn has_currency(&self) -> bool {
        let before = self.before.trim_end().trim_end_matches('.');
        let after = self.after.trim_start();
        let words =
            [before.rsplit(|c: char| !c.is_alphabetic()).next(), after.split(|c: char| !c.is_alphabetic()).next()];
        // In "2 $5.00" the symbol belongs to the second amount.
        let touches_symbol = self.after.starts_with(is_currency_symbol);
        let symbol_after =
            after.strip_prefix(is_currency_symbol).is_some_and(|rest| !rest.starts_with(char::is_numeric));
        before.ends_with(is_currency_symbol)
            || touches_symbol
            || symbol_after
            || words.iter().flatten().any(|word| CURRENCY_WORDS.contains(word))
    }
}

fn numerals(text: &str) -> impl Iterator<Item = Numeral<'_>> {
    let digits_at = |at: usize| text[at..].bytes().take_while(u8::is_ascii_digit).count();
    let mut end = 0;
    std::iter::from_fn(move || {
        let mut start = end + text[end..].find(|c: char| c.is_ascii_digit())?;
        let first_group = digits_at(start);
        end = start + first_group;
        // "$.99" starts at its point; "Rs.99" does not.
        let bare_fraction = text[..start]
            .strip_suffix('.')
            .is_some_and(|rest| !rest.ends_with(|c: char| c.is_alphanumeric() || c == '.'));
        start -= usize::from(bare_fraction);
        let mut spaces_may_group = first_group <= 3 && !bare_fraction;
        while let Some(separator) = text[end..].chars().next() {
            let next = end + separator.len_utf8();
            let group = digits_at(next);
            match separator {
                '.' | ',' if group > 0 => spaces_may_group = false,
                ' ' | '\u{a0}' | '\u{2009}' | '\u{202f}' | '\'' | '’' if group == 3 && spaces_may_group => {}
                _ => break,
            }
            end = next + group;
        }
        Some(Numeral { before: &text[..start], digits: &text[start..end], after: &text[end..] })
    })
}

/// How to read the point in `1.299`.
#[derive(PartialEq)]
enum LonePoint {
    Decimal,
    MayGroup,
}

fn value(digits: &str, lone_point: LonePoint) -> Option<f64> {
    let decimal_mark = digits.rfind(['.', ',']).filter(|&at| {
        let (whole, mark, fraction) = (&digits[..at], &digits[at..=at], &digits[at + 1..]);
        let already_grouped = !whole.bytes().all(|byte| byte.is_ascii_digit());
        let could_group = fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
        !whole.contains(mark) && (already_grouped || !could_group || (mark == "." && lone_point == LonePoint::Decimal))
    });
    let plain: String = digits
        .char_indices()
        .filter_map(|(at, c)| if Some(at) == decimal_mark { Some('.') } else { c.is_ascii_digit().then_some(c) })
        .collect();
    plain.parse().ok().filter(|number: &f64| number.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prices_are_read_in_the_usual_locales() {
        for (text, price) in [
            ("$1,299.50", 1299.5),
            ("1.299,50 €", 1299.5),
            ("2\u{202f}450,75\u{a0}zł", 2450.75),
            ("CHF 3’100.25", 3100.25),
            ("₹2,34,567", 234_567.0),
            ("¥9,800", 9800.0),
            ("1.299 €", 1299.0),
            ("1.234.567 ₫", 1_234_567.0),
            ("0.125 KWD", 0.125),
            ("Rs.99", 99.0),
            ("$.99", 0.99),
            ("49,-", 49.0),
            ("12,5", 12.5),
            ("15% off: 8.50", 8.5),
            ("2 for $5", 5.0),
            ("Pack of 2 $5.00", 5.0),
            ("3 left, 12 EUR", 12.0),
            ("$10.00 120 sold", 10.0),
            ("19€99", 19.99),
            ("１，９８０円", 1980.0),
            ("$0.00", 0.0),
        ] {
            assert_eq!(parse_price(text), Some(price), "{text}");
        }
    }

    #[test]
    fn no_price_is_not_zero() {
        for text in ["", "Sold out", "$", "30% off", &"9".repeat(400)] {
            assert_eq!(parse_price(text), None, "{text}");
        }
    }

    #[test]
    fn numbers_keep_their_sign_and_decimals() {
        for (text, number) in [
            ("-0.5", -0.5),
            ("−3 °C", -3.0),
            ("-$5.00", -5.0),
            ("A-4", 4.0),
            ("3.142", 3142.0 / 1000.0),
            ("4,5 Sterne", 4.5),
            ("12 000 km", 12_000.0),
            ("2024 100", 2024.0),
            ("(1,204)", 1204.0),
            ("20%", 20.0),
        ] {
            assert_eq!(parse_number(text), Some(number), "{text}");
        }
    }
}
