//! Reads the time of day that is written beside a date. A range of hours stands for its start. The input is in lower
//! case, and all its dashes are hyphens.

use super::token::Token;
use super::zone;

/// The hour must be among this many first tokens, which allows for words such as "at" before it.
const MAX_TOKENS_SEARCHED: usize = 4;

const FIRST_EVENING_HOUR: i64 = 17;

/// What stands between the start and the end of a range.
const RANGE_MARKS: [&str; 5] = ["-", "~", "to ", "until ", "bis "];

/// A time as it is written.
struct Clock<'a> {
    hour: i64,
    minute: Option<i64>,
    second: Option<i64>,
    /// Whether "pm" follows the time, if that or "am" does.
    is_pm: Option<bool>,
    /// Whether the hour is written as in `04`, as an offset's is. "9:00-5:00" is a working day.
    has_leading_zero: bool,
    /// The text after the time.
    following: &'a str,
}

/// Reads a time near the start of `tokens`, and returns it as in `T14:30:00+01:00`. An unknown zone is left out.
pub fn parse(tokens: &[Token]) -> Option<String> {
    let (token, start) = tokens.iter().take(MAX_TOKENS_SEARCHED).find_map(|token| Some((token, time_at(token)?)))?;

    let mut hour = start.hour_of_day();
    let mut zone_text = start.following;
    if let Some(end) = start.range_end()
        && !is_offset(token, &start, &end)
    {
        // In "2:00-4:00 pm" both times are after noon, and in "11:00-1:00 pm" only the second is.
        if let (None, Some(end_is_pm)) = (start.is_pm, end.is_pm) {
            let is_same_half = start.hour % 12 <= end.hour % 12;
            hour = Clock { is_pm: Some(end_is_pm == is_same_half), ..start }.hour_of_day();
        }
        zone_text = end.following;
    }

    let minute = start.minute.unwrap_or(0);
    let second = start.second.unwrap_or(0);
    if hour >= 24 || minute >= 60 || second >= 60 {
        return None;
    }
    let zone = zone::parse(zone_text).unwrap_or_default();
    Some(format!("T{hour:02}:{minute:02}:{second:02}{zone}"))
}

/// Reads the time whose hour is `token`. A number alone is a time only at the start of a range.
fn time_at<'a>(token: &Token<'a>) -> Option<Clock<'a>> {
    let clock = Clock::after_hour(token.number(2)?, token.following);
    let is_time = clock.is_unmistakable() || (clock.following.starts_with('-') && clock.range_end().is_some());
    is_time.then_some(clock)
}

/// Returns whether `end`, which looks like the end of a range, is an offset from UTC such as `-04:00`.
fn is_offset(hour_token: &Token, start: &Clock, end: &Clock) -> bool {
    let is_attached_sign = |text: &str| text.strip_prefix('-').is_some_and(|rest| !rest.starts_with(' '));
    let has_sign = is_attached_sign(start.following.trim_start());
    if !has_sign || start.minute.is_none() || end.second.is_some() || end.is_pm.is_some() {
        return false;
    }

    let is_iso_8601 = hour_token.previous == Some('t');
    let stands_apart = start.following.starts_with(' ');
    // A range that ends before it starts runs through the night, and so starts in the evening.
    let is_backwards_by_day = end.hour <= start.hour_of_day() && start.hour_of_day() < FIRST_EVENING_HOUR;
    is_iso_8601 || start.second.is_some() || stands_apart || (is_backwards_by_day && end.has_leading_zero)
}

impl<'a> Clock<'a> {
    /// Reads the rest of a time from the text after its hour.
    fn after_hour(hour: i64, text: &'a str) -> Self {
        let mut clock =
            Self { hour, minute: None, second: None, is_pm: None, has_leading_zero: false, following: text };
        clock.minute = clock.take_field();
        clock.second = clock.take_field();
        if clock.second.is_some()
            && let Some(fraction) = clock.following.strip_prefix(['.', ','])
        {
            clock.following = fraction.trim_start_matches(|c: char| c.is_ascii_digit());
        }

        for (word, is_pm) in [("am", false), ("a.m.", false), ("pm", true), ("p.m.", true)] {
            if let Some(following) = clock.following.trim_start().strip_prefix(word)
                && !following.starts_with(char::is_alphabetic)
            {
                return Self { is_pm: Some(is_pm), following, ..clock };
            }
        }
        clock
    }

    /// Consumes a separator and the minutes or seconds after it.
    fn take_field(&mut self) -> Option<i64> {
        // French writes `10h30`. German writes `10.30 Uhr`, which only the last word tells from a number.
        let next_word = self.following.trim_start_matches(|c: char| !c.is_alphabetic());
        let separators: &[char] = if next_word.starts_with("uhr") { &[':', '.'] } else { &[':', 'h'] };
        let (number, following) = leading_number(self.following.strip_prefix(separators)?)?;
        self.following = following;
        Some(number)
    }

    fn is_unmistakable(&self) -> bool {
        self.minute.is_some() || self.is_pm.is_some()
    }

    /// Returns the time that follows this one after a hyphen or a word such as "to".
    fn range_end(&self) -> Option<Self> {
        let text = RANGE_MARKS.iter().find_map(|mark| self.following.trim_start().strip_prefix(mark))?;
        let text = text.trim_start();
        let (hour, following) = leading_number(text)?;
        let end = Self { has_leading_zero: text.starts_with('0'), ..Self::after_hour(hour, following) };
        end.is_unmistakable().then_some(end)
    }

    /// Returns the hour on the 24-hour clock.
    fn hour_of_day(&self) -> i64 {
        match self.is_pm {
            Some(true) if self.hour <= 12 => self.hour % 12 + 12,
            Some(false) if self.hour <= 12 => self.hour % 12,
            _ => self.hour,
        }
    }
}

/// Splits off the number of one or two digits that `text` starts with.
fn leading_number(text: &str) -> Option<(i64, &str)> {
    let length = text.bytes().take_while(u8::is_ascii_digit).count();
    if length > 2 {
        return None;
    }
    Some((text[..length].parse().ok()?, &text[length..]))
}
