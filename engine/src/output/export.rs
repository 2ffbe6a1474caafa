//! Writes a whole set of JSON rows at once, in any format. The rows are streamed, and never all held in memory.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use flate2::Compression;
use flate2::write::GzEncoder;
use scrape_core::config::{Format, OutputSpec, Target};
use scrape_core::disk;

use super::BUFFER_BYTES;
use super::database::{DatabaseWriter, DeclaredTable};
use crate::store::{Run, Runs};

const GZIP_LEVEL: u32 = 3;

/// A function that is called with the JSON text of each row.
pub type RowVisitor<'a> = &'a mut dyn FnMut(&str) -> Result<()>;

/// A sequence of JSON objects that can be read more than once, as formats with a fixed set of columns require.
pub struct Rows<'a> {
    source: Box<dyn Fn(RowVisitor) -> Result<()> + 'a>,
    /// The number of rows, which is known after the first pass.
    count: Cell<Option<u64>>,
    /// The fields that every row has, in the order that a table keeps. It is empty if they are not known.
    pub(super) fields: Vec<String>,
    /// The rows that these were chosen from. They give a table its columns if none was chosen.
    pub(super) chosen_from: Option<Box<Self>>,
}

impl<'a> Rows<'a> {
    /// Wraps a function that passes every row to its argument, from the first row, each time that it is called.
    pub fn new(source: impl Fn(RowVisitor) -> Result<()> + 'a) -> Self {
        Self { source: Box::new(source), count: Cell::new(None), fields: Vec::new(), chosen_from: None }
    }

    /// Says that every row has just these fields. A table then has them in this order, even if it has no row.
    #[must_use]
    pub fn with_fields(self, fields: Vec<String>) -> Self {
        Self { fields, ..self }
    }

    /// Says which rows these were chosen from. A table has their columns if it has no row of its own.
    #[must_use]
    pub fn chosen_from(self, all_rows: Self) -> Self {
        Self { chosen_from: Some(Box::new(all_rows)), ..self }
    }

    /// Visits the rows. Each pass sees only the rows that the first did, even if a running crawl has added more.
    pub fn each(&self, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
        let max_rows = self.count.get().unwrap_or(u64::MAX);
        let mut visited = 0;
        (self.source)(&mut |row| {
            if visited == max_rows {
                return Ok(());
            }
            visited += 1;
            visit(row)
        })?;
        self.count.set(Some(visited));
        Ok(())
    }

    /// Returns the number of rows that the last pass visited, or 0 before the first pass.
    pub fn count(&self) -> u64 {
        self.count.get().unwrap_or(0)
    }
}

/// Writes rows to a file or to stdout. A file that is already there is moved aside.
pub fn export_file(target: &Target, rows: &Rows) -> Result<()> {
    let result = match target {
        Target::Stdout => write_rows(Format::JsonLines, rows, io::stdout()),
        Target::File(path, format) => write_whole_file(path, |file| write_rows(*format, rows, file)),
        Target::Sqlite(_) | Target::Postgres(_) => bail!("a database takes only whole runs"),
        Target::Folder(_) | Target::S3(..) => bail!("only an [[output]] can write there"),
    };
    result.with_context(|| format!("cannot write to {target}"))
}

/// Adds to a database whatever it lacks of one run.
pub fn export_database(
    spec: OutputSpec,
    declared_tables: &[DeclaredTable],
    crawl_name: &str,
    runs: Arc<dyn Runs>,
    run: &Run,
) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let target = spec.target.to_string();
    let mut writer = DatabaseWriter::new(spec, crawl_name, runs, runtime.handle().clone());
    writer.declare(declared_tables);
    writer.deliver(run).with_context(|| format!("cannot write to {target}"))
}

/// Has `write` fill a draft, which gets the name `path` only once it is whole. Only then is a file of that name moved
/// aside. After an error, the draft is removed.
pub(super) fn write_whole_file(path: &Path, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    // A named pipe or a device cannot be replaced.
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return write(&File::create(path)?);
    }

    disk::create_parent_dir(path)?;
    // A crawl, or another export, may be writing its own draft of the same file.
    let draft_path = disk::with_suffix(path, &format!("{}-{}", disk::DRAFT_SUFFIX, std::process::id()));
    let result = write_and_rename(&draft_path, path, write);
    if result.is_err()
        && let Err(error) = disk::if_present(fs::remove_file(&draft_path))
    {
        tracing::warn!("cannot remove {}: {error}", draft_path.display());
    }
    result
}

fn write_and_rename(draft_path: &Path, path: &Path, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    let draft = File::create(draft_path)?;
    write(&draft)?;
    draft.sync_data()?;
    drop(draft);

    disk::back_up_existing_file(path)?;
    disk::rename(draft_path, path)?;
    Ok(())
}

/// Creates or overwrites a file, and syncs it.
pub(super) fn write_file(path: &Path, format: Format, rows: &Rows) -> Result<()> {
    disk::create_parent_dir(path)?;
    let file = File::create(path)?;
    write_rows(format, rows, &file)?;
    file.sync_data()?;
    Ok(())
}

/// Writes rows in any format.
pub fn write_rows(format: Format, rows: &Rows, writer: impl Write + Send) -> Result<()> {
    let mut writer = BufWriter::with_capacity(BUFFER_BYTES, writer);
    match format {
        Format::JsonLines => write_json_lines(rows, &mut writer)?,
        Format::GzippedJsonLines => write_gzipped_json_lines(rows, &mut writer)?,
        Format::Json => write_json_array(rows, &mut writer)?,
        Format::Csv => super::csv::write(rows, &mut writer)?,
        #[cfg(feature = "parquet")]
        Format::Parquet => super::parquet::write(rows, &mut writer)?,
        #[cfg(not(feature = "parquet"))]
        Format::Parquet => anyhow::bail!("this build of the engine cannot write Parquet"),
        #[cfg(feature = "xlsx")]
        Format::Xlsx => super::xlsx::write(rows, &mut writer)?,
        #[cfg(not(feature = "xlsx"))]
        Format::Xlsx => anyhow::bail!("this build of the engine cannot write Excel workbooks"),
    }
    writer.flush()?;
    Ok(())
}

fn write_json_lines(rows: &Rows, writer: &mut impl Write) -> Result<()> {
    rows.each(|row| {
        writer.write_all(row.as_bytes())?;
        writer.write_all(b"\n")?;
        Ok(())
    })
}

fn write_gzipped_json_lines(rows: &Rows, writer: &mut impl Write) -> Result<()> {
    let encoder = GzEncoder::new(writer, Compression::new(GZIP_LEVEL));
    let mut buffered = BufWriter::with_capacity(BUFFER_BYTES, encoder);
    write_json_lines(rows, &mut buffered)?;

    let encoder = buffered.into_inner().map_err(io::IntoInnerError::into_error)?;
    encoder.finish()?;
    Ok(())
}

/// Writes one JSON array, with each row on its own line.
fn write_json_array(rows: &Rows, writer: &mut impl Write) -> Result<()> {
    writer.write_all(b"[")?;
    let mut separator = "";
    rows.each(|row| {
        write!(writer, "{separator}\n{row}")?;
        separator = ",";
        Ok(())
    })?;
    writer.write_all(b"\n]\n")?;
    Ok(())
}
