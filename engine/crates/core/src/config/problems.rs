//! Mistakes in a config, gathered so that all are reported at once, each with its line and a likely fix.

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::tree::Location;

#[derive(Debug)]
pub struct Problem {
    message: String,
    place: Option<Location>,
    help: Option<String>,
}

impl Problem {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), place: None, help: None }
    }

    pub fn at(place: &Location, message: impl Display) -> Self {
        Self { place: Some(place.clone()), ..Self::new(message) }
    }

    pub fn help(self, help: impl Display) -> Self {
        self.maybe_help(Some(help))
    }

    pub fn maybe_help(self, help: Option<impl Display>) -> Self {
        Self { help: help.map(|help| help.to_string()), ..self }
    }
}

#[derive(Default)]
pub struct Problems {
    sources: RefCell<Vec<Source>>,
    found: RefCell<Vec<Problem>>,
}

struct Source {
    name: String,
    text: String,
}

/// Bad usage or a bad config, ready to print. The process exits with 2.
#[derive(Debug)]
pub struct ConfigError(String);

impl Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ConfigError {}

impl From<Problem> for ConfigError {
    fn from(problem: Problem) -> Self {
        Self(Problems::default().render(&problem))
    }
}

impl Problems {
    pub fn add(&self, problem: Problem) {
        self.found.borrow_mut().push(problem);
    }

    /// Keeps the value, or notes the problem.
    pub fn keep<T>(&self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.add(problem)).ok()
    }

    pub fn count(&self) -> usize {
        self.found.borrow().len()
    }

    pub(super) fn source_count(&self) -> usize {
        self.sources.borrow().len()
    }

    pub(super) fn add_source(&self, name: String, text: String, secrets: &[Range<usize>]) {
        let mut bytes = text.into_bytes();
        for secret in secrets {
            let secret = bytes.get_mut(secret.clone()).unwrap_or_default();
            // A reference to the environment is no secret, and may be what is wrong.
            if !(secret.ends_with(b"}") && secret.windows(2).any(|pair| pair == b"${")) {
                secret.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b'*');
            }
        }
        let text = String::from_utf8_lossy(&bytes).into_owned();
        self.sources.borrow_mut().push(Source { name, text });
    }

    pub fn into_result(&self) -> Result<(), ConfigError> {
        let mut found = self.found.borrow_mut();
        found.sort_by_key(|problem| {
            problem.place.as_ref().map_or((usize::MAX, 0), |place| (place.source, place.span.start))
        });
        if found.is_empty() { Ok(()) } else { Err(self.to_error(&found)) }
    }

    /// Shows problems that were found in these sources, without noting them.
    pub fn to_error(&self, problems: &[Problem]) -> ConfigError {
        ConfigError(problems.iter().map(|problem| self.render(problem)).collect::<Vec<_>>().join("\n\n"))
    }

    fn render(&self, problem: &Problem) -> String {
        let sources = self.sources.borrow();
        let snippet = problem.place.as_ref().and_then(|place| {
            let Source { name, text } = sources.get(place.source)?;
            let span = text.floor_char_boundary(place.span.start)..text.ceil_char_boundary(place.span.end);
            Some(Snippet::source(text).path(name).annotation(AnnotationKind::Primary.span(span)))
        });
        let help = problem.help.as_ref().map(|help| Level::HELP.message(help));
        let report = Group::with_title(Level::ERROR.primary_title(&problem.message)).elements(snippet).elements(help);
        Renderer::plain().render(&[report])
    }
}
