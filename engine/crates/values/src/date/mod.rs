//! Converts dates as pages write them into ISO 8601. The result has a time and a zone only if the text implies them.

mod calendar;
mod relative;
mod time;
mod token;
mod zone;

use calendar::{Date, format_timestamp};
use token::{Token, tokenize};

/// The language tags whose numeric dates start with the month.
const MONTH_FIRST_LOCALES: [&str; 3] = ["en", "en-us", "en_us"];

/// After its hour, a time and its zone take at most this many tokens, as in `08:15:30.25 p.m. GMT+01:00 2026`.
const MAX_TOKENS_IN_TIME: usize = 9;

/// Returns the first date in `text`, in ISO 8601 form.
///
/// `locale` decides whether `03/04/2026` starts with its month. `now` is an RFC 3339 time, from which relative dates
/// such as "2 days ago" are counted.
pub fn parse(text: &str, locale: Option<&str>, now: &str) -> Option<String> {
    let text = text.trim().to_lowercase().replace(crate::MINUS_SIGNS, "-").replace('—', "-");
    if let Some(seconds) = parse_unix_timestamp(&text) {
        return Some(format_timestamp(seconds));
    }

    let tokens = tokenize(&text);
    let month_first = locale.is_some_and(|tag| MONTH_FIRST_LOCALES.iter().any(|known| tag.eq_ignore_ascii_case(known)));
    for position in 0..tokens.len() {
        let (before_date, remaining) = tokens.split_at(position);
        let Some((Date { year, month, day }, after_date)) = date_at_start(remaining, month_first) else { continue };
        let time = time::parse(after_date).or_else(|| time::parse(before_date)).unwrap_or_default();
        return Some(format!("{year}-{month:02}-{day:02}{time}"));
    }
    relative::parse(&tokens, now)
}

/// Reads 10 digits as seconds since 1970, or 13 digits as milliseconds, and returns the seconds.
fn parse_unix_timestamp(text: &str) -> Option<i64> {
    let number: u64 = text.parse().ok()?;
    match text.len() {
        10 => Some(number as i64),
        13 => Some((number / 1000) as i64),
        _ => None,
    }
}

/// Reads the date that `tokens` start with. It also returns the tokens that start with its time, if it has one.
fn date_at_start<'a>(tokens: &'a [Token<'a>], month_first: bool) -> Option<(Date, &'a [Token<'a>])> {
    let [first, second, third, following @ ..] = tokens else { return None };
    if let Some(date) = parse_date([first, second, third], month_first) {
        return Some((date, following));
    }

    // Tue Mar 10 08:15:30 +0000 2026
    if third.following.starts_with(':') && (first.month().is_some() || second.month().is_some()) {
        let is_year = |token: &&Token| token.year().is_some() && !matches!(token.previous, Some('+' | '-'));
        let year = following.iter().take(MAX_TOKENS_IN_TIME).find(is_year)?;
        return Some((parse_date([first, second, year], month_first)?, &tokens[2..]));
    }

    // A range of days stands for its first.
    if second.following.trim_start().starts_with('-')
        && (first.month().is_some() || second.month().is_some())
        && let [fourth, year, following @ ..] = following
        && let Some(end) = parse_date([third, fourth, year], month_first)
    {
        // Dec 30 - Jan 2, 2026
        let start = parse_date([first, second, year], month_first)?;
        return Some((Date { year: start.year - i64::from(start.month > end.month), ..start }, following));
    }
    let (fourth, following) = following.split_first()?;
    let is_range = |start: &Token, end: &Token| {
        start.following.trim_start().starts_with('-') && start.number(2).is_some() && start.number(2) < end.number(2)
    };
    if third.month().is_some() && is_range(first, second) && first.previous != Some(':') {
        // 14-16 May 2026
        Some((parse_date([first, third, fourth], month_first)?, following))
    } else if first.month().is_some() && is_range(second, third) {
        // May 14-16, 2026
        Some((parse_date([first, second, fourth], month_first)?, following))
    } else {
        None
    }
}

/// Reads three tokens as a date that exists in the calendar.
fn parse_date([first, second, third]: [&Token; 3], month_first: bool) -> Option<Date> {
    let has_separators = first.is_followed_by_separator() && second.is_followed_by_separator();

    let date = if let Some(year) = first.year() {
        let month = match second.number(2) {
            // 2026-03-04
            Some(month) if has_separators => month,
            // 2026 March 4
            _ => second.month()?,
        };
        Date { year, month, day: third.number(2)? }
    } else if let Some(first_number) = first.number(2) {
        match second.number(2) {
            // 04.03.2026 or 3/24/26
            Some(second_number) if has_separators => {
                let year = third.year().or_else(|| third.two_digit_year())?;
                resolve_day_and_month(year, first_number, second_number, month_first)
            }
            // 4 March 2026
            _ => Date { year: third.year()?, month: second.month()?, day: first_number },
        }
    } else {
        // March 4, 2026
        Date { year: third.year()?, month: first.month()?, day: second.number(2)? }
    };
    date.is_valid().then_some(date)
}

/// Decides which of two numbers is the month. A number above 12 must be the day; otherwise `month_first` decides.
fn resolve_day_and_month(year: i64, first: i64, second: i64, month_first: bool) -> Date {
    if second > 12 || (month_first && first <= 12) {
        Date { year, month: first, day: second }
    } else {
        Date { year, month: second, day: first }
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn dates_are_read_as_pages_write_them() {
        let read = |text, locale| parse(text, locale, "2024-03-01T00:30:00.000Z").unwrap_or_default();
        for (text, expected) in [
            ("2026-03-04T05:06:07.890+0100", "2026-03-04T05:06:07+01:00"),
            ("Wed, 04 Mar 2026 05:06:07 GMT", "2026-03-04T05:06:07Z"),
            ("Posted March 4th, 2026 at 12:05 a.m. EST", "2026-03-04T00:05:00-05:00"),
            ("3:15 PM, Sept. 30, 2026", "2026-09-30T15:15:00"),
            ("4 de marzo de 2026", "2026-03-04"),
            ("1er juil. 2026", "2026-07-01"),
            ("4 марта 2026, 09:10", "2026-03-04T09:10:00"),
            ("2026年3月4日", "2026-03-04"),
            ("04.03.26", "2026-03-04"),
            ("3/24/2026", "2026-03-24"),
            ("1709253000", "2024-03-01T00:30:00Z"),
            ("Yesterday", "2024-02-29"),
            ("an hour ago", "2024-02-29T23:30:00Z"),
            ("2 weeks ago", "2024-02-16"),
            ("30 February 2026", ""),
            ("version 1.2.3", ""),
        ] {
            assert_eq!(read(text, None), expected, "{text}");
        }
        for (text, expected) in [
            // The year comes last.
            ("Tue Mar 10 08:15:30 2026", "2026-03-10T08:15:30"),
            ("Tue Mar  3 08:15:30 PST 2026", "2026-03-03T08:15:30-08:00"),
            ("Tue Mar 10 08:15:30 +1000 2026", "2026-03-10T08:15:30+10:00"),
            ("Tue 10 Mar 8:15 p.m. GMT+01:00 2026", "2026-03-10T20:15:00+01:00"),
            ("Mar 10 08:15:30 +1000", ""),
            // A range gives its start.
            ("2026-05-14 10:00-12:00", "2026-05-14T10:00:00"),
            ("14 May 2026, 22:00\u{2013}02:00", "2026-05-14T22:00:00"),
            ("14 May 2026, 10:00:00-12:00:00", "2026-05-14T10:00:00"),
            ("14 May 2026, 10:00 - 12:00 CEST", "2026-05-14T10:00:00+02:00"),
            ("May 14, 2026, 2:00-4:30 pm", "2026-05-14T14:00:00"),
            ("May 14, 2026, 11:00 to 1:00 p.m. EDT", "2026-05-14T11:00:00-04:00"),
            ("May 14, 2026, 9:30am-5pm", "2026-05-14T09:30:00"),
            ("May 14, 2026, 7-9:30 pm", "2026-05-14T19:00:00"),
            ("May 14, 2026 at 3 pm", "2026-05-14T15:00:00"),
            ("10:00-12:00, 14 May 2026", "2026-05-14T10:00:00"),
            ("14\u{2013}16 May 2026", "2026-05-14"),
            ("May 14-16, 2026", "2026-05-14"),
            ("Dec 30 \u{2013} Jan 2, 2026", "2025-12-30"),
            ("30 April - 2 May 2026", "2026-04-30"),
            ("14.05.2026, 10.30-12.00 Uhr", "2026-05-14T10:30:00"),
            ("14 mai 2026 à 10h30", "2026-05-14T10:30:00"),
            ("14 May 2026, 10.30 EUR", "2026-05-14"),
            ("09:05 - 14 May 2026", "2026-05-14T09:05:00"),
            // These are zones.
            ("2026-05-14T03:00-04:00", "2026-05-14T03:00:00-04:00"),
            ("2026-05-14 03:00:00-04", "2026-05-14T03:00:00-04:00"),
            ("2026-05-14 09:30-04:00", "2026-05-14T09:30:00-04:00"),
            ("14 May 2026 03:00 -0400", "2026-05-14T03:00:00-04:00"),
            ("2026\u{2011}05\u{2011}14 09:30 (GMT \u{2013}3:30)", "2026-05-14T09:30:00-03:30"),
            ("14 May 2026 09:30 UTC+25", "2026-05-14T09:30:00"),
            ("14 May 2026 09:30 GMT - 3 comments", "2026-05-14T09:30:00Z"),
        ] {
            assert_eq!(read(text, None), expected, "{text}");
        }
        assert_eq!(read("03/04/2026", None), "2026-04-03");
        assert_eq!(read("03/04/2026", Some("en-US")), "2026-03-04");
    }
}
