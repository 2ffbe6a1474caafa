//! `steps`, the list of things to do in a page, which a `[[render]]` or a `[[login]]` table may have.
//!
//! The text of `with` may be a password, so neither `Display` nor `Debug` shows it.

use std::fmt;
use std::time::Duration;

use super::input::{Braces, StepText};
use super::problems::{Problem, Problems};
use super::table::{Table, nearest};
use super::tree::{Node, Value};
use super::values;
use crate::text::duration;

/// The keys that say what a step does. Each step has exactly one.
pub const ACTIONS: [&str; 7] = ["fill", "choose", "click", "press", "scroll", "wait_for", "wait"];
const EXAMPLE: &str = "write steps = [{ fill = \"#postcode\", with = \"N1 9GU\" }, { click = \"#go\" }]";
/// The value of `scroll` that is not a selector.
const BOTTOM: &str = "bottom";
/// The keys that have names, each with the number that a browser gives as its `keyCode`.
const NAMED_KEYS: [(&str, u8); 14] = [
    ("Enter", 13),
    ("Tab", 9),
    ("Escape", 27),
    ("Space", 32),
    ("Backspace", 8),
    ("Delete", 46),
    ("ArrowLeft", 37),
    ("ArrowUp", 38),
    ("ArrowRight", 39),
    ("ArrowDown", 40),
    ("PageUp", 33),
    ("PageDown", 34),
    ("End", 35),
    ("Home", 36),
];

/// One item of `steps`.
#[derive(Debug)]
pub struct Step {
    /// What the step does.
    pub action: Action,
    /// Whether the step is skipped if the page does not show its element.
    pub is_optional: bool,
}

/// What a step does. Each `css` is a valid selector.
pub enum Action {
    /// Replaces the text of a field, by typing.
    Fill {
        /// The field.
        css: String,
        /// What to type.
        text: StepText,
    },
    /// Picks an option of a `select`.
    Choose {
        /// The `select`.
        css: String,
        /// The option's value or label.
        option: StepText,
    },
    /// Clicks the element that matches.
    Click(String),
    /// Presses a key in the element that has the focus.
    Press(Key),
    /// Scrolls the element that matches into view.
    ScrollTo(String),
    /// Scrolls to the bottom of the page.
    ScrollToBottom,
    /// Waits until an element matches.
    WaitFor(String),
    /// Waits for a fixed time.
    Wait(Duration),
}

/// A key of the keyboard.
#[derive(Clone, Copy)]
pub enum Key {
    /// A key with a name, such as `Enter`.
    Named {
        /// The name, which is the `code` of the key's events.
        name: &'static str,
        /// The `keyCode` of its events.
        key_code: u8,
    },
    /// The key that types a character.
    Character(char),
}

impl Key {
    /// Returns the key with this name, in any case, or the key for a single character.
    pub fn parse(text: &str) -> Option<Self> {
        if let Some(&(name, key_code)) = NAMED_KEYS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
            return Some(Self::Named { name, key_code });
        }
        let character: char = text.parse().ok()?;
        (!character.is_control()).then_some(Self::Character(character))
    }
}

impl Action {
    /// Returns the action's `with`, if it has one.
    pub fn text(&self) -> Option<&StepText> {
        match self {
            Self::Fill { text, .. } | Self::Choose { option: text, .. } => Some(text),
            _ => None,
        }
    }

    /// Returns the selector of the element that the action needs, if it needs one.
    pub fn selector(&self) -> Option<&str> {
        match self {
            Self::Fill { css, .. } | Self::Choose { css, .. } => Some(css),
            Self::Click(css) | Self::ScrollTo(css) | Self::WaitFor(css) => Some(css),
            Self::Press(_) | Self::ScrollToBottom | Self::Wait(_) => None,
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fill { css, .. } => write!(f, "fill `{css}`"),
            Self::Choose { css, .. } => write!(f, "choose `{css}`"),
            Self::Click(css) => write!(f, "click `{css}`"),
            Self::Press(Key::Named { name, .. }) => write!(f, "press {name}"),
            Self::Press(Key::Character(character)) => write!(f, "press `{character}`"),
            Self::ScrollTo(css) => write!(f, "scroll `{css}`"),
            Self::ScrollToBottom => write!(f, "scroll {BOTTOM}"),
            Self::WaitFor(css) => write!(f, "wait_for `{css}`"),
            Self::Wait(time) => write!(f, "wait {}", duration(*time)),
        }
    }
}

impl fmt::Debug for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Reads a table's `steps`, and leaves out those with problems. `timeout` is the table's time limit.
pub fn read(table: &mut Table, timeout: Duration, braces: Braces) -> Vec<Step> {
    let problems = table.problems;
    let nodes = table.list("steps", |_, node| match node.value {
        Value::Table(_) => Ok(node),
        _ => Err(Problem::at(&node.location, "a step must be a table").help(EXAMPLE)),
    });

    let mut steps = Vec::new();
    let mut total_wait = Duration::ZERO;
    for node in nodes.unwrap_or_default() {
        let Some(step) = read_step(node, braces, problems) else { continue };
        if let Action::Wait(time) = step.action {
            total_wait = total_wait.saturating_add(time);
            if total_wait >= timeout {
                let message = format!("the steps wait for all of the table's `timeout` of {}", duration(timeout));
                problems.add(Problem::at(&node.location, message).help("raise `timeout`, or use wait_for = \"css\""));
            }
        }
        steps.push(step);
    }
    steps
}

fn read_step(node: &Node, braces: Braces, problems: &Problems) -> Option<Step> {
    let mut table = Table::new(node, problems);
    let actions: Vec<(&str, &Node)> = ACTIONS.into_iter().filter_map(|name| Some((name, table.node(name)?))).collect();
    let with = table.node("with");
    let is_optional = table.get("optional", values::flag).unwrap_or(false);

    let problems_before = problems.count();
    table.finish();
    let has_unknown_key = problems.count() > problems_before;

    let action = match actions[..] {
        // A misspelt key makes the step look incomplete, which needs no second message.
        _ if has_unknown_key => return None,
        [(name, value)] => read_action(name, value, with, braces),
        [] => Err(Problem::at(&node.location, "this step does nothing")
            .help(format_args!("give it one of {}", ACTIONS.join(", ")))),
        [(first, _), (second, _), ..] => {
            Err(Problem::at(&node.location, format_args!("this step has both `{first}` and `{second}`"))
                .help("a step does one thing, so give each a table of its own"))
        }
    };
    let action = problems.ok_or_record(action)?;

    if is_optional && (action.selector().is_none() || matches!(action, Action::WaitFor(_))) {
        let help = "it is for a step that fills, chooses, clicks or scrolls to an element which may be missing";
        problems.add(Problem::at(&node.location, "this step cannot be `optional`").help(help));
    }
    Some(Step { action, is_optional })
}

/// Reads the action whose key is `name`. `with` is the value of the step's `with`, if it has one.
fn read_action(name: &str, node: &Node, with: Option<&Node>, braces: Braces) -> Result<Action, Problem> {
    let css = || values::selector(name, node);
    match (name, with) {
        ("fill", Some(with)) => Ok(Action::Fill { css: css()?, text: StepText::read(with, braces)? }),
        ("choose", Some(with)) => Ok(Action::Choose { css: css()?, option: StepText::read(with, braces)? }),
        ("fill" | "choose", None) => {
            let meaning = if name == "fill" { "the text to type" } else { "the option's value or label" };
            let problem = Problem::at(&node.location, format_args!("`{name}` needs `with`"));
            Err(problem.help(format_args!("write {{ {name} = \"css\", with = \"{meaning}\" }}")))
        }
        (_, Some(with)) => {
            Err(Problem::at(&with.location, format_args!("`{name}` takes no `with`"))
                .help("only `fill` and `choose` do"))
        }
        ("click", None) => Ok(Action::Click(css()?)),
        ("press", None) => Ok(Action::Press(key(node)?)),
        ("scroll", None) => {
            let css = css().map_err(|problem| problem.help("write scroll = \"bottom\", or give a CSS selector"))?;
            Ok(if css == BOTTOM { Action::ScrollToBottom } else { Action::ScrollTo(css) })
        }
        ("wait_for", None) => Ok(Action::WaitFor(css()?)),
        (_, None) => {
            let help = "write wait = \"500ms\" to wait for a time, or wait_for = \"css\" to wait for an element";
            Ok(Action::Wait(values::duration(name, node).map_err(|problem| problem.help(help))?))
        }
    }
}

fn key(node: &Node) -> Result<Key, Problem> {
    let text = values::string("press", node)?;
    Key::parse(&text).ok_or_else(|| {
        let names = NAMED_KEYS.map(|(name, _)| name);
        let lower_case = names.map(str::to_lowercase);
        let help = match nearest(&text, lower_case.iter().map(String::as_str)).and_then(Key::parse) {
            Some(Key::Named { name, .. }) => format!("did you mean `{name}`?"),
            _ => format!("write one character or one of {}; to type text, use `fill`", names.join(", ")),
        };
        Problem::at(&node.location, "there is no such key to press").help(help)
    })
}
