//! Turns the value of a workbook's cell into text.
//!
//! A number has the digits that its format shows, including leading zeros. What depends on the reader's country is left
//! out: currency signs, separators of thousands, and the order of a date's parts.

use std::borrow::Cow;

use calamine::{DataRef, ExcelDateTime};

/// A spreadsheet shows at most this many digits of a number. Any further digits are only rounding errors.
const SIGNIFICANT_DIGITS: usize = 15;
/// The most decimals that a format in Excel can ask for.
const MAX_DECIMALS: usize = 30;
const SECONDS_PER_DAY: f64 = 86_400.0;

/// Returns the text of a cell whose number format has the code `format`.
pub fn of_value<'a>(value: &'a DataRef, format: &str) -> Cow<'a, str> {
    match value {
        DataRef::Empty => "".into(),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::String(text) | DataRef::DurationIso(text) => text.into(),
        DataRef::DateTimeIso(text) => text.strip_suffix("T00:00:00").unwrap_or(text).into(),
        DataRef::Bool(true) => "TRUE".into(),
        DataRef::Bool(false) => "FALSE".into(),
        DataRef::Error(error) => error.to_string().into(),
        DataRef::Int(number) => of_number(*number as f64, format).into(),
        DataRef::Float(number) => of_number(*number, format).into(),
        DataRef::DateTime(time) => of_time(time).into(),
    }
}

/// Writes a date, a time of day or both as ISO 8601 does, and a duration as hours, minutes and seconds.
fn of_time(time: &ExcelDateTime) -> String {
    let days = time.as_f64();
    if time.is_duration() || days < 1.0 {
        let sign = if days < 0.0 { "-" } else { "" };
        let seconds = (days.abs() * SECONDS_PER_DAY).round() as u64;
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }

    let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    if (hour, minute, second) == (0, 0, 0) { date } else { format!("{date}T{hour:02}:{minute:02}:{second:02}") }
}

/// One position in a number format.
#[derive(Clone, Copy, PartialEq)]
enum Symbol {
    /// `0`, which shows a digit or a zero.
    Digit,
    /// `#` or `?`, which shows a digit if there is one.
    OptionalDigit,
    Point,
    /// The separator of thousands.
    Comma,
    Percent,
    Literal(char),
}

impl Symbol {
    fn is_digit(self) -> bool {
        matches!(self, Self::Digit | Self::OptionalDigit)
    }
}

fn of_number(number: f64, format: &str) -> String {
    let Some(symbols) = parse_format(format) else { return without_rounding_error(number).to_string() };
    let is_amount = symbols.iter().any(|symbol| matches!(symbol, Symbol::Point | Symbol::Comma | Symbol::Percent));
    if is_amount || number < 0.0 { as_amount(number, &symbols) } else { as_code(number, &symbols) }
}

fn without_rounding_error(number: f64) -> f64 {
    if number.fract() == 0.0 {
        return number;
    }
    format!("{number:.*e}", SIGNIFICANT_DIGITS - 1).parse().unwrap_or(number)
}

/// Parses the part of a format that applies to positive numbers. It returns `None` if the number is better written in
/// full, as for `General`, an exponent, a fraction or a condition.
fn parse_format(format: &str) -> Option<Vec<Symbol>> {
    let mut symbols = Vec::new();
    let mut characters = format.chars();
    while let Some(character) = characters.next() {
        match character {
            ';' => break,
            '0' => symbols.push(Symbol::Digit),
            '#' | '?' => symbols.push(Symbol::OptionalDigit),
            '.' => symbols.push(Symbol::Point),
            ',' => symbols.push(Symbol::Comma),
            '%' => symbols.push(Symbol::Percent),
            '\\' => symbols.extend(characters.next().map(Symbol::Literal)),
            '"' => symbols.extend(characters.by_ref().take_while(|&next| next != '"').map(Symbol::Literal)),
            // These pad the cell with the next character, or with its width.
            '_' | '*' => _ = characters.next(),
            // Brackets hold a colour, a currency or a condition.
            '[' => {
                let content: String = characters.by_ref().take_while(|&next| next != ']').collect();
                if content.starts_with(['<', '>', '=']) {
                    return None;
                }
            }
            'E' | 'e' | '/' | '@' => return None,
            other => symbols.push(Symbol::Literal(other)),
        }
    }
    symbols.retain(|symbol| !matches!(symbol, Symbol::Literal('$' | '€' | '£' | '¥')));
    symbols.iter().any(|symbol| symbol.is_digit()).then_some(symbols)
}

/// Writes a number with the format's leading zeros, decimals and percent sign.
fn as_amount(number: f64, symbols: &[Symbol]) -> String {
    let point = symbols.iter().position(|&symbol| symbol == Symbol::Point).unwrap_or(symbols.len());
    let (whole_symbols, decimal_symbols) = symbols.split_at(point);
    let min_whole_digits = whole_symbols.iter().filter(|&&symbol| symbol == Symbol::Digit).count();
    let min_decimals = decimal_symbols.iter().filter(|&&symbol| symbol == Symbol::Digit).count();
    let max_decimals = decimal_symbols.iter().filter(|symbol| symbol.is_digit()).count().min(MAX_DECIMALS);

    let is_percentage = symbols.contains(&Symbol::Percent);
    let shown = if is_percentage { number * 100.0 } else { number };
    // A spreadsheet rounds a half away from zero, and Rust's formatting does not.
    let scale = 10_f64.powi(max_decimals as i32);
    let rounded = without_rounding_error(shown * scale).round() / scale;

    let digits = without_rounding_error(rounded.abs()).to_string();
    let (whole, decimals) = digits.split_once('.').unwrap_or((&digits, ""));
    let sign = if rounded < 0.0 { "-" } else { "" };
    let point = if decimals.is_empty() && min_decimals == 0 { "" } else { "." };
    let unit = if is_percentage { "%" } else { "" };
    let whole_padding = "0".repeat(min_whole_digits.saturating_sub(whole.len()));
    let decimal_padding = "0".repeat(min_decimals.saturating_sub(decimals.len()));
    format!("{sign}{whole_padding}{whole}{point}{decimals}{decimal_padding}{unit}")
}

/// Puts a whole number's digits into a pattern such as `00000-0000`, from the right.
fn as_code(number: f64, symbols: &[Symbol]) -> String {
    let mut digits = number.round().to_string();
    let first_digit = symbols.iter().position(|symbol| symbol.is_digit());

    let mut reversed = Vec::new();
    for (index, symbol) in symbols.iter().enumerate().rev() {
        match symbol {
            Symbol::Digit => reversed.push(digits.pop().unwrap_or('0')),
            Symbol::Literal(character) => reversed.push(*character),
            _ => reversed.extend(digits.pop()),
        }
        // The first position takes all the digits that are left.
        if Some(index) == first_digit {
            reversed.extend(digits.chars().rev());
        }
    }
    let text: String = reversed.iter().rev().collect();
    text.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use calamine::ExcelDateTimeType;

    use super::*;

    #[test]
    fn a_number_has_the_digits_that_its_format_shows() {
        for (number, format, expected) in [
            (7.0, "General", "7"),
            (7.0, "", "7"),
            (7.0, "@", "7"),
            (7.0, "000", "007"),
            (12345.0, "000", "12345"),
            (-7.0, "000", "-007"),
            (4006381333931.0, "General", "4006381333931"),
            (4006381333931.0, "0.00E+00", "4006381333931"),
            (9007199254740991.0, "0", "9007199254740991"),
            (21340001.0, r"00000\-0000", "02134-0001"),
            (42.0, r#""SKU-"0000"#, "SKU-0042"),
            (5551234.0, "[<=9999999]###-####;(###) ###-####", "5551234"),
            (0.1 + 0.2, "General", "0.3"),
            (1.5, "0.00", "1.50"),
            (1.005, "0.00", "1.01"),
            (2.5, "0", "3"),
            (1.5, "0.0##", "1.5"),
            (1234.5, r#"_("$"* #,##0.00_);_("$"* \(#,##0.00\)"#, "1234.50"),
            (-1234.5, r"#,##0.00\ [$€-407];[Red]\-#,##0.00\ [$€-407]", "-1234.50"),
            (12.0, r#"0\ "€""#, "12"),
            (0.07, "0%", "7%"),
            (0.5, "# ?/?", "0.5"),
        ] {
            assert_eq!(of_number(number, format), expected, "{number} as {format}");
        }
    }

    #[test]
    fn dates_and_times_are_written_as_iso_8601_does() {
        for (days, kind, expected) in [
            (45_323.0, ExcelDateTimeType::DateTime, "2024-02-01"),
            (45_323.562_5, ExcelDateTimeType::DateTime, "2024-02-01T13:30:00"),
            (0.5625, ExcelDateTimeType::DateTime, "13:30:00"),
            (1.5, ExcelDateTimeType::TimeDelta, "36:00:00"),
        ] {
            assert_eq!(of_time(&ExcelDateTime::new(days, kind, false)), expected);
        }
    }
}
