//! Reads and writes a run's attachments, which are stored as numbered parts so that none has to fit in memory.
//!
//! A new attachment is written under a temporary name, and replaces the old one in a single statement.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use anyhow::Result;

use super::runs::SharedRuns;
use crate::store::Disconnected;

/// The usual size of a part.
const PART_BYTES: usize = 1 << 20;

/// Opens an attachment, if the run has one of that name.
pub fn open(runs: &SharedRuns, run: u32, name: &str) -> Result<Option<Box<dyn BufRead>>> {
    let mut reader = PartReader {
        runs: runs.clone(),
        run_id: runs.run_id(run)?,
        name: name.to_owned(),
        next_part: 0,
        current_part: io::Cursor::default(),
    };
    if !reader.load_next_part()? {
        return Ok(None);
    }
    Ok(Some(Box::new(BufReader::new(reader))))
}

/// Replaces an attachment atomically with what `write` produces.
pub fn replace(
    runs: &SharedRuns,
    run: u32,
    name: &str,
    write: &mut dyn FnMut(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let run_id = runs.run_id(run)?;
    let temporary_name = format!("{name}.new");
    // An earlier attempt may have been interrupted.
    runs.query("DELETE FROM attachments WHERE run = $1 AND name = $2", &[&run_id, &temporary_name])?;

    let parts = PartWriter { runs, run_id, name: &temporary_name, next_part: 0 };
    let mut writer = BufWriter::with_capacity(PART_BYTES, parts);
    write(&mut writer)?;
    writer.flush()?;

    // The condition on `old` is always true. It forces the old parts to be deleted before the new ones are renamed.
    let sql = "
        WITH old AS (
            DELETE FROM attachments WHERE run = $1 AND name = $2 RETURNING 1
        )
        UPDATE attachments SET name = $2
        WHERE run = $1 AND name = $3 AND (SELECT count(*) FROM old) >= 0";
    runs.query(sql, &[&run_id, &name, &temporary_name])?;
    Ok(())
}

/// Reads an attachment one part at a time.
struct PartReader {
    runs: SharedRuns,
    /// The run's id, or `None` if the run is not kept.
    run_id: Option<i64>,
    name: String,
    next_part: i64,
    current_part: io::Cursor<Vec<u8>>,
}

impl PartReader {
    /// Loads the next part, and returns whether there was one.
    fn load_next_part(&mut self) -> Result<bool> {
        let sql = "SELECT bytes FROM attachments WHERE (run, name, part) = ($1, $2, $3)";
        let row = self.runs.query(sql, &[&self.run_id, &self.name, &self.next_part])?.pop();
        self.next_part += 1;

        let Some(row) = row else {
            self.current_part = io::Cursor::default();
            return Ok(false);
        };
        self.current_part = io::Cursor::new(row.get("bytes"));
        Ok(true)
    }
}

impl Read for PartReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current_part.fill_buf()?.is_empty() {
            if !self.load_next_part().map_err(into_io_error)? {
                break;
            }
        }
        self.current_part.read(buffer)
    }
}

/// Stores each write as the next part of an attachment.
struct PartWriter<'a> {
    runs: &'a SharedRuns,
    run_id: Option<i64>,
    name: &'a str,
    next_part: i64,
}

impl Write for PartWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sql = "INSERT INTO attachments VALUES ($1, $2, $3, $4)";
        self.runs.query(sql, &[&self.run_id, &self.name, &self.next_part, &bytes]).map_err(into_io_error)?;
        self.next_part += 1;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Wraps an error so that [`Disconnected::is_cause_of`] can still recognize a disconnection.
fn into_io_error(error: anyhow::Error) -> io::Error {
    match error.downcast::<Disconnected>() {
        Ok(disconnected) => io::Error::other(disconnected),
        Err(error) => io::Error::other(error),
    }
}
