//! Escapes a file's text, so that a Markdown parser never reads it as markup.

use reading::markdown::escape::push_escaped;
pub use reading::markdown::escape::{code_fence as fence, escape_line_start as line_start, escape_url as url};

/// Escapes the characters that are markup within a line.
pub fn text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    push_escaped(text, &mut escaped);
    // With the text that comes next, this could be a character reference.
    if escaped.ends_with('&') {
        escaped.insert(escaped.len() - 1, '\\');
    }
    escaped
}
