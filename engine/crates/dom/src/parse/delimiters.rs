//! Finds where the parts of a page begin and end, by searching its bytes.

use memchr::{memchr_iter, memchr2_iter};

/// Returns whether `byte` ends the name of a tag or of an attribute.
pub fn ends_name(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b'/' | b'>')
}

/// Returns whether `input` starts with a tag, a comment or a declaration. Any other `<` is text.
pub fn starts_with_markup(input: &[u8]) -> bool {
    matches!(input, [b'<', b'a'..=b'z' | b'A'..=b'Z' | b'!' | b'?', ..] | [b'<', b'/', _, ..])
}

/// Returns whether `input` starts with `opening` (`<` or `</`) and then a tag name that is exactly `name`, in any case.
fn starts_with_tag(input: &[u8], opening: &[u8], name: &str) -> bool {
    let Some(after_opening) = input.strip_prefix(opening) else { return false };
    let Some((candidate, after_name)) = after_opening.split_at_checked(name.len()) else { return false };
    candidate.eq_ignore_ascii_case(name.as_bytes()) && after_name.first().is_some_and(|&byte| ends_name(byte))
}

/// Finds the end tag of an element such as `style` or `title`, whose contents start `input`.
pub fn find_end_tag(input: &[u8], name: &str) -> Option<usize> {
    memchr_iter(b'<', input).find(|&index| starts_with_tag(&input[index..], b"</", name))
}

/// Finds the end tag of the script whose contents start `input`. After `<!--`, a script may contain a whole
/// `<script></script>` pair, whose end tag does not end the outer script.
pub fn find_script_end(input: &[u8]) -> Option<usize> {
    for index in memchr_iter(b'<', input) {
        let ahead = &input[index..];
        if starts_with_tag(ahead, b"</", "script") {
            return Some(index);
        }
        if ahead.starts_with(b"<!--") {
            return Some(index + find_commented_script_end(ahead)?);
        }
    }
    None
}

/// Continues [`find_script_end`] from the first `<!--`. This search is slower, because it must stop at each `>` too.
fn find_commented_script_end(input: &[u8]) -> Option<usize> {
    #[derive(Clone, Copy)]
    enum State {
        Script,
        Comment,
        NestedScript,
    }

    let mut state = State::Script;
    for index in memchr2_iter(b'<', b'>', input) {
        let ahead = &input[index..];
        state = match state {
            State::NestedScript if starts_with_tag(ahead, b"</", "script") => State::Comment,
            _ if starts_with_tag(ahead, b"</", "script") => return Some(index),
            State::Script if ahead.starts_with(b"<!--") => State::Comment,
            State::Comment if starts_with_tag(ahead, b"<", "script") => State::NestedScript,
            _ if input[..=index].ends_with(b"-->") => State::Script,
            unchanged => unchanged,
        };
    }
    None
}

/// How many bytes a comment takes, after its opening delimiter.
pub struct CommentExtent {
    /// The length of the text.
    pub text_length: usize,
    /// The length of the closing delimiter.
    pub closing_length: usize,
}

impl CommentExtent {
    /// Splits `comment` at the first of `closings` that it ends with, if there is one.
    fn from_closings(comment: &[u8], closings: &[&str]) -> Option<Self> {
        let closing = closings.iter().find(|closing| comment.ends_with(closing.as_bytes()))?;
        Some(Self { text_length: comment.len() - closing.len(), closing_length: closing.len() })
    }
}

/// Measures the comment whose `<!--` comes just before `input`.
pub fn measure_comment(input: &[u8]) -> CommentExtent {
    // `<!-->` and `<!--->` are complete, empty comments.
    for closing in [">", "->"] {
        if input.starts_with(closing.as_bytes()) {
            return CommentExtent { text_length: 0, closing_length: closing.len() };
        }
    }

    for index in memchr_iter(b'>', input) {
        if let Some(extent) = CommentExtent::from_closings(&input[..=index], &["-->", "--!>"]) {
            return extent;
        }
    }

    // The page ends inside the comment. An unfinished closing delimiter is not part of the text.
    CommentExtent::from_closings(input, &["--!", "--", "-"])
        .unwrap_or(CommentExtent { text_length: input.len(), closing_length: 0 })
}
