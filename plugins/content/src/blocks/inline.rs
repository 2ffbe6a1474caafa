//! Writes spans as Markdown: emphasis, code, links and references to footnotes.

use super::{Role, Span, Style, escape};

/// Where some spans are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// In a paragraph or a list's item.
    Paragraph,
    /// In a table's cell.
    Cell,
}

/// Writes spans as lines of Markdown, one for each line of their text that is not blank.
pub fn lines(spans: &[Span], place: Place) -> Vec<String> {
    let mut lines = Vec::new();
    for line in split_lines(spans) {
        let markdown = write_line(&line, place);
        if !markdown.trim().is_empty() {
            lines.push(markdown.trim().to_owned());
        }
    }
    lines
}

/// Splits spans at line breaks, and joins neighbours that look the same.
fn split_lines(spans: &[Span]) -> Vec<Vec<Span>> {
    let mut lines = Vec::new();
    let mut line: Vec<Span> = Vec::new();
    for span in spans {
        for (number, text) in span.text.split('\n').enumerate() {
            if number > 0 {
                lines.push(std::mem::take(&mut line));
            }
            let text = text.replace(['\t', '\r'], " ");
            let can_join = span.style.role != Role::NoteNumber;
            match line.last_mut() {
                _ if text.is_empty() => {}
                Some(last) if can_join && last.style == span.style && last.link == span.link => last.text += &text,
                _ => line.push(Span { text, style: span.style, link: span.link.clone() }),
            }
        }
    }
    lines.push(line);
    lines
}

fn write_line(spans: &[Span], place: Place) -> String {
    let mut markdown = String::new();
    for run in spans.chunk_by(|span, next| span.link == next.link) {
        let content = write_run(run, place, markdown.chars().next_back());
        let Some(url) = run[0].link.as_ref().filter(|_| !content.trim().is_empty()) else {
            markdown += &content;
            continue;
        };
        let (before, label, after) = split_spaces(&content);
        markdown += before;
        // An exclamation mark would make the link an image, and a caret would make it a footnote.
        if markdown.ends_with('!') {
            markdown.insert(markdown.len() - 1, '\\');
        }
        let caret_escape = if label.starts_with('^') { "\\" } else { "" };
        markdown += &format!("[{caret_escape}{label}]({}){after}", escape::url(url));
    }
    markdown
}

/// Writes spans that have the same link, or none. `previous` is the character before them.
fn write_run(spans: &[Span], place: Place, previous: Option<char>) -> String {
    let mut markdown = String::new();
    for (index, span) in spans.iter().enumerate() {
        let (before, text, after) = split_spaces(&span.text);
        markdown += before;
        if text.is_empty() {
            continue;
        }
        let content = write_content(text, span.style.role, place);
        // After a reference to a footnote, these would make it a link or a definition.
        if markdown.ends_with(']') && content.starts_with(['(', ':']) {
            markdown.push('\\');
        }

        let previous = markdown.chars().next_back().or(previous);
        let next_span = spans.get(index + 1);
        let next = after.chars().next().or_else(|| next_span?.text.chars().next());
        let is_next_plain = next_span.is_some_and(|next| next.style == Style::default());
        let can_open = is_boundary(previous) || (previous.is_some_and(is_word) && content.starts_with(is_word));
        let can_close = is_boundary(next) || (is_next_plain && content.ends_with(is_word));
        markdown += &emphasise(content, span.style, can_open && can_close);
        markdown += after;
    }
    markdown
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric()
}

/// Returns whether emphasis can always start or end next to this character, or next to the end of a line.
fn is_boundary(neighbour: Option<char>) -> bool {
    neighbour.is_none_or(|c| c.is_whitespace() || ".,;:!?()\"'“”‘’".contains(c))
}

/// Splits text into its leading white space, its content and its trailing white space.
fn split_spaces(text: &str) -> (&str, &str, &str) {
    let (before, rest) = text.split_at(text.len() - text.trim_start().len());
    let (content, after) = rest.split_at(rest.trim_end().len());
    (before, content, after)
}

fn write_content(text: &str, role: Role, place: Place) -> String {
    match role {
        Role::Text => escape::text(text),
        Role::Superscript => format!("<sup>{}</sup>", escape::text(text)),
        Role::Subscript => format!("<sub>{}</sub>", escape::text(text)),
        Role::NoteNumber => format!("[^{text}]"),
        Role::Code => {
            let fence = escape::fence(text, 1);
            let padding = if fence.len() > 1 { " " } else { "" };
            let code = if place == Place::Cell { text.replace('|', "\\|") } else { text.to_owned() };
            format!("{fence}{padding}{code}{padding}{fence}")
        }
    }
}

/// Wraps `content` in the marks for a style, or in HTML tags where a parser would not read the marks.
fn emphasise(mut content: String, style: Style, can_use_marks: bool) -> String {
    let layers = [(style.is_struck, "~~", "del"), (style.is_italic, "*", "em"), (style.is_bold, "**", "strong")];
    // Marks that are inside others are next to punctuation, where they may not count.
    let can_use_marks = can_use_marks && !(style.is_struck && (style.is_bold || style.is_italic));
    for (is_set, mark, tag) in layers {
        if is_set && can_use_marks {
            content = format!("{mark}{content}{mark}");
        } else if is_set {
            content = format!("<{tag}>{content}</{tag}>");
        }
    }
    content
}
