//! Mistakes in a config, gathered so that all are reported at once, each with its line and a likely fix.
//!
//! Secrets are masked when a source text is registered, so no line that is shown holds one.

use std::cell::RefCell;
use std::fmt::Display;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::secrets;
use super::tree::Location;

/// One mistake in a config or on the command line.
#[derive(Debug)]
pub struct Problem {
    message: String,
    location: Option<Location>,
    help: Option<String>,
    is_unset_variable: bool,
}

impl Problem {
    /// Returns what is wrong, without its location or a fix.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Creates a problem that belongs to no particular line.
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), location: None, help: None, is_unset_variable: false }
    }

    /// Creates a problem that is shown with the text at `location`.
    pub fn at(location: &Location, message: impl Display) -> Self {
        Self { location: Some(location.clone()), ..Self::new(message) }
    }

    /// Creates the problem that the environment variable which is named at `location` is not set.
    pub(super) fn unset_variable(location: &Location, name: &str) -> Self {
        let problem = Self::at(location, format_args!("the environment variable {name} is not set"));
        Self {
            is_unset_variable: true,
            ..problem.help(format_args!("set it before running the engine: export {name}=..."))
        }
    }

    /// Adds advice on how to fix the problem.
    pub fn help(self, help: impl Display) -> Self {
        self.maybe_help(Some(help))
    }

    /// Sets the advice on how to fix the problem, which may be none.
    pub fn maybe_help(self, help: Option<impl Display>) -> Self {
        Self { help: help.map(|help| help.to_string()), ..self }
    }

    /// Returns a key that sorts problems by source and position, with those that have no location last.
    fn sort_key(&self) -> (usize, usize) {
        match &self.location {
            Some(location) => (location.source, location.span.start),
            None => (usize::MAX, 0),
        }
    }
}

/// The problems that have been found so far, and the texts that their locations refer to.
#[derive(Default)]
pub struct Problems {
    sources: RefCell<Vec<Source>>,
    problems: RefCell<Vec<Problem>>,
}

/// The text of a config or of one `--set` flag, with its secrets masked.
struct Source {
    name: String,
    text: String,
}

/// A report of bad usage or a bad config, ready to print. It makes the process exit with code 2.
#[derive(Debug, thiserror::Error)]
#[error("{report}")]
pub struct ConfigError {
    report: String,
    summary: String,
    messages: String,
    lacks_variable: bool,
}

impl ConfigError {
    /// Returns each mistake with its file and line, in one line that quotes nothing of the config.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// Returns the mistakes with their likely fixes, but with no places. That suits a config which nobody has written.
    pub fn messages(&self) -> &str {
        &self.messages
    }

    /// Returns whether an environment variable is not set. The config may then be right for another process.
    pub fn lacks_variable(&self) -> bool {
        self.lacks_variable
    }
}

impl From<Problem> for ConfigError {
    fn from(problem: Problem) -> Self {
        Problems::default().to_error(&[problem])
    }
}

impl Problems {
    /// Records a problem.
    pub fn add(&self, problem: Problem) {
        self.problems.borrow_mut().push(problem);
    }

    /// Returns the value in `result`, or records its problem and returns `None`.
    pub fn ok_or_record<T>(&self, result: Result<T, Problem>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(problem) => {
                self.add(problem);
                None
            }
        }
    }

    /// Returns how many problems have been recorded.
    pub fn count(&self) -> usize {
        self.problems.borrow().len()
    }

    /// Returns the index that the next source will get.
    pub(super) fn next_source_index(&self) -> usize {
        self.sources.borrow().len()
    }

    /// Registers a text so that problems can show its lines. The bytes in `secret_spans` are masked.
    pub(super) fn add_source(&self, name: String, text: String, secret_spans: &[Range<usize>]) {
        let text = secrets::mask(text, secret_spans);
        self.sources.borrow_mut().push(Source { name, text });
    }

    /// Fails if any problem has been recorded. The error shows them all, in the order of their lines.
    pub fn check(&self) -> Result<(), ConfigError> {
        let mut problems = self.problems.borrow_mut();
        if problems.is_empty() {
            return Ok(());
        }
        problems.sort_by_key(Problem::sort_key);
        Err(self.to_error(&problems))
    }

    /// Formats problems whose locations are in these sources, without recording them.
    pub fn to_error(&self, problems: &[Problem]) -> ConfigError {
        let reports: Vec<String> = problems.iter().map(|problem| self.render(problem)).collect();
        let summaries: Vec<String> = problems.iter().map(|problem| self.summarise(problem)).collect();
        let lacks_variable = problems.iter().any(|problem| problem.is_unset_variable);
        let with_help = |problem: &Problem| match &problem.help {
            Some(help) => format!("{} ({help})", problem.message),
            None => problem.message.clone(),
        };
        let messages = problems.iter().map(with_help).collect::<Vec<_>>().join("; ");
        ConfigError { report: reports.join("\n\n"), summary: summaries.join("; "), messages, lacks_variable }
    }

    /// Returns the first line of a problem's message, with its place.
    fn summarise(&self, problem: &Problem) -> String {
        let message = problem.message.lines().next().unwrap_or_default();
        let sources = self.sources.borrow();
        let Some(location) = &problem.location else { return message.to_owned() };
        let Some(Source { name, text }) = sources.get(location.source) else { return message.to_owned() };
        let line = 1 + text[..text.floor_char_boundary(location.span.start)].matches('\n').count();
        format!("{message} ({name}, line {line})")
    }

    /// Formats one problem in the style of a compiler's error.
    fn render(&self, problem: &Problem) -> String {
        let sources = self.sources.borrow();
        let mut report = Group::with_title(Level::ERROR.primary_title(&problem.message));
        if let Some(location) = &problem.location
            && let Some(Source { name, text }) = sources.get(location.source)
        {
            let span = text.floor_char_boundary(location.span.start)..text.ceil_char_boundary(location.span.end);
            report = report.element(Snippet::source(text).path(name).annotation(AnnotationKind::Primary.span(span)));
        }
        if let Some(help) = &problem.help {
            report = report.element(Level::HELP.message(help));
        }
        Renderer::plain().render(&[report])
    }
}
