//! Reads English relative dates such as "2 days ago" and "yesterday". They count from a given time, never from a clock.

use super::calendar::{Date, SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE, format_timestamp};
use super::token::{Token, tokenize};

/// How the name of each unit starts, and the unit's length in seconds. Months and years are approximate.
const UNITS: [(&str, i64); 7] = [
    ("sec", 1),
    ("min", SECONDS_PER_MINUTE),
    ("h", SECONDS_PER_HOUR),
    ("d", SECONDS_PER_DAY),
    ("w", 7 * SECONDS_PER_DAY),
    ("mo", 30 * SECONDS_PER_DAY),
    ("y", 365 * SECONDS_PER_DAY),
];

/// How long ago something happened.
struct Age {
    count: i64,
    seconds_per_unit: i64,
}

/// Returns the time that `tokens` describe, counted back from the RFC 3339 time `now`. If the unit is a day or longer,
/// the result is only a date.
pub fn parse(tokens: &[Token], now: &str) -> Option<String> {
    let now = parse_rfc_3339(now)?;
    let age = tokens.windows(3).find_map(parse_ago).or_else(|| tokens.iter().find_map(parse_day_name))?;

    let mut timestamp = format_timestamp(now - age.count * age.seconds_per_unit);
    if age.seconds_per_unit >= SECONDS_PER_DAY {
        timestamp.truncate("YYYY-MM-DD".len());
    }
    Some(timestamp)
}

/// Returns the seconds since the epoch of an RFC 3339 time, which is taken to be in UTC.
fn parse_rfc_3339(text: &str) -> Option<i64> {
    let numbers: Vec<i64> = tokenize(text).iter().filter_map(|token| token.number(4)).collect();
    let [year, month, day, hour, minute, second, ..] = numbers[..] else { return None };
    let days = Date { year, month, day }.to_epoch_days();
    Some(days * SECONDS_PER_DAY + hour * SECONDS_PER_HOUR + minute * SECONDS_PER_MINUTE + second)
}

/// Reads three tokens such as "2 weeks ago" or "an hour ago".
fn parse_ago(tokens: &[Token]) -> Option<Age> {
    let [count, unit, last] = tokens else { return None };
    if last.text != "ago" {
        return None;
    }
    let (_, seconds_per_unit) = UNITS.into_iter().find(|(prefix, _)| unit.text.starts_with(prefix))?;
    let count = match count.text {
        "a" | "an" => 1,
        _ => count.number(3)?,
    };
    Some(Age { count, seconds_per_unit })
}

fn parse_day_name(token: &Token) -> Option<Age> {
    let count = match token.text {
        "today" => 0,
        "yesterday" => 1,
        _ => return None,
    };
    Some(Age { count, seconds_per_unit: SECONDS_PER_DAY })
}
