//! Reads the time of day and the time zone that are written beside a date. The input is in lower case.

use super::token::Token;

/// The hour must be among this many first tokens, which allows for words such as "at" before it.
const MAX_TOKENS_SEARCHED: usize = 4;

/// Common time zone abbreviations and their offsets from UTC.
const ZONE_OFFSETS: [(&str, &str); 10] = [
    ("est", "-05:00"),
    ("edt", "-04:00"),
    ("cdt", "-05:00"),
    ("mst", "-07:00"),
    ("mdt", "-06:00"),
    ("pst", "-08:00"),
    ("pdt", "-07:00"),
    ("cet", "+01:00"),
    ("cest", "+02:00"),
    ("jst", "+09:00"),
];

/// Reads a time near the start of `tokens`, and returns it as in `T14:30:00+01:00`. An unknown zone is left out.
pub fn parse(tokens: &[Token]) -> Option<String> {
    let is_hour = |token: &Token| token.number(2).is_some() && token.following.starts_with(':');
    let position = tokens.iter().take(MAX_TOKENS_SEARCHED).position(is_hour)?;
    let written_hour = tokens[position].number(2)?;
    let minute_token = tokens.get(position + 1)?;
    let minute = minute_token.number(2)?;

    let mut second = 0;
    let mut suffix = minute_token.following;
    if suffix.starts_with(':')
        && let Some(second_token) = tokens.get(position + 2)
    {
        second = second_token.number(2)?;
        // Fractions of a second are dropped.
        suffix = second_token.following.trim_start_matches(|c: char| c == '.' || c.is_ascii_digit());
    }

    // This turns "a.m." into "am" and "p.m." into "pm".
    let suffix = suffix.trim_start().replace(".m.", "m");
    let (hour, zone_text) = apply_am_pm(written_hour, &suffix);
    if hour >= 24 || minute >= 60 || second >= 60 {
        return None;
    }
    let zone = parse_zone(zone_text.trim_start());
    Some(format!("T{hour:02}:{minute:02}:{second:02}{zone}"))
}

/// Converts the hour to the 24-hour clock if `suffix` starts with the word "am" or "pm". Returns the hour and the part
/// of `suffix` that is still to be read.
fn apply_am_pm(hour: i64, suffix: &str) -> (i64, &str) {
    let Some((marker, after_marker)) = suffix.split_at_checked(2) else { return (hour, suffix) };
    if hour > 12 || after_marker.starts_with(char::is_alphabetic) {
        return (hour, suffix);
    }
    match marker {
        "am" => (hour % 12, after_marker),
        "pm" => (hour % 12 + 12, after_marker),
        _ => (hour, suffix),
    }
}

/// Returns the zone at the start of `text` as `Z` or as in `+01:00`, or an empty string if it is missing or unknown.
fn parse_zone(text: &str) -> String {
    let name = text.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    if matches!(name, "" | "gmt" | "utc")
        && let Some(offset) = parse_offset(&text[name.len()..])
    {
        return offset;
    }
    if matches!(name, "z" | "gmt" | "utc") {
        return "Z".to_owned();
    }
    match ZONE_OFFSETS.iter().find(|(abbreviation, _)| *abbreviation == name) {
        Some((_, offset)) => (*offset).to_owned(),
        None => String::new(),
    }
}

/// Reads an offset such as `+1`, `+0100` or `+01:00`, and returns it in the last of these forms.
fn parse_offset(text: &str) -> Option<String> {
    let unsigned = text.strip_prefix(['+', '-'])?;
    let sign = &text[..1];
    let digits: String =
        unsigned.chars().take_while(|c| c.is_ascii_digit() || *c == ':').filter(|c| *c != ':').collect();
    let hour_digits = match digits.len() {
        1 | 2 => digits.len(),
        3 | 4 => digits.len() - 2,
        _ => return None,
    };
    let (hours, minutes) = digits.split_at(hour_digits);
    Some(format!("{sign}{hours:0>2}:{minutes:0>2}"))
}
