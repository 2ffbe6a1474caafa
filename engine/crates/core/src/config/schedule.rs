//! The keys `schedule` and `timezone`, which say when `engine serve` runs a crawl.

use std::fmt;
use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::ZonedDateTime;
use jiff::tz::TimeZone;

use super::problems::Problem;
use super::table::{Table, nearest};
use super::tree::Node;
use super::values;
use crate::model::Timestamp;

const HELP: &str = "write an interval such as \"15m\", or minute, hour, day, month and weekday as in \"0 6 * * *\"";
/// The position of the hour among a cron expression's fields, counted from the last.
const HOUR_FIELD_FROM_END: usize = 3;

/// When a crawl's runs are due.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// The schedule as it is written.
    text: String,
    rule: Rule,
}

#[derive(Clone, Debug)]
enum Rule {
    Interval(Duration),
    Cron(Box<Cron>, TimeZone),
}

impl Schedule {
    /// Returns whether it is an interval, whose first run is due at once.
    pub fn is_interval(&self) -> bool {
        matches!(self.rule, Rule::Interval(_))
    }

    /// Returns when a run is due if the last one started at `time`. It is `None` if no such time ever comes.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        match &self.rule {
            Rule::Interval(interval) => Some(time.after(*interval)),
            Rule::Cron(cron, zone) => {
                // Cron counts in whole seconds.
                let instant = jiff::Timestamp::from_second(time.milliseconds() / 1000).ok()?;
                let next = cron.find_next_occurrence(&ZonedDateTime::new(instant, zone.clone()), false).ok()?;
                let since_epoch = Duration::from_millis(next.timestamp().as_millisecond().try_into().ok()?);
                Some(Timestamp::default().after(since_epoch))
            }
        }
    }
}

/// Displays the schedule as it is written, with the time zone of a cron expression.
impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.rule {
            Rule::Interval(_) => write!(f, "every {}", self.text),
            Rule::Cron(_, zone) => write!(f, "{} ({})", self.text, zone.iana_name().unwrap_or("local time")),
        }
    }
}

/// Reads both keys. The default time zone is the system's.
pub fn read(root: &mut Table) -> Option<Schedule> {
    let zone = root.get("timezone", time_zone);
    root.get("schedule", |key, node| schedule(key, node, zone))
}

fn time_zone(key: &str, node: &Node) -> Result<TimeZone, Problem> {
    let name = values::nonempty_string(key, node)?;
    TimeZone::get(&name).map_err(|_| {
        let known_names: Vec<String> = jiff::tz::db().available().map(|known| known.to_string()).collect();
        let lowercase_names: Vec<String> = known_names.iter().map(|known| known.to_lowercase()).collect();
        let similar = nearest(&name, lowercase_names.iter().map(String::as_str));
        let help = match known_names.iter().find(|known| similar == Some(&known.to_lowercase())) {
            Some(known) => format!("did you mean `{known}`?"),
            None => "write a name such as \"Europe/Paris\", \"America/New_York\" or \"UTC\"".to_owned(),
        };
        Problem::at(&node.location, format_args!("there is no time zone `{name}`")).help(help)
    })
}

fn schedule(key: &str, node: &Node, zone: Option<TimeZone>) -> Result<Schedule, Problem> {
    let text = values::nonempty_string(key, node).map_err(|problem| problem.help(HELP))?.trim().to_owned();
    if values::parse_duration(&text) != Err(values::DurationError::Invalid) {
        return Ok(Schedule { text, rule: Rule::Interval(values::time_limit(key, node)?) });
    }

    let invalid = |reason: &dyn fmt::Display| {
        Problem::at(&node.location, format_args!("this `schedule` cannot be used: {reason}")).help(HELP)
    };
    let cron = parse_cron(&text).map_err(|error| invalid(&error))?;
    let rule = Rule::Cron(Box::new(cron), zone.unwrap_or_else(TimeZone::system));
    let schedule = Schedule { text, rule };
    match schedule.next_after(Timestamp::default()) {
        Some(_) => Ok(schedule),
        None => Err(invalid(&"no date matches it")),
    }
}

fn parse_cron(text: &str) -> Result<Cron, croner::errors::CronError> {
    // When the clocks change, a schedule for every hour goes on in real time. Any other runs once for each of its times.
    let hour_field = text.split_whitespace().nth_back(HOUR_FIELD_FROM_END);
    let is_hourly = hour_field == Some("*") || text.eq_ignore_ascii_case("@hourly");
    let rule = if is_hourly { FixedTimeRule::NoWildcard } else { FixedTimeRule::All };
    CronParser::builder().year(Year::Disallowed).sloppy_ranges(true).fixed_time_rule(rule).build().parse(text)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::json;

    use super::*;
    use crate::config::{RawConfig, ResolveOptions};

    fn parse(schedule: &str, zone: &str) -> Result<Schedule, String> {
        let keys = json!({ "schedule": schedule, "timezone": zone });
        let raw = RawConfig::from_json(Path::new("job.toml"), &keys, &[]).unwrap();
        let (config, problems) = raw.resolve(ResolveOptions::new(|_, _| Ok(String::new())));
        problems.check().map_err(|error| error.to_string())?;
        Ok(config.schedule.unwrap())
    }

    /// Returns the day and time in UTC of the three runs after `start`, each of which starts a moment late.
    fn next_runs(schedule: &str, start: &str) -> [String; 3] {
        let schedule = parse(schedule, "Europe/Paris").unwrap();
        let mut time = Timestamp::parse(start).unwrap();
        [(); 3].map(|()| {
            time = schedule.next_after(time.after(Duration::from_millis(20))).unwrap();
            time.to_string()[5..16].to_owned()
        })
    }

    #[test]
    fn a_change_of_the_clocks_neither_skips_a_run_nor_doubles_one() {
        // In Paris, the clocks go from 02:00 to 03:00 on 28 March, and from 03:00 back to 02:00 on 31 October.
        for (schedule, start, expected) in [
            ("30 2 * * *", "2027-03-27T00:00:00Z", ["03-27T01:30", "03-28T01:00", "03-29T00:30"]),
            ("30 2 * * *", "2027-10-30T00:00:00Z", ["10-30T00:30", "10-31T00:30", "11-01T01:30"]),
            ("30 2,14 * * *", "2027-03-27T12:00:00Z", ["03-27T13:30", "03-28T01:00", "03-28T12:30"]),
            ("30 */2 * * *", "2027-10-30T22:00:00Z", ["10-30T22:30", "10-31T00:30", "10-31T03:30"]),
            ("0 * * * *", "2027-03-27T23:30:00Z", ["03-28T00:00", "03-28T01:00", "03-28T02:00"]),
            ("0 * * * *", "2027-10-30T23:30:00Z", ["10-31T00:00", "10-31T01:00", "10-31T02:00"]),
            ("@hourly", "2027-10-30T23:30:00Z", ["10-31T00:00", "10-31T01:00", "10-31T02:00"]),
            ("1d", "2027-10-30T06:00:00Z", ["10-31T06:00", "11-01T06:00", "11-02T06:00"]),
        ] {
            assert_eq!(next_runs(schedule, start), expected, "{schedule} after {start}");
        }
    }

    #[test]
    fn weekdays_are_numbered_and_combined_with_days_as_in_crontab() {
        let from_friday = |schedule| next_runs(schedule, "2027-01-01T12:00:00Z");

        assert_eq!(from_friday("0 6 * * 0"), ["01-03T05:00", "01-10T05:00", "01-17T05:00"]);
        assert_eq!(from_friday("0 6 * * 7"), from_friday("0 6 * * sun"));
        assert_eq!(from_friday("0 6 5 * 1"), ["01-04T05:00", "01-05T05:00", "01-11T05:00"]);
    }

    #[test]
    fn a_schedule_that_cannot_work_is_explained() {
        for (schedule, zone, reason) in [
            ("daily", "UTC", "write an interval such as"),
            ("0 25 * * *", "UTC", "cannot be used"),
            ("0 0 30 2 *", "UTC", "no date matches it"),
            ("1M", "UTC", "ambiguous"),
            ("0s", "UTC", "`schedule`"),
            ("1h", "Europe/Pariss", "did you mean `Europe/Paris`?"),
        ] {
            let error = parse(schedule, zone).unwrap_err();
            assert!(error.contains(reason), "{schedule}: {error}");
        }
    }
}
