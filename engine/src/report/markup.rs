//! The report's HTML building blocks. Only these and the charts create markup, and they escape all text.

use std::fmt;

use htmlize::escape_all_quotes;
use scrape_core::text::{clip, grouped};

/// A long list in a cell shows this many lines, and collapses the others.
const VISIBLE_LINES: usize = 5;
/// The most lines that one cell lists, and that the cells of one table list together. They bound the report's size.
pub const MAX_LINES_PER_CELL: usize = 10_000;
const MAX_LINES_PER_TABLE: usize = 50_000;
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

/// Limits how many lines the cells of one table list.
#[derive(Default)]
pub struct LineBudget {
    used: usize,
}

impl LineBudget {
    /// Returns how many lines the next cell may list.
    pub fn max_lines(&self) -> usize {
        MAX_LINES_PER_TABLE.saturating_sub(self.used).clamp(VISIBLE_LINES, MAX_LINES_PER_CELL)
    }

    /// Puts each item on its own line, and collapses all but the first few. `total` also counts the items that were
    /// left out.
    pub fn list(&mut self, mut items: Vec<Html>, total: u64) -> Html {
        items.truncate(self.max_lines());
        self.used += items.len();
        let omitted = total - items.len() as u64;
        if omitted > 0 {
            items.push(text(format!("and {} more, which engine export lists", grouped(omitted))));
        }
        if items.len() <= VISIBLE_LINES + 1 {
            return lines(items);
        }
        let collapsed = element("div", "more", lines(items.split_off(VISIBLE_LINES)));
        element("div", "list", [lines(items), collapsed, toggle(total - VISIBLE_LINES as u64)])
    }
}

/// Returns the control that shows the element of the class `more` before it. That element is not inside the `<details>`,
/// because a browser would then leave it out of a printed page.
fn toggle(count: u64) -> Html {
    element("details", "", element("summary", "", text(format!("{} more", grouped(count)))))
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
    let header: Html = headings.iter().map(|heading| element("th", "", text(heading))).collect();
    let mut rows: Vec<Html> = rows.into_iter().map(|cells| table_row(headings, cells)).collect();
    let collapsed =
        if rows.len() < VISIBLE_ROWS + MIN_COLLAPSED_ROWS { Vec::new() } else { rows.split_off(VISIBLE_ROWS) };

    let mut parts =
        Html::from([element("thead", "", element("tr", "", header)), element("tbody", "", Html::from_iter(rows))]);
    if collapsed.is_empty() {
        return Html::from([element("table", "", parts), footer]);
    }
    let toggle = toggle(collapsed.len() as u64);
    parts.push(element("tbody", "more", Html::from_iter(collapsed)));
    Html::from([element("div", "rows", [element("table", "", parts), toggle]), footer])
}

/// Each cell carries its heading, which a narrow screen shows in place of the table's header.
fn table_row(headings: &[&str], cells: Vec<Html>) -> Html {
    let cell = |(heading, content): (&&str, Html)| Html(format!("<td data-label=\"{}\">{content}</td>", text(heading)));
    element("tr", "", headings.iter().zip(cells).map(cell).collect::<Html>())
}
