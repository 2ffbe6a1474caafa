//! Gregorian calendar arithmetic: converts between dates and time since the Unix epoch, 1970-01-01. All times are UTC.

/// The length of a minute.
pub const SECONDS_PER_MINUTE: i64 = 60;
/// The length of an hour.
pub const SECONDS_PER_HOUR: i64 = 3600;
/// The length of a day. Leap seconds are ignored.
pub const SECONDS_PER_DAY: i64 = 86_400;

/// The pattern of leap years repeats after this many days.
const DAYS_PER_400_YEARS: i64 = 146_097;

/// The number of 1970-01-01 when 1 March of the year 0 is day 1.
const EPOCH_DAY_NUMBER: i64 = 719_469;

/// A calendar date, which may be one that does not exist: see [`Date::is_valid`].
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Date {
    /// The full year, such as 2026.
    pub year: i64,
    /// The month, where January is 1.
    pub month: i64,
    /// The day of the month, from 1.
    pub day: i64,
}

impl Date {
    /// Returns the date that is `days` days after the epoch.
    fn from_epoch_days(days: i64) -> Self {
        // Estimate the year from above, then search backwards for the first month that starts on or before the day.
        let latest_year = 1971 + (days * 400).div_euclid(DAYS_PER_400_YEARS);
        for year in (latest_year - 2..=latest_year).rev() {
            for month in (1..=12).rev() {
                let end_of_previous_month = Self { year, month, day: 0 }.to_epoch_days();
                let day = days - end_of_previous_month;
                if day >= 1 {
                    return Self { year, month, day };
                }
            }
        }
        Self::default()
    }

    /// Returns the number of days from the epoch to this date.
    pub fn to_epoch_days(self) -> i64 {
        // Years are counted from March here, so that a leap day is the last day of its year.
        let year = if self.month > 2 { self.year } else { self.year - 1 };
        let months_since_march = if self.month > 2 { self.month - 3 } else { self.month + 9 };

        let leap_days = year / 4 - year / 100 + year / 400;
        // From March on, the lengths of the months repeat every five months, which hold 153 days.
        let days_before_month = (153 * months_since_march + 2) / 5;
        year * 365 + leap_days + days_before_month + self.day - EPOCH_DAY_NUMBER
    }

    /// Returns whether the date exists. One that does not, such as 30 February, converts back to a different date.
    pub fn is_valid(self) -> bool {
        (1..=12).contains(&self.month) && Self::from_epoch_days(self.to_epoch_days()) == self
    }
}

/// Formats seconds since the epoch as in `2026-03-04T05:06:07Z`.
pub fn format_timestamp(seconds: i64) -> String {
    let Date { year, month, day } = Date::from_epoch_days(seconds.div_euclid(SECONDS_PER_DAY));
    let seconds_since_midnight = seconds.rem_euclid(SECONDS_PER_DAY);
    let hour = seconds_since_midnight / SECONDS_PER_HOUR;
    let minute = seconds_since_midnight % SECONDS_PER_HOUR / SECONDS_PER_MINUTE;
    let second = seconds_since_midnight % SECONDS_PER_MINUTE;
    format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}Z")
}
