//! Translates the place of an error in the interpreter's input to its place in the author's files.
//!
//! The interpreter has one name for all the code that it evaluates, so each file gets a range of line numbers.

use std::borrow::Cow;

/// How the interpreter's location begins, at the end of an error. `plugins/script/script.js` writes it.
const LOCATION_START: &str = "(<script>:";

/// The line and column of a token in the compiled code, and then its line and column in the file, counted from 0.
pub type Position = [u32; 4];

/// Where each file of a script is in the interpreter's input. For a plugin that is no script, it is empty.
#[derive(Default)]
pub struct Locations {
    files: Vec<FileLines>,
    line_count: u32,
}

struct FileLines {
    name: String,
    lines_before: u32,
    /// The positions of the tokens, in order. It is empty if compiling has not moved them.
    positions: Vec<Position>,
}

impl Locations {
    /// Gives a file's compiled code the next lines, and returns how many lines are before them.
    pub(super) fn add(&mut self, name: String, code: &str, positions: Vec<Position>, runs_alone: bool) -> u32 {
        // Each module of several is wrapped in a function, which takes a line before it and a line after it.
        let lines_before = if runs_alone { 0 } else { self.line_count + 1 };
        self.line_count = lines_before + code.matches(['\n', '\r', '\u{2028}', '\u{2029}']).count() as u32 + 2;
        self.files.push(FileLines { name, lines_before, positions });
        lines_before
    }

    /// Rewrites the location at the end of a script's error, as in `TypeError: not a function (cards.ts:3:14)`.
    pub fn translate<'a>(&self, message: &'a str) -> Cow<'a, str> {
        match self.translated(message) {
            Some(translated) => translated.into(),
            None => message.into(),
        }
    }

    fn translated(&self, message: &str) -> Option<String> {
        let (text, location) = message.strip_suffix(')')?.rsplit_once(LOCATION_START)?;
        let (line, column) = location.split_once(':')?;
        let line: u32 = line.parse().ok()?;
        let column: u32 = column.parse().ok()?;

        let file = self.files.iter().rev().find(|file| file.lines_before <= line)?;
        let compiled = [line.saturating_sub(file.lines_before + 1), column.saturating_sub(1)];
        let [line, column] = file.original(compiled);
        Some(format!("{text}({}:{}:{})", file.name, line + 1, column + 1))
    }
}

impl FileLines {
    /// Returns the line and column in the file of the token at a place in the compiled code.
    fn original(&self, compiled: [u32; 2]) -> [u32; 2] {
        let after = self.positions.partition_point(|position| position[..2] <= compiled[..]);
        let on_same_line = |index: usize| self.positions.get(index).filter(|position| position[0] == compiled[0]);
        let before = after.saturating_sub(1);
        match on_same_line(before).or_else(|| on_same_line(after)).or(self.positions.get(before)) {
            Some(&[_, _, line, column]) => [line, column],
            None => compiled,
        }
    }
}
