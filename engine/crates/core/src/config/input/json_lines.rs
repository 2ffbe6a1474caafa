//! Reads an input's file in which each line is a JSON object. Every value becomes text.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};

use super::file::FileRow;
use super::header::{numbered_if_repeated, position};
use crate::model::fields;

/// How many names are collected besides the wanted ones, to be listed in a message.
const MAX_OTHER_NAMES: usize = 100;

/// Returns whether the first line of `sample` that is not blank is a JSON object.
pub fn starts_with_object(sample: &[u8]) -> bool {
    let text = String::from_utf8_lossy(sample);
    text.trim_start().lines().next().is_some_and(|line| fields::parse(line).is_ok())
}

/// Streams a row for each line that is not blank.
pub fn rows(text: impl Read) -> impl Iterator<Item = io::Result<FileRow<'static>>> {
    let lines = (1..).zip(BufReader::new(text).lines());
    lines.filter_map(|(line, text)| match text {
        Ok(text) if text.trim().is_empty() => None,
        Ok(text) => Some(Ok(parse_row(line, &text))),
        Err(error) => Some(Err(error)),
    })
}

fn parse_row(line: u64, text: &str) -> FileRow<'static> {
    let Ok(fields) = fields::parse(text) else {
        let fault = "it is not a valid JSON object";
        return FileRow::faulty(line, text.trim().to_owned(), fault.to_owned());
    };

    let names: Vec<String> = fields.iter().map(|(name, _)| name.to_string()).collect();
    let mut values = Vec::new();
    for (_, cell) in fields {
        values.push(if cell.0 == "null" { String::new() } else { cell.text().into_owned() });
    }
    FileRow { line, names: Cow::Owned(numbered_if_repeated(&names)), values, fault: None }
}

/// Returns the names of the file's fields. Lines may differ, so it reads on until it has found all that are `wanted`.
pub fn find_names(text: impl Read, wanted: &[String]) -> io::Result<Vec<String>> {
    let mut names: Vec<String> = Vec::new();
    for row in rows(text) {
        for name in row?.names.iter() {
            let has_room = names.len() < MAX_OTHER_NAMES || position(wanted, name).is_some();
            if has_room && !names.contains(name) {
                names.push(name.clone());
            }
        }
        if wanted.iter().all(|name| position(&names, name).is_some()) {
            break;
        }
    }
    Ok(names)
}
