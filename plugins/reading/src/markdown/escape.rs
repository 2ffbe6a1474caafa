//! Escapes a page's text, URLs and code, so that a Markdown parser never reads any of them as markup.

/// Appends `text` to `output` with inline markup characters escaped. Each whitespace character becomes a space.
pub fn push_escaped(text: &str, output: &mut String) {
    if is_plain_ascii(text) {
        return output.push_str(text);
    }
    output.reserve(text.len());
    let mut characters = text.chars().peekable();
    while let Some(c) = characters.next() {
        let needs_escape = match c {
            '\\' | '*' | '`' | '[' | ']' | '<' | '|' | '~' => true,
            // An underscore inside a word is not emphasis.
            '_' => {
                !(characters.peek().is_some_and(|next| next.is_alphanumeric())
                    && output.ends_with(char::is_alphanumeric))
            }
            // An ampersand matters only where it could start a character reference.
            '&' => characters.peek().is_some_and(|&next| next.is_alphanumeric() || next == '#'),
            _ => false,
        };
        if needs_escape {
            output.push('\\');
        }
        output.push(if c.is_whitespace() { ' ' } else { c });
    }
}

/// Returns whether the text has only printable ASCII characters that never need an escape.
fn is_plain_ascii(text: &str) -> bool {
    let is_markup = |byte: u8| b"\\*`[]<|~_&".iter().fold(false, |any, &markup| any | (byte == markup));
    // Without an early return, the compiler tests many bytes at once.
    text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~') & !is_markup(byte))
}

/// Escapes the start of a line that would otherwise be read as a heading, a quote, a list item, a rule or the line
/// under a table's header.
pub fn escape_line_start(line: &str) -> String {
    let digit_count = line.bytes().take_while(u8::is_ascii_digit).count();
    let (digits, text) = line.split_at(digit_count);
    let needs_escape = if digits.is_empty() {
        text.starts_with(['#', '>', '-', '+', '=']) || text.starts_with(":-")
    } else if let Some(after_marker) = text.strip_prefix(['.', ')']) {
        after_marker.is_empty() || after_marker.starts_with(' ')
    } else {
        false
    };
    if needs_escape { format!("{digits}\\{text}") } else { line.to_owned() }
}

/// Makes a URL safe to write as the destination of a link or an image.
pub fn escape_url(url: &str) -> String {
    let mut escaped = String::with_capacity(url.len());
    let has_ampersand = url.contains('&');
    for c in url.chars() {
        match c {
            // These would end the destination or a table's cell, or start a tag or a code span.
            '(' | ')' | ' ' | '|' | '\\' | '<' | '`' => escaped += &format!("%{:02X}", u32::from(c)),
            // This would end a character reference, as in `?a=1&copy;`.
            ';' if has_ampersand => escaped.push_str("\\;"),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Changes TeX, in ways that TeX ignores, so that a parser that knows no formulas finds no tag, link or code in it.
pub fn escape_tex(tex: &str) -> String {
    let mut escaped = String::with_capacity(tex.len());
    for c in tex.trim_end_matches(['\\', ' ']).chars() {
        let starts_markup = (escaped.ends_with('<') && c != ' ') || (escaped.ends_with(']') && c == '(');
        if starts_markup {
            escaped.push(' ');
        }
        if c == '$' && !escaped.ends_with('\\') {
            escaped.push('\\');
        }
        escaped.push(if c == '`' { '‘' } else { c });
    }
    escaped
}

/// Escapes a `#` at the end of a heading, which would otherwise be read as a closing mark.
pub fn escape_heading_end(mut text: String) -> String {
    if text.ends_with('#') && !text.ends_with("\\#") {
        text.insert(text.len() - 1, '\\');
    }
    text
}

/// Returns a run of at least `min_length` backticks that is longer than any run in `code`.
pub fn code_fence(code: &str, min_length: usize) -> String {
    let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(min_length.max(longest_run + 1))
}
