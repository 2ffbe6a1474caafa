//! One scheme and port of a host. Each origin has its own robots.txt, and may be up while another is down.

use std::time::{Duration, Instant};

use bincode::{Decode, Encode};
use url::{Position, Url};

use crate::model::{Cause, Failure};
use crate::policy::robots::Robots;

/// How long a robots.txt is used before it is fetched again.
const ROBOTS_REFRESH_INTERVAL: Duration = Duration::from_secs(3600);
/// How long after a failure to fetch robots.txt it is tried again.
const ROBOTS_RETRY_INTERVAL: Duration = Duration::from_secs(600);

/// What the crawl knows about one origin.
#[derive(Debug)]
pub struct Origin {
    /// The part of the origin's URLs that comes before the path.
    prefix: String,
    /// Whether the origin has ever given a response, other than a gateway error.
    pub has_answered: bool,
    robots: RobotsState,
    /// When robots.txt must be fetched again. `None` means at once.
    expires_at: Option<Instant>,
}

#[derive(Debug)]
enum RobotsState {
    Unknown,
    Rules(Robots),
    Unavailable { failure: Failure, attempts: u32 },
}

/// Whether a URL may be requested.
pub enum Permission {
    /// The URL may be requested.
    Granted,
    /// robots.txt must be fetched first.
    NeedsRobots,
    /// The URL fails without a request.
    Denied {
        /// The failure to log for the page.
        failure: Failure,
        /// The number of failed attempts on robots.txt, if those are the reason.
        attempts: u32,
    },
}

/// An origin's robots.txt, as one worker hands it to another. The order of the fields is part of the stored format.
#[derive(Encode, Decode)]
pub struct KnownRules {
    prefix: String,
    rules: Robots,
    /// How much longer the rules may be used.
    valid_for: Duration,
}

impl Origin {
    /// Returns the origin of `url`, with its robots.txt not yet fetched.
    pub fn new(url: &Url, has_answered: bool) -> Self {
        let prefix = url[..Position::BeforePath].to_owned();
        Self { prefix, has_answered, robots: RobotsState::Unknown, expires_at: None }
    }

    /// Returns an origin with the rules that another worker fetched.
    pub fn from_known_rules(known: KnownRules, now: Instant) -> Self {
        Self {
            prefix: known.prefix,
            has_answered: true,
            robots: RobotsState::Rules(known.rules),
            expires_at: Some(now + known.valid_for),
        }
    }

    /// Returns the rules to hand to another worker, if there are any that have not expired.
    pub fn known_rules(&self, now: Instant) -> Option<KnownRules> {
        let rules = self.rules()?;
        let valid_for = self.expires_at?.checked_duration_since(now)?;
        Some(KnownRules { prefix: self.prefix.clone(), rules: rules.clone(), valid_for })
    }

    /// Returns whether `url` belongs to this origin.
    pub fn serves(&self, url: &Url) -> bool {
        url[..Position::BeforePath] == self.prefix
    }

    /// Returns the latest rules, even if they have expired.
    pub fn rules(&self) -> Option<&Robots> {
        match &self.robots {
            RobotsState::Rules(rules) => Some(rules),
            _ => None,
        }
    }

    /// Returns whether robots.txt allows `url`.
    pub fn permission(&self, url: &Url, now: Instant) -> Permission {
        if self.expires_at.is_none_or(|expires_at| now >= expires_at) {
            return Permission::NeedsRobots;
        }

        let path_and_query = &url[Position::BeforePath..Position::AfterQuery];
        match &self.robots {
            RobotsState::Unknown => Permission::NeedsRobots,
            RobotsState::Rules(rules) if rules.allows(path_and_query) => Permission::Granted,
            RobotsState::Rules(_) => {
                Permission::Denied { failure: Failure::new(Cause::Robots, "robots.txt disallows it"), attempts: 0 }
            }
            RobotsState::Unavailable { failure, attempts } => {
                Permission::Denied { failure: failure.clone(), attempts: *attempts }
            }
        }
    }

    /// Records a robots.txt that has just been fetched.
    pub fn set_rules(&mut self, rules: Robots, now: Instant) {
        self.robots = RobotsState::Rules(rules);
        self.expires_at = Some(now + ROBOTS_REFRESH_INTERVAL);
    }

    /// Records that robots.txt could not be fetched. Known rules stay in force; with none, everything is disallowed.
    pub fn set_robots_unavailable(&mut self, failure: Failure, attempts: u32, now: Instant) {
        if self.rules().is_none() {
            self.robots = RobotsState::Unavailable { failure, attempts };
        }
        self.expires_at = Some(now + ROBOTS_RETRY_INTERVAL);
    }

    /// Makes the next page wait until robots.txt has been fetched again.
    pub fn expire_robots(&mut self) {
        self.expires_at = None;
    }
}
