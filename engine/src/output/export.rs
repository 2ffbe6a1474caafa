//! Writing rows of JSON in any format, all at once.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::database::Feed;
use crate::store::Runs;
use scrape_core::config::{Format, OutputSpec, Target};
use scrape_core::disk;

type Visit<'a> = &'a mut dyn FnMut(&str) -> Result<()>;

/// JSON objects that can be gone through more than once.
pub struct Rows<'a> {
    source: Box<dyn Fn(Visit) -> Result<()> + 'a>,
    count: Cell<Option<u64>>,
}

impl<'a> Rows<'a> {
    pub fn new(source: impl Fn(Visit) -> Result<()> + 'a) -> Self {
        Self { source: Box::new(source), count: Cell::new(None) }
    }

    /// Each pass sees the rows that the first did, even if a running crawl has added more.
    pub fn each(&self, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
        let (most, mut seen) = (self.count.get().unwrap_or(u64::MAX), 0);
        (self.source)(&mut |row| {
            seen += 1;
            if seen <= most { visit(row) } else { Ok(()) }
        })?;
        self.count.set(Some(seen.min(most)));
        Ok(())
    }

    pub fn count(&self) -> u64 {
        self.count.get().unwrap_or(0)
    }
}

fn write(format: Format, rows: &Rows, into: impl Write + Send) -> Result<()> {
    let mut into = BufWriter::with_capacity(1 << 16, into);
    let lines = |into: &mut dyn Write| {
        rows.each(|row| Ok(into.write_all(row.as_bytes()).and_then(|()| into.write_all(b"\n"))?))
    };
    match format {
        Format::JsonLines => lines(&mut into)?,
        Format::GzippedJsonLines => {
            let mut zipped = BufWriter::with_capacity(1 << 16, GzEncoder::new(&mut into, Compression::new(3)));
            lines(&mut zipped)?;
            zipped.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
        }
        Format::Json => {
            let mut gap = "";
            into.write_all(b"[")?;
            rows.each(|row| Ok(write!(into, "{}\n{row}", std::mem::replace(&mut gap, ","))?))?;
            into.write_all(b"\n]\n")?;
        }
        Format::Csv => super::csv::write(rows, &mut into)?,
        Format::Parquet => super::parquet::write(rows, &mut into)?,
    }
    Ok(into.flush()?)
}

/// Writes and syncs a file.
pub(super) fn build(path: &Path, format: Format, rows: &Rows) -> Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let file = File::create(path)?;
    write(format, rows, &file)?;
    Ok(file.sync_data()?)
}

/// A file that is already there is moved aside.
pub fn export_file(target: &Target, rows: &Rows) -> Result<()> {
    match target {
        Target::Stdout => write(Format::JsonLines, rows, io::stdout()),
        Target::File(path, format) => disk::keep_foreign_file(path).and_then(|()| build(path, *format, rows)),
        Target::Sqlite(_) | Target::Postgres(_) => bail!("a database takes only whole runs"),
    }
    .with_context(|| format!("cannot write to {target}"))
}

/// Adds what the database lacks of one run.
pub fn export_database(spec: OutputSpec, crawl: &str, runs: Arc<dyn Runs>, run: u32) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let target = spec.target.to_string();
    Feed::new(spec, crawl, runs, runtime.handle().clone())
        .deliver(&[run], None)
        .with_context(|| format!("cannot write to {target}"))
}
