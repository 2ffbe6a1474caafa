//! The latest messages of this process, kept for the dashboard.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use serde::Serialize;

use crate::model::Timestamp;

const KEPT: usize = 3000;

static LINES: Mutex<VecDeque<Line>> = Mutex::new(VecDeque::new());

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

/// What a message is about.
#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "topic", content = "plugin")]
pub enum Topic {
    Engine,
    /// A line that this plugin has logged.
    Log(String),
    /// A new version of this plugin.
    Swap(String),
}

/// One line of `--log-format json`.
#[derive(Clone, Serialize)]
pub struct Line {
    pub time: Timestamp,
    pub level: Level,
    #[serde(flatten)]
    pub topic: Topic,
    pub message: String,
}

pub fn keep(line: Line) {
    let mut lines = LINES.lock().unwrap_or_else(PoisonError::into_inner);
    if lines.len() == KEPT {
        lines.pop_front();
    }
    lines.push_back(line);
}

/// The oldest first.
pub fn lines(is_wanted: impl Fn(&Line) -> bool) -> Vec<Line> {
    LINES.lock().unwrap_or_else(PoisonError::into_inner).iter().filter(|line| is_wanted(line)).cloned().collect()
}
