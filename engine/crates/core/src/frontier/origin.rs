//! One scheme and port of a host. Each has its own robots.txt, and may be up while another is not.

use std::time::{Duration, Instant};

use url::{Position, Url};

use crate::model::{Cause, Failure};
use crate::policy::robots::Robots;

/// How long a robots.txt is trusted, and how long a failure to get one stands.
const REFRESH: Duration = Duration::from_secs(3600);
const RECHECK: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub struct Origin {
    prefix: String,
    pub has_answered: bool,
    robots: Knowledge,
    expires: Option<Instant>,
}

#[derive(Debug)]
enum Knowledge {
    Unknown,
    Rules(Robots),
    Unavailable { failure: Failure, attempts: u32 },
}

pub enum Permission {
    Granted,
    AskFirst,
    /// With the number of attempts that went into finding out.
    Denied(Failure, u32),
}

/// An origin's rules, and how much longer they are trusted.
pub type KnownRules = (String, Robots, Duration);

impl Origin {
    pub fn known_rules(&self, now: Instant) -> Option<KnownRules> {
        Some((self.prefix.clone(), self.rules()?.clone(), self.expires?.checked_duration_since(now)?))
    }

    pub fn with_rules((prefix, rules, left): KnownRules, now: Instant) -> Self {
        Self { prefix, has_answered: true, robots: Knowledge::Rules(rules), expires: Some(now + left) }
    }

    pub fn of(url: &Url, has_answered: bool) -> Self {
        Self { prefix: url[..Position::BeforePath].to_owned(), has_answered, robots: Knowledge::Unknown, expires: None }
    }

    pub fn serves(&self, url: &Url) -> bool {
        url[..Position::BeforePath] == self.prefix
    }

    pub fn rules(&self) -> Option<&Robots> {
        match &self.robots {
            Knowledge::Rules(rules) => Some(rules),
            _ => None,
        }
    }

    pub fn permission(&self, url: &Url, now: Instant) -> Permission {
        match &self.robots {
            _ if self.expires.is_none_or(|expires| now >= expires) => Permission::AskFirst,
            Knowledge::Unknown => Permission::AskFirst,
            Knowledge::Rules(rules) if rules.allows(&url[Position::BeforePath..Position::AfterQuery]) => {
                Permission::Granted
            }
            Knowledge::Rules(_) => Permission::Denied(Failure::new(Cause::Robots, "robots.txt disallows it"), 0),
            Knowledge::Unavailable { failure, attempts } => Permission::Denied(failure.clone(), *attempts),
        }
    }

    pub fn learn(&mut self, rules: Robots, now: Instant) {
        self.robots = Knowledge::Rules(rules);
        self.expires = Some(now + REFRESH);
    }

    /// robots.txt could not be had. Rules that are already known stay in force; with none, everything is barred.
    pub fn fail(&mut self, failure: Failure, attempts: u32, now: Instant) {
        if self.rules().is_none() {
            self.robots = Knowledge::Unavailable { failure, attempts };
        }
        self.expires = Some(now + RECHECK);
    }

    pub fn expire(&mut self) {
        self.expires = None;
    }
}
