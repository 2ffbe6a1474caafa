//! Escapes a file's text, so that a Markdown parser never reads it as markup.

/// Escapes the characters that are markup within a line.
pub fn text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (position, c) in text.char_indices() {
        let rest = &text[position + c.len_utf8()..];
        let is_markup = match c {
            '\\' | '*' | '`' | '[' | ']' | '<' | '|' | '~' => true,
            '_' => !(escaped.ends_with(char::is_alphanumeric) && rest.starts_with(char::is_alphanumeric)),
            '&' => !rest.starts_with(' '),
            _ => false,
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// Escapes the start of a line that would be a heading, a quote, a list's item, a rule or a table's delimiter.
pub fn line_start(line: &str) -> String {
    let after_digits = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = &line[..line.len() - after_digits.len()];
    let is_markup = if digits.is_empty() {
        line.starts_with(['#', '>', '-', '+', '=']) || line.starts_with(":-")
    } else {
        after_digits.strip_prefix(['.', ')']).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    if is_markup { format!("{digits}\\{after_digits}") } else { line.to_owned() }
}

/// Escapes the destination of a link.
pub fn url(url: &str) -> String {
    let mut escaped = String::with_capacity(url.len());
    for c in url.chars() {
        match c {
            '(' | ')' | ' ' | '|' | '\\' | '<' | '`' => escaped += &format!("%{:02X}", u32::from(c)),
            // This could end a character reference.
            ';' => escaped.push_str("\\;"),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Returns at least `min_length` backticks, and more than `code` has in a row.
pub fn fence(code: &str, min_length: usize) -> String {
    let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(min_length.max(longest_run + 1))
}
