//! The report's HTML building blocks. Only these and the charts create markup, and they escape all text.

use std::fmt;

use htmlize::escape_all_quotes;
use scrape_core::text::{clip, grouped};

/// The number of pages that one cell of a table lists.
pub const PAGES_PER_CELL: usize = 5;
const TEXT_WIDTH: usize = 400;
const LINK_TEXT_WIDTH: usize = 110;
/// A long table shows this many rows, and collapses the others.
const VISIBLE_ROWS: usize = 12;
/// Fewer rows than this are not worth collapsing.
const MIN_COLLAPSED_ROWS: usize = 4;

/// A piece of HTML that is safe to put in the report. Pieces are joined with `collect`, or with `from` on an array.
#[derive(Clone, Default)]
pub struct Html(String);

impl Html {
    /// Wraps markup as it is. Any text from a site or a user in it must have been escaped.
    pub fn from_markup(markup: String) -> Self {
        Self(markup)
    }

    /// Returns whether there is no markup at all.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Appends another piece.
    pub fn push(&mut self, other: Html) {
        self.0.push_str(&other.0);
    }
}

impl fmt::Display for Html {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl<const N: usize> From<[Html; N]> for Html {
    fn from(parts: [Html; N]) -> Self {
        parts.into_iter().collect()
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

/// Clips and escapes plain text.
pub fn text(text: impl AsRef<str>) -> Html {
    Html(escape_all_quotes(clip(text.as_ref(), TEXT_WIDTH)).into_owned())
}

/// Wraps content in an element. The tag and the class are not escaped, which is why they must be static.
pub fn element(tag: &'static str, class: &'static str, content: impl Into<Html>) -> Html {
    let content: Html = content.into();
    Html(format!("<{tag} class=\"{class}\">{content}</{tag}>"))
}

/// Returns a paragraph of explanatory text.
pub fn note(message: impl AsRef<str>) -> Html {
    element("p", "note", text(message))
}

/// Returns a link whose text is its URL without the scheme.
pub fn link(url: &str) -> Html {
    let name = url.split_once("://").map_or(url, |(_, after_scheme)| after_scheme);
    named_link(url, name)
}

/// Returns a link with this text. A URL that is not HTTP or HTTPS could run a script, so it gives only the text.
pub fn named_link(url: &str, name: &str) -> Html {
    if !url.starts_with("http://") && !url.starts_with("https://") {
        return text(name);
    }
    let href = escape_all_quotes(url);
    let name = text(clip(name, LINK_TEXT_WIDTH));
    Html(format!("<a rel=\"noreferrer\" href=\"{href}\">{name}</a>"))
}

/// Puts each item on its own line.
pub fn lines(items: Vec<Html>) -> Html {
    items.into_iter().map(|item| element("div", "line", item)).collect()
}

/// Puts each of the first items of a list on its own line, and adds a line that counts the remainder of `total`.
pub fn truncated_lines(mut items: Vec<Html>, total: u64) -> Html {
    let omitted = total - items.len() as u64;
    if omitted > 0 {
        items.push(text(format!("and {} more", grouped(omitted))));
    }
    lines(items)
}

/// Returns a section with a heading. The description is left out if it is empty.
pub fn section(title: &str, description: &str, content: Html) -> Html {
    let mut parts = element("h2", "", text(title));
    if !description.is_empty() {
        parts.push(note(description));
    }
    parts.push(content);
    element("section", "", parts)
}

/// Returns a table, or `empty_message` if it has no rows. `total` also counts the rows that were left out of `rows`.
pub fn table(headings: &[&str], rows: Vec<Vec<Html>>, total: u64, empty_message: &str) -> Html {
    if rows.is_empty() {
        return element("p", "fine", text(empty_message));
    }

    let omitted = total.saturating_sub(rows.len() as u64);
    let footer = if omitted > 0 { note(format!("And {} more.", grouped(omitted))) } else { Html::default() };
    if rows.len() < VISIBLE_ROWS + MIN_COLLAPSED_ROWS {
        return Html::from([scrolling_table(headings, &rows), footer]);
    }

    let (visible, collapsed) = rows.split_at(VISIBLE_ROWS);
    let summary = element("summary", "", text(format!("Show {} more", grouped(collapsed.len() as u64))));
    let details = element("details", "", [summary, scrolling_table(headings, collapsed), footer]);
    Html::from([scrolling_table(headings, visible), details])
}

/// Returns one `<table>`, in a box that scrolls sideways on a narrow screen.
fn scrolling_table(headings: &[&str], rows: &[Vec<Html>]) -> Html {
    let mut content = table_row("th", headings.iter().map(text));
    for cells in rows {
        content.push(table_row("td", cells.iter().cloned()));
    }
    element("div", "scroll", element("table", "", content))
}

fn table_row(cell_tag: &'static str, cells: impl Iterator<Item = Html>) -> Html {
    let cells: Html = cells.map(|cell| element(cell_tag, "", cell)).collect();
    element("tr", "", cells)
}
