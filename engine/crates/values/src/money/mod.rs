//! Parses numbers and prices as people write them. Text with no number gives `None`, never zero.

mod currency;
mod numeral;

use currency::Currency;
use numeral::{Numeral, numerals, with_ascii_digits};

/// The languages that write a decimal point. Like the lists below, this is separated by spaces.
const POINT_LANGUAGES: &str = "am ar bn cy en fa fil ga gu he hi ja km kn ko ml mr ms mt my ne pa si sw ta te th tl \
    ur zh";

/// The languages that write a decimal comma.
const COMMA_LANGUAGES: &str = "af az be bg bs ca cs da de el es et eu fi fr gl hr hu hy id is it ka kk lb lt lv mk \
    nb nl nn no pl pt ro ru sk sl sq sr sv tr uk uz vi";

/// The regions that write a decimal point although their language usually has a comma.
const POINT_REGIONS: &str = "de-ch de-li it-ch es-do es-gt es-hn es-mx es-ni es-pa es-pe es-pr es-sv es-us";

/// The regions that write a decimal comma although their language usually has a point.
const COMMA_REGIONS: &str = "ar-dz ar-ma ar-tn en-za";

/// The words that label a former price, a list price or a saving.
const NOT_CURRENT_LABELS: &str = "antes avant before früher msrp previously rrp save sparen statt uvp vorher was";

/// What may stand between the two ends of a range of prices.
const RANGE_SEPARATORS: [&str; 7] = ["-", "–", "—", "~", "to", "bis", "à"];

/// How many of a text's amounts are considered for its price. This bounds the work on a long text.
const MAX_AMOUNTS: usize = 50;

/// How a language writes decimals.
///
/// A locale decides only what the text leaves ambiguous, such as whether `3.350` is 3.35 or 3350.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Locale {
    decimal_mark: char,
}

impl Locale {
    /// Returns the locale for a language tag such as `en`, `de-CH` or `pt_BR`, or `None` if the language is unknown.
    pub fn new(tag: &str) -> Option<Self> {
        let tag = tag.trim().to_ascii_lowercase().replace('_', "-");
        let language = tag.split('-').next()?;

        let decimal_mark = if is_listed(POINT_REGIONS, &tag) {
            '.'
        } else if is_listed(COMMA_REGIONS, &tag) {
            ','
        } else if is_listed(POINT_LANGUAGES, language) {
            '.'
        } else if is_listed(COMMA_LANGUAGES, language) {
            ','
        } else {
            return None;
        };
        Some(Self { decimal_mark })
    }

    /// Returns the first number in `text`, as [`parse_number`] does, but with this locale's decimal mark.
    pub fn parse_number(self, text: &str) -> Option<f64> {
        let text = with_ascii_digits(text);
        let numeral = numerals(&text).next()?;
        let magnitude = numeral.value(Some(self.decimal_mark))?;
        Some(if is_negative(&numeral) { -magnitude } else { magnitude })
    }
}

/// Whether a list that is separated by spaces has `word`, ignoring ASCII case.
fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry.eq_ignore_ascii_case(word))
}

/// Whether a minus sign comes before the numeral, or before its currency symbol as in "-$5".
fn is_negative(numeral: &Numeral) -> bool {
    // Right-to-left pages put invisible marks of direction around a sign.
    let is_direction_mark = |c: char| matches!(c, '\u{200e}' | '\u{200f}' | '\u{61c}');
    let before_symbol = numeral.before.trim_end_matches(|c| currency::is_symbol(c) || is_direction_mark(c));
    // Unlike a hyphen or a dash, the true minus sign means nothing else, so a space may follow it.
    let before_sign = before_symbol.strip_suffix(crate::MINUS_SIGNS).or(before_symbol.trim_end().strip_suffix('−'));
    let Some(before_minus) = before_sign else {
        return false;
    };
    // A hyphen that joins a word to a number, as in "A-4", is not a minus sign.
    !before_minus.ends_with(char::is_alphanumeric)
}

/// An amount of money, and the currency that is written beside it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Price {
    /// The amount, which is never negative.
    pub amount: f64,
    /// Whether the sign or code of any currency is beside the amount.
    pub has_currency: bool,
    /// The ISO 4217 code. It is `None` if there is no sign, or if several currencies share it, as with `$` or `kr`.
    pub currency: Option<&'static str>,
}

impl Price {
    /// Returns the price in `text` with its currency. The amount is chosen as in [`parse_price`].
    ///
    /// If a locale is given, it decides whether an ambiguous point or comma is the decimal mark.
    ///
    /// ```
    /// # use scrape_values::{Locale, Price};
    /// let amount = |tag| Price::parse("3.350", Locale::new(tag)).map(|price| price.amount);
    /// assert_eq!(amount("en"), Some(3.35));
    /// assert_eq!(amount("de"), Some(3350.0));
    /// ```
    pub fn parse(text: &str, locale: Option<Locale>) -> Option<Self> {
        let text = with_ascii_digits(text);
        let amounts: Vec<Numeral> =
            numerals(&text).filter(|numeral| !is_percentage(numeral)).take(MAX_AMOUNTS).collect();

        let index = price_index(&amounts);
        let mut numeral = amounts.get(index)?;
        let currency = currency::beside(numeral);
        let code = currency.and_then(Currency::code);

        // In "20 to 50 €" the sign is for both amounts, and the price is the lower one.
        if let Some(previous) = amounts[..index].last()
            && is_range(previous, numeral)
        {
            numeral = previous;
        }

        let usual_mark = match locale {
            Some(locale) => Some(locale.decimal_mark),
            None => code.and_then(currency::usual_decimal_mark),
        };
        let value = numeral.value(usual_mark)?;
        Some(Self { amount: numeral.with_cents(value), has_currency: currency.is_some(), currency: code })
    }
}

fn is_percentage(numeral: &Numeral) -> bool {
    numeral.after.trim_start().starts_with('%')
}

/// Returns the index of the amount that is most likely the price.
///
/// That is the first current amount with a currency, or else the first with a currency, or else the first of all.
fn price_index(amounts: &[Numeral]) -> usize {
    let mut first_with_currency = None;
    for (index, amount) in amounts.iter().enumerate() {
        if currency::beside(amount).is_none() {
            continue;
        }
        if !is_former_price_or_discount(amount) {
            return index;
        }
        first_with_currency.get_or_insert(index);
    }
    first_with_currency.unwrap_or(0)
}

/// Whether the amount is a discount ("$5 off"), or has a label such as "was" while another number follows it.
fn is_former_price_or_discount(numeral: &Numeral) -> bool {
    if numeral.after.trim_start().starts_with("off") {
        return true;
    }

    // The label is the nearest word before the amount, other than a currency or a word of one or two letters.
    let since_previous_number = numeral.before.rsplit(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
    let mut words = since_previous_number.rsplit(|c: char| !c.is_alphabetic());
    let Some(label) = words.find(|word| word.len() > 2 && currency::from_word(word).is_none()) else {
        return false;
    };
    is_listed(NOT_CURRENT_LABELS, label) && numeral.after.contains(|c: char| c.is_ascii_digit())
}

/// Whether two amounts of one text, `low` before `high`, are the ends of a range such as "20 to 50".
fn is_range(low: &Numeral, high: &Numeral) -> bool {
    let low_end = low.before.len() + low.digits.len();
    let between = high.before[low_end..].trim();
    RANGE_SEPARATORS.contains(&between) && low.value(None) < high.value(None)
}

/// Returns the first number in `text`, with its sign, or `None` if there is none.
///
/// Digits may be grouped by commas, points, spaces or apostrophes. A lone point is a decimal point, and a lone comma is
/// one too unless exactly three digits follow it.
///
/// ```
/// # use scrape_values::parse_number;
/// assert_eq!(parse_number("4.5 out of 5"), Some(4.5));
/// assert_eq!(parse_number("1,204 reviews"), Some(1204.0));
/// ```
pub fn parse_number(text: &str) -> Option<f64> {
    Locale { decimal_mark: '.' }.parse_number(text)
}

/// Returns the price in `text`: the first amount beside a currency, or else the first amount.
///
/// Percentages and an amount after a word such as "was" are skipped. A date such as `24.12.2026` is not a price.
/// [`Price::parse`] gives the currency too.
///
/// A lone point or comma before exactly three digits separates thousands, so `1.299 €` is 1299, unless the currency has
/// three decimals.
///
/// ```
/// # use scrape_values::parse_price;
/// assert_eq!(parse_price("Save 20%! Now £7.99"), Some(7.99));
/// assert_eq!(parse_price("1.299,50 €"), Some(1299.5));
/// assert_eq!(parse_price("Call us"), None);
/// ```
pub fn parse_price(text: &str) -> Option<f64> {
    Price::parse(text, None).map(|price| price.amount)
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
            ("Was $30, now $20", 20.0),
            ("$5 off: $45", 45.0),
            ("20 – 45 €", 20.0),
            ("2.450, 75 €", 2450.75),
            ("$ 7. 45", 7.45),
            ("19 € 99", 19.99),
            ("12.500 KD", 12.5),
            ("١٬٢٥٠٫٥٠ ر.س", 1250.5),
            ("Rs. १२०", 120.0),
        ] {
            assert_eq!(parse_price(text), Some(price), "{text}");
        }
    }

    #[test]
    fn a_locale_decides_only_what_is_ambiguous() {
        for (text, swiss_amount, chilean_amount) in
            [("3.350", 3.35, 3350.0), ("3,350", 3350.0, 3.35), ("3.35", 3.35, 3.35), ("1.234,5", 1234.5, 1234.5)]
        {
            assert_eq!(Price::parse(text, Locale::new("de_CH")).unwrap().amount, swiss_amount, "{text}");
            assert_eq!(Price::parse(text, Locale::new("es-CL")).unwrap().amount, chilean_amount, "{text}");
        }
        assert_eq!(Locale::new("english"), None);
    }

    #[test]
    fn a_currency_has_a_code_only_if_its_sign_is_unambiguous() {
        for (text, code) in [
            ("US $5", Some("USD")),
            ("R$5", Some("BRL")),
            ("5 zł", Some("PLN")),
            ("eur 5", Some("EUR")),
            ("5円", Some("JPY")),
            ("$5 CAD", Some("CAD")),
            ("$5", None),
            ("5 kr", None),
            ("try 5", None),
        ] {
            assert_eq!(Price::parse(text, None).unwrap().currency, code, "{text}");
        }
    }

    #[test]
    fn text_without_a_price_gives_none() {
        for text in ["", "Sold out", "$", "30% off", "24.12.2026", &"9".repeat(400)] {
            assert_eq!(parse_price(text), None, "{text}");
        }
    }

    #[test]
    fn numbers_keep_their_sign_and_decimals() {
        for (text, number) in [
            ("-0.5", -0.5),
            ("−3 °C", -3.0),
            ("− 3 °C", -3.0),
            ("\u{2013}3 °C", -3.0),
            ("\u{2011}$3", -3.0),
            ("\u{200e}-\u{200e}3", -3.0),
            ("Size \u{2013} 3", 3.0),
            ("A\u{2013}4", 4.0),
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
