//! Numbers and prices as people write them. Text with no number gives `None`, never zero.

mod currency;
mod numeral;

use numeral::{Numeral, numerals, with_ascii_digits};

/// How a language writes decimals. It settles only what the text leaves open: whether `3.350` is 3.35 or 3350.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Locale {
    decimal_mark: char,
}

impl Locale {
    /// From a language tag such as `en`, `de-CH` or `pt_BR`. None if the language is not known.
    pub fn new(tag: &str) -> Option<Self> {
        const POINT: &str =
            "am ar bn cy en fa fil ga gu he hi ja km kn ko ml mr ms mt my ne pa si sw ta te th tl ur zh";
        const COMMA: &str = "af az be bg bs ca cs da de el es et eu fi fr gl hr hu hy id is it ka kk lb lt lv mk nb nl nn \
            no pl pt ro ru sk sl sq sr sv tr uk uz vi";
        const POINT_THERE: &str = "de-ch de-li it-ch es-do es-gt es-hn es-mx es-ni es-pa es-pe es-pr es-sv es-us";
        const COMMA_THERE: &str = "ar-dz ar-ma ar-tn en-za";
        let tag = tag.trim().to_ascii_lowercase().replace('_', "-");
        let language = tag.split('-').next()?;
        let lists =
            [(POINT_THERE, &*tag, '.'), (COMMA_THERE, &tag, ','), (POINT, language, '.'), (COMMA, language, ',')];
        let (.., decimal_mark) =
            lists.into_iter().find(|(list, name, _)| list.split(' ').any(|known| known == *name))?;
        Some(Self { decimal_mark })
    }

    /// As [`parse_number`], in this locale.
    pub fn parse_number(self, text: &str) -> Option<f64> {
        let text = &with_ascii_digits(text);
        let numeral = numerals(text).next()?;
        let magnitude = numeral.value(Some(self.decimal_mark))?;
        // A hyphen that joins a word to a number, as in "A-4", is no minus sign.
        let before_sign = numeral.before.trim_end_matches(currency::is_symbol).strip_suffix(['-', '−']);
        Some(if before_sign.is_some_and(|rest| !rest.ends_with(char::is_alphanumeric)) {
            -magnitude
        } else {
            magnitude
        })
    }
}

/// An amount of money, and what is written beside it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Price {
    /// Never negative.
    pub amount: f64,
    /// Whether any currency's sign or code is beside it.
    pub has_currency: bool,
    /// The ISO 4217 code. None for a sign that several currencies share, such as `$` or `kr`.
    pub currency: Option<&'static str>,
}

impl Price {
    /// As [`parse_price`], with a hint at the locale if there is one.
    ///
    /// ```
    /// # use scrape_plugin_sdk::{Locale, Price};
    /// let amount = |tag| Price::parse("3.350", Locale::new(tag)).map(|price| price.amount);
    /// assert_eq!((amount("en"), amount("de")), (Some(3.35), Some(3350.0)));
    /// ```
    pub fn parse(text: &str, locale: Option<Locale>) -> Option<Self> {
        let text = &with_ascii_digits(text);
        let amounts: Vec<Numeral> =
            numerals(text).filter(|numeral| !numeral.after.trim_start().starts_with('%')).take(50).collect();
        let priced = |at: &usize| currency::beside(&amounts[*at]).is_some();
        let current = (0..amounts.len()).filter(priced).find(|&at| !is_past(&amounts[at]));
        let at = current.or_else(|| (0..amounts.len()).find(priced)).unwrap_or(0);
        let sign = currency::beside(amounts.get(at)?);
        // In "20 to 50 €" the sign is for both.
        let numeral = amounts[..at].last().filter(|low| opens_range(low, &amounts[at])).unwrap_or(&amounts[at]);
        let code = sign.flatten();
        let mark = locale.map(|locale| locale.decimal_mark).or(code.and_then(currency::usual_decimal_mark));
        Some(Self { amount: numeral.with_cents(numeral.value(mark)?), has_currency: sign.is_some(), currency: code })
    }
}

fn is_past(numeral: &Numeral) -> bool {
    const WORDS: &str = "antes avant before früher msrp previously rrp save sparen statt uvp vorher was";
    let label = numeral.before.rsplit(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
    let mut words =
        label.rsplit(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 2 && currency::named(word).is_none());
    let is_marked = |word: &str| WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(word));
    (words.next().is_some_and(is_marked) && numeral.after.contains(|c: char| c.is_ascii_digit()))
        || numeral.after.trim_start().starts_with("off")
}

fn opens_range(low: &Numeral, high: &Numeral) -> bool {
    let between = high.before[low.before.len() + low.digits.len()..].trim();
    ["-", "–", "—", "~", "to", "bis", "à"].contains(&between) && low.value(None) < high.value(None)
}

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
    Locale { decimal_mark: '.' }.parse_number(text)
}

/// The price in `text`: the first amount beside a currency, or else the first amount. Percentages, dates and an amount
/// after a word such as "was" are passed over.
///
/// A lone point or comma before exactly three digits groups thousands, so `1.299 €` is 1299, unless the currency has three
/// decimals.
///
/// ```
/// # use scrape_plugin_sdk::parse_price;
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
    fn a_locale_settles_only_what_is_open() {
        let read = |tag| {
            ["3.350", "3,350", "3.35", "1.234,5"].map(|text| Price::parse(text, Locale::new(tag)).unwrap().amount)
        };
        assert_eq!([read("de_CH"), read("es-CL")], [[3.35, 3350.0, 3.35, 1234.5], [3350.0, 3.35, 3.35, 1234.5]]);
        assert_eq!(Locale::new("english"), None);
    }

    #[test]
    fn a_currency_is_named_only_if_its_sign_is_its_own() {
        let signs = ["US $5", "R$5", "5 zł", "eur 5", "5円", "$5 CAD", "$5", "5 kr", "try 5"];
        let read = signs.map(|text| Price::parse(text, None).unwrap().currency.unwrap_or("-"));
        assert_eq!(read, ["USD", "BRL", "PLN", "EUR", "JPY", "CAD", "-", "-", "-"]);
    }

    #[test]
    fn no_price_is_not_zero() {
        for text in ["", "Sold out", "$", "30% off", "24.12.2026", &"9".repeat(400)] {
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
