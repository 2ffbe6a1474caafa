//! Simulates a server, a minute at a time.

use std::path::Path;

use scrape_core::config::RawConfig;
use serde_json::json;

use super::*;
use crate::job::served;

/// Returns a time in January 2027, which is written as in `02T06:00`.
fn time(text: &str) -> Timestamp {
    Timestamp::parse(&format!("2027-01-{text}:00Z")).unwrap()
}

fn schedule(text: &str) -> Option<Schedule> {
    let keys = json!({ "schedule": text, "timezone": "UTC" });
    served::resolve(RawConfig::from_json(Path::new("job.toml"), &keys, &[]).unwrap()).0.schedule
}

struct Server {
    planner: Planner,
    schedule: Option<Schedule>,
    config_changed_at: Timestamp,
    latest: LatestRun,
    /// How each attempt ends, and after how long.
    ending: Ending,
    run_time: Duration,
}

impl Server {
    fn new(text: &str) -> Self {
        Self {
            planner: Planner::new(None),
            schedule: schedule(text),
            config_changed_at: time("01T00:00"),
            latest: LatestRun::default(),
            ending: Ending::Finished,
            run_time: Duration::from_secs(1),
        }
    }

    fn restart(&mut self) {
        self.planner = Planner::new(self.planner.followed.clone());
    }

    /// Runs from one time to another, and returns when each attempt began.
    fn serve(&mut self, from: &str, to: &str) -> Vec<String> {
        let mut attempts = Vec::new();
        let mut now = time(from);
        let mut busy_until = now;
        while now <= time(to) {
            if now >= busy_until && self.attempt(now) {
                attempts.push(now.to_string()[8..16].to_owned());
                busy_until = now.after(self.run_time);
            }
            now = now.after(Duration::from_secs(60));
        }
        attempts
    }

    /// Makes an attempt if the planner says so.
    fn attempt(&mut self, now: Timestamp) -> bool {
        let schedule = self.schedule.as_ref();
        let config_changed_at = self.config_changed_at;
        let situation = Situation { schedule, config_changed_at, is_shared: false, latest: Some(&self.latest), now };
        let Some(trigger) = self.planner.plan(&situation).start else { return false };
        if trigger == Trigger::Schedule {
            self.planner.on_scheduled_attempt(schedule.unwrap(), now);
        }

        if !self.latest.is_resumable {
            self.latest = LatestRun { number: self.latest.number + 1, started_at: Some(now), ..LatestRun::default() };
        }
        let ended_at = now.after(self.run_time);
        self.latest.finished_at = matches!(self.ending, Ending::Finished).then_some(ended_at);
        self.latest.is_resumable = self.latest.finished_at.is_none();
        self.latest.refused_login_at = matches!(self.ending, Ending::LoginRefused).then_some(now);
        self.planner.on_ended(self.ending, now, ended_at);
        true
    }
}

#[test]
fn an_interval_starts_at_once_and_a_restart_does_not_start_it_again() {
    let mut server = Server::new("1h");
    assert_eq!(server.serve("01T00:10", "01T01:30"), ["01T00:10", "01T01:10"]);
    server.restart();
    assert_eq!(server.serve("01T01:40", "01T02:30"), ["01T02:10"]);
}

#[test]
fn the_runs_that_were_missed_while_the_server_was_down_happen_once() {
    let mut server = Server::new("0 6 * * *");
    assert!(server.serve("01T05:00", "01T05:30").is_empty());
    server.restart();
    assert_eq!(server.serve("04T09:00", "05T09:00"), ["04T09:00", "05T06:00"]);
}

#[test]
fn the_times_that_pass_during_a_run_give_one_run_after_it() {
    let mut server = Server::new("*/10 * * * *");
    server.run_time = Duration::from_secs(35 * 60);
    assert_eq!(server.serve("01T00:05", "01T00:11"), ["01T00:10"]);
    server.run_time = Duration::from_secs(1);
    assert_eq!(server.serve("01T00:45", "01T00:55"), ["01T00:45", "01T00:50"]);
}

#[test]
fn a_new_cron_expression_owes_no_run_for_the_past() {
    let mut server = Server::new("0 6 1 * *");
    assert_eq!(server.serve("01T05:00", "03T12:00"), ["01T06:00"]);
    server.schedule = schedule("0 6 * * *");
    assert_eq!(server.serve("03T12:01", "04T12:00"), ["04T06:00"]);
}

#[test]
fn a_clock_that_is_set_back_repeats_no_run_and_one_that_was_far_ahead_stops_none() {
    let mut server = Server::new("0 6 * * *");
    assert_eq!(server.serve("01T05:59", "01T06:30"), ["01T06:00"]);
    assert_eq!(server.serve("01T05:30", "02T06:30"), ["02T06:00"]);
    assert_eq!(server.serve("25T12:00", "25T12:01"), ["25T12:00"]);
    assert_eq!(server.serve("02T07:00", "03T07:00"), ["03T06:00"]);

    let mut server = Server::new("15m");
    assert_eq!(server.serve("01T06:00", "01T06:05"), ["01T06:00"]);
    assert_eq!(server.serve("01T05:05", "01T05:40"), ["01T05:20", "01T05:35"]);
}

#[test]
fn a_run_that_ends_in_an_error_is_tried_again_at_growing_intervals() {
    let mut server = Server::new("0 6 * * *");
    server.ending = Ending::Error;
    let minutes: Vec<String> = server.serve("01T05:59", "01T06:30").iter().map(|time| time[6..].to_owned()).collect();
    assert_eq!(minutes, ["00", "01", "02", "04", "07", "12", "21"]);

    server.ending = Ending::Finished;
    assert_eq!(server.serve("01T06:31", "02T07:00"), ["01T06:38", "02T06:00"]);
}

#[test]
fn a_refused_login_is_not_tried_again_until_the_config_changes() {
    let mut server = Server::new("1h");
    server.ending = Ending::LoginRefused;
    assert_eq!(server.serve("01T01:00", "01T09:00"), ["01T01:00"]);
    server.restart();
    assert!(server.serve("01T09:01", "01T12:00").is_empty());

    server.config_changed_at = time("01T12:01");
    assert_eq!(server.serve("01T12:02", "01T18:00"), ["01T12:02"]);
}

#[test]
fn a_stopped_run_waits_for_the_schedule_or_for_a_restart() {
    let mut server = Server::new("1h");
    server.ending = Ending::Stopped;
    assert_eq!(server.serve("01T01:00", "01T02:30"), ["01T01:00", "01T02:00"]);
    server.restart();
    assert_eq!(server.serve("01T02:31", "01T02:40"), ["01T02:31"]);
}

#[test]
fn a_run_waits_while_another_process_has_the_state_folder() {
    let mut server = Server::new("1h");
    server.latest.is_open = true;
    assert!(server.serve("01T01:00", "01T01:10").is_empty());
    server.latest.is_open = false;
    assert_eq!(server.serve("01T01:11", "01T01:20"), ["01T01:11"]);
}
