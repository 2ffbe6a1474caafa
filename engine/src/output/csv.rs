//! CSV that a spreadsheet opens as it was meant: marked as UTF-8, and with no text that it would run.

use std::borrow::Cow;
use std::io::Write;

use anyhow::Result;

use super::columns::Columns;
use super::export::Rows;
use scrape_core::model::fields::Cell;

fn inert(text: Cow<str>) -> Cow<str> {
    let starts_a_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if starts_a_formula { format!("'{text}").into() } else { text }
}

pub fn write(rows: &Rows, mut into: impl Write) -> Result<()> {
    let columns = Columns::of(rows)?;
    if columns.all.is_empty() {
        return Ok(());
    }
    into.write_all("\u{feff}".as_bytes())?;
    // A spreadsheet that parts cells at semicolons or tabs must not find a formula after one, so all text is quoted.
    let mut line = |cells: &mut dyn Iterator<Item = Option<(Cow<str>, bool)>>| {
        let mut text = String::new();
        for (place, cell) in cells.enumerate() {
            text.extend((place > 0).then_some(','));
            match cell {
                Some((value, true)) => text.extend(["\"", &inert(value).replace('"', "\"\""), "\""]),
                Some((value, false)) => text.push_str(&value),
                None => {}
            }
        }
        text.push_str("\r\n");
        into.write_all(text.as_bytes())
    };
    line(&mut columns.all.iter().map(|(name, _)| Some((name.into(), true))))?;
    let is_text = |cell: Cell| cell.0.starts_with(['"', '[', '{']);
    columns
        .each_row(rows, |cells| Ok(line(&mut cells.iter().map(|cell| cell.map(|cell| (cell.text(), is_text(cell)))))?))
}
