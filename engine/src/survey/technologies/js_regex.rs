//! Rewrites the JavaScript regexes of the rules in Rust's syntax, so that they match what they would in JavaScript.

/// Rust's form of JavaScript's `\w`.
const ASCII_WORD_CLASS: &str = "[[:word:]]";

/// The ways in which a look-ahead or a look-behind starts.
const LOOK_AROUND_OPENERS: [&str; 4] = ["(?=", "(?!", "(?<=", "(?<!"];

/// Translates a JavaScript regex. JavaScript takes as plain text much that Rust rejects, and its classes are ASCII.
pub fn translate(source: &str) -> String {
    let source = source.replace("[^]", r"[\s\S]");
    let mut output = String::new();
    let mut in_class = false;

    let mut chars = source.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => push_escape(&mut output, chars.next().unwrap_or('\\')),
            '-' if in_class && is_literal_hyphen(&output, chars.as_str()) => output.push_str(r"\-"),
            // In a class, Rust takes these for nested classes and for set operations.
            '[' | '&' | '~' if in_class => output.extend(['\\', c]),
            '{' if !in_class && !starts_with_repeat_count(chars.as_str()) => output.push_str(r"\{"),
            '[' => {
                in_class = true;
                output.push(c);
            }
            ']' => {
                in_class = false;
                output.push(c);
            }
            _ => output.push(c),
        }
    }
    output
}

/// Appends Rust's form of a backslash that is followed by `escaped`.
fn push_escape(output: &mut String, escaped: char) {
    match escaped {
        'w' => output.push_str(ASCII_WORD_CLASS),
        'd' => output.push_str("[0-9]"),
        'b' | 'B' | 'D' | 'S' | 'W' | 'f' | 'n' | 'r' | 's' | 't' | 'u' | 'v' | 'x' | '1'..='9' => {
            output.extend(['\\', escaped]);
        }
        literal => output.push_str(&regex::escape(&literal.to_string())),
    }
}

/// Returns whether a hyphen in a class is plain text and not a range, given the output before and the source after it.
fn is_literal_hyphen(before: &str, after: &str) -> bool {
    let follows_class = before.ends_with(']') || before.ends_with(r"\s");
    follows_class || before.ends_with('-') || after.starts_with(['-', ']'])
}

/// Returns whether the text after a `{` makes it a repeat count, such as `{2,5}`.
fn starts_with_repeat_count(after_brace: &str) -> bool {
    let Some((count, _)) = after_brace.split_once('}') else { return false };
    count.starts_with(|c: char| c.is_ascii_digit()) && count.bytes().all(|byte| byte.is_ascii_digit() || byte == b',')
}

/// Removes the look-arounds from a translated regex. The result matches wherever the original does.
pub fn without_look_arounds(source: &str) -> String {
    let mut output = String::new();
    let mut in_class = false;
    // How many groups are open, counting from the look-around that is being skipped.
    let mut skip_depth = 0_usize;

    let mut remaining = source;
    while let Some(token) = first_token(remaining) {
        if token == "(" && !in_class {
            if skip_depth > 0 {
                skip_depth += 1;
            } else if LOOK_AROUND_OPENERS.iter().any(|opener| remaining.starts_with(opener)) {
                skip_depth = 1;
                // An empty group keeps a quantifier after the look-around from applying to what came before it.
                output.push_str("(?:)");
            }
        }

        if skip_depth == 0 {
            output.push_str(token);
        } else if token == ")" && !in_class {
            skip_depth -= 1;
        }

        match token {
            "[" => in_class = true,
            "]" => in_class = false,
            _ => {}
        }
        remaining = &remaining[token.len()..];
    }
    output
}

/// Returns the escape, the word class or the single character that a translated regex starts with.
fn first_token(source: &str) -> Option<&str> {
    let length = match source.chars().next()? {
        '\\' => source.chars().take(2).map(char::len_utf8).sum(),
        '[' if source.starts_with(ASCII_WORD_CLASS) => ASCII_WORD_CLASS.len(),
        other => other.len_utf8(),
    };
    Some(&source[..length])
}

/// Makes each `\b` an ASCII word boundary, as in JavaScript. A Unicode one is also far slower on non-ASCII text.
pub fn with_ascii_word_boundaries(source: &str) -> String {
    // In `\\b`, the `b` is plain text after an escaped backslash.
    let parts: Vec<String> = source.split(r"\\").map(|part| part.replace(r"\b", r"(?-u:\b)")).collect();
    parts.join(r"\\")
}
