//! Parses TOML, from a config file or a `--set` flag, into a tree.
//!
//! Invalid TOML still gives as much of a tree as can be recovered, so that its secrets can be masked in the message.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::problems::{Problem, Problems};
use super::secrets;
use super::tree::{Entry, Location, Node, Value};

const NO_BREAK_SPACE: char = '\u{a0}';

/// Parses `text`, and registers it in `problems` under `name`, so that problems can show their lines.
pub fn parse(name: String, text: String, problems: &Problems) -> Node {
    let source = problems.next_source_index();
    let text = replace_no_break_spaces(text);
    let (table, errors) = DeTable::parse_recoverable(&text);
    let value = convert_table(table.get_ref(), source, problems);
    let root = Node { value, location: Location::new(source, 0..0) };
    drop(table);

    // Only the first syntax error is reported, because it tends to cause the others.
    if let Some(error) = errors.iter().min_by_key(|error| error.span().map(|span| span.start)) {
        problems.add(syntax_problem(error, &text, source));
    }

    let mut secret_spans = secrets::find(&root, &text);
    // A reference to the environment is no secret, and it may be the mistake that a message points to.
    secret_spans.retain(|span| !text.get(span.clone()).is_some_and(reads_environment));
    problems.add_source(name, text, &secret_spans);
    root
}

fn reads_environment(value: &str) -> bool {
    value.ends_with('}') && value.contains("${")
}

/// Parses the `KEY=VALUE` of one `--set` flag into a tree with that key. A value that is not TOML is taken as text.
pub fn parse_override(assignment: &str, problems: &Problems) -> Option<Node> {
    let Some((key, value)) = assignment.split_once('=') else {
        let help = "write KEY=VALUE, as in --set crawl.max_pages=10";
        problems.add(Problem::new(format_args!("`--set {assignment}` has no value")).help(help));
        return None;
    };

    let is_toml = DeValue::parse(value.trim()).is_ok();
    let literal = if is_toml { value.trim().to_owned() } else { serde_json::Value::from(value).to_string() };
    Some(parse("--set".to_owned(), format!("{} = {literal}", key.trim()), problems))
}

/// Replaces the no-break spaces outside strings. Text that is pasted from a web page has them, and TOML forbids them.
pub fn replace_no_break_spaces(text: String) -> String {
    if !text.contains(NO_BREAK_SPACE) || DeTable::parse(&text).is_ok() {
        return text;
    }

    // Two spaces take as many bytes as one no-break space, so each string has the same span in both texts.
    let mut fixed = text.replace(NO_BREAK_SPACE, "  ");
    let (table, _) = DeTable::parse_recoverable(&fixed);
    let root = Node { value: convert_table(table.get_ref(), 0, &Problems::default()), location: Location::default() };
    drop(table);

    let mut string_spans = Vec::new();
    root.find_string_spans(&fixed, &mut string_spans);
    for span in string_spans {
        if let Some(original) = text.get(span.clone()) {
            fixed.replace_range(span, original);
        }
    }
    fixed
}

fn syntax_problem(error: &toml::de::Error, text: &str, source: usize) -> Problem {
    let location = Location::new(source, error.span().unwrap_or_default());
    let text_before = &text[..location.span.start.min(text.len())];
    let line_start = text_before.rfind('\n').map_or(0, |index| index + 1);
    let line = text[line_start..].lines().next().unwrap_or_default();

    let help = syntax_help(error.message(), line);
    Problem::at(&location, format_args!("this is not valid TOML: {}", error.message())).maybe_help(help)
}

/// Guesses how to fix a syntax error, from the parser's message and the line that the error is on.
fn syntax_help(message: &str, line: &str) -> Option<&'static str> {
    if line.contains(['“', '”', '‘', '’']) {
        Some("this line has curly quotes; type straight ones: \"...\"")
    } else if line.contains(['\u{200b}', '\u{feff}']) {
        Some("this line has an invisible character, such as a zero-width space; type it again")
    } else if line.trim_start().starts_with("```") {
        Some("this line is a Markdown fence; remove it and the closing one")
    } else if message.contains("escape") || (line.contains('\\') && line.contains('"')) {
        Some("put a regex or a Windows path in single quotes, where a backslash is plain: '\\d+'")
    } else if message.contains("duplicate") {
        Some("give each key and [table] once; for several plugins or outputs, write [[plugin]] or [[output]]")
    } else if !line.contains('=') && line.contains(':') {
        Some("write key = value")
    } else if line.contains('=') && !line.contains(['"', '\'']) {
        Some("put text in quotes, as in timeout = \"30s\"; write true and false in lower case")
    } else {
        None
    }
}

fn convert_table(table: &DeTable, source: usize, problems: &Problems) -> Value {
    let mut entries = Vec::new();
    for (key, value) in table.iter() {
        entries.push(Entry {
            key: key.get_ref().to_string(),
            key_location: Location::new(source, key.span()),
            node: convert(value, source, problems),
        });
    }
    Value::Table(entries)
}

fn convert(value: &Spanned<DeValue>, source: usize, problems: &Problems) -> Node {
    let location = Location::new(source, value.span());
    let value = match value.get_ref() {
        DeValue::String(text) => Value::String(text.to_string()),
        DeValue::Integer(number) => match i64::from_str_radix(number.as_str(), number.radix()) {
            Ok(integer) => Value::Integer(integer),
            Err(_) => {
                problems.add(Problem::at(&location, "this number is out of range"));
                // This is only a placeholder, since the problem stops the config from being used.
                Value::Integer(1)
            }
        },
        DeValue::Float(number) => Value::Float(number.as_str().parse().unwrap_or(f64::NAN)),
        DeValue::Boolean(flag) => Value::Boolean(*flag),
        DeValue::Datetime(date) => Value::String(date.to_string()),
        DeValue::Array(items) => Value::Array(items.iter().map(|item| convert(item, source, problems)).collect()),
        DeValue::Table(table) => convert_table(table, source, problems),
    };
    Node { value, location }
}
