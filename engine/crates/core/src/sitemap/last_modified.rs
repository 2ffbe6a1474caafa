//! The time at which a sitemap or an Atom feed says that a page was last changed.

use std::time::Duration;

use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;

use crate::model::Timestamp;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// The text of a `lastmod` or an `updated` element. It is parsed only for a page that could be reused.
#[derive(Debug, PartialEq)]
pub struct LastModified(pub String);

impl LastModified {
    /// Returns whether the page has changed since it was fetched. Text that is not a date says that it has not.
    ///
    /// A date with no time leaves it open whether a page that was fetched on that day has changed since. Such a page
    /// counts as changed once the day is over, so that it is fetched only once more.
    pub fn is_later_than(&self, fetched_at: Timestamp, now: Timestamp) -> bool {
        let text = self.0.trim();
        if let Ok(time) = text.parse::<jiff::Timestamp>() {
            return to_timestamp(time) > fetched_at;
        }

        let Ok(local_time) = text.parse::<DateTime>() else { return false };
        let Ok(time) = Offset::UTC.to_timestamp(local_time) else { return false };
        let start = to_timestamp(time);
        let is_whole_day = !text.contains(':') && text.parse::<Date>().is_ok();
        let end_of_day = start.after(DAY);
        start > fetched_at || (is_whole_day && end_of_day > fetched_at && now >= end_of_day)
    }
}

/// Converts a time. One before 1970 becomes the start of that year.
fn to_timestamp(time: jiff::Timestamp) -> Timestamp {
    Timestamp::default().after(Duration::from_millis(time.as_millisecond().try_into().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_date_is_compared_with_the_time_of_the_fetch() {
        let fetched_at = Timestamp::parse("2026-03-04T12:00:00Z").unwrap();
        let same_day = fetched_at.after(DAY / 4);
        let next_day = fetched_at.after(DAY);
        for (text, now, is_later) in [
            ("2026-03-04T13:00+02:00", next_day, false),
            (" 2026-03-04T11:30:00.5-01:00\n", same_day, true),
            ("2026-03-04 12:00:01", same_day, true),
            ("2026-03-04T00:00:00", next_day, false),
            ("2026-03-03", next_day, false),
            ("2026-03-04", same_day, false),
            ("2026-03-04", next_day, true),
            ("2026-03-05", same_day, true),
            ("0001-01-01T00:00:00Z", next_day, false),
            ("yesterday", next_day, false),
        ] {
            assert_eq!(LastModified(text.to_owned()).is_later_than(fetched_at, now), is_later, "{text}");
        }
    }
}
