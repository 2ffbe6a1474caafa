//! Works out a field's type from the values that a user has typed. The field gives back what was typed, so `41.50`
//! makes it a number or a price, and `$41.50` makes it text.

use std::sync::LazyLock;

use regex::Regex;
use scrape_values::{Locale, Price};
use serde_json::Value;

use crate::document::Scope;
use crate::locate;
use crate::names::Topic;
use crate::value::{Format, ValueType, collapse_whitespace};

/// The names of fields whose digits are a code and not an amount.
const CODE_WORDS: &str = "barcode code ean gtin isbn mpn phone postcode ref reference sku tel telephone upc zip";
/// The names of fields whose number is a price even if no currency is beside it.
const PRICE_WORDS: &str = "cost fee price salary total";
/// These two decide between them any date or number that is ambiguous without a locale.
const FALLBACK_LOCALES: [&str; 2] = ["en-US", "de"];

/// A longer whole number, or one with a leading zero, is a code.
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^-?(0|[1-9][0-9]{0,8})(\.[0-9]+)?$").expect("the regex is valid"));
static DATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9:.+Z-]+)?$").expect("the regex is valid"));

/// Returns a typed text as a value of a field with this format.
pub fn value_of(text: &str, format: &Format) -> Value {
    let number = text.trim().parse::<f64>().ok();
    match number.filter(|_| matches!(format.value_type, ValueType::Number | ValueType::Price)) {
        Some(number) => number.into(),
        None => collapse_whitespace(text).into(),
    }
}

/// Returns the formats in which the field `name` could give these texts, the likeliest first. `scope` has the first.
pub fn formats(name: &str, texts: &[&str], scope: Scope, is_list: bool) -> Vec<Format> {
    let topic = Topic::new([name]);
    let is_code = topic.has_any(CODE_WORDS) || crate::names::words(name).iter().any(|word| word == "id");
    let all = |test: &dyn Fn(&str) -> bool| texts.iter().all(|text| test(text.trim()));
    let value_types = if all(&|text| NUMBER.is_match(text)) && !is_code {
        let is_price = topic.has_any(PRICE_WORDS) || has_currency(texts[0], scope);
        if is_price { vec![ValueType::Price, ValueType::Number] } else { vec![ValueType::Number] }
    } else if all(&|text| DATE.is_match(text)) {
        vec![ValueType::Date]
    } else if all(&|text| text.starts_with("http://") || text.starts_with("https://")) {
        vec![ValueType::Url]
    } else {
        Vec::new()
    };

    let dom = scope.document.dom;
    let page_language = dom.attribute(dom.root(), "lang").filter(|tag| Locale::new(tag).is_some());
    let mut formats = Vec::new();
    for value_type in value_types {
        let locales = [None, page_language].into_iter().chain(FALLBACK_LOCALES.map(Some));
        let locale_count = if value_type == ValueType::Url { 1 } else { usize::MAX };
        formats.extend(locales.take(locale_count).map(|it| Format {
            value_type,
            locale: it.map(str::to_owned),
            is_list,
        }));
    }
    formats.dedup();
    // With no locale, `1,250` is over a thousand, even on a site where the example has shown a decimal comma.
    if formats.first().is_some_and(|first| first.value_type == ValueType::Number) && has_decimal_comma(texts[0], scope)
    {
        let has_comma = |tag: &str| Locale::new(tag).is_some_and(|locale| locale.parse_number("1,250") == Some(1.25));
        formats.retain(|format| format.locale.as_deref().is_some_and(has_comma));
    }
    formats.push(Format { is_list, ..Format::default() });
    formats
}

/// Returns whether a scope shows a number with a decimal comma, and nowhere with a point.
fn has_decimal_comma(number: &str, scope: Scope) -> bool {
    let text = scope.document.folded_text(scope.root());
    number.contains('.') && !text.contains(number) && text.contains(&number.replace('.', ","))
}

/// Returns whether the best place that has a number shows it with a currency.
fn has_currency(number: &str, scope: Scope) -> bool {
    let format = Format { value_type: ValueType::Price, ..Format::default() };
    let places = locate::find(scope, &value_of(number, &format), &format, 1);
    let elements = places.iter().filter(|place| place.patterns.is_empty()).flat_map(|place| &place.elements);
    elements
        .map(|&element| scope.document.dom.text(element))
        .any(|text| Price::parse(&text, None).is_some_and(|it| it.has_currency))
}

/// Returns whether a text is a code such as `A4` or `0042`, which would be spoilt if it were read as a number.
pub fn is_code(text: &str) -> bool {
    let has_leading_zero = text.starts_with('0') && text.len() > 1 && text.bytes().all(|byte| byte.is_ascii_digit());
    let mixes_letters = !text.contains(' ') && text.contains(char::is_alphabetic) && text.contains(char::is_numeric);
    has_leading_zero || mixes_letters
}
