//! `/api/download`: all the records that a table selects, as a file.
//!
//! The file is written to the temporary folder before it is sent. So a failure gets an error status, and a slow client
//! holds no thread.

use std::fs::File;
use std::io::{self, Read, Seek};

use anyhow::{Context, Result};
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use hyper::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use scrape_core::config::Format;

use super::selection;
use crate::output::write_rows;
use crate::selection::Selection;
use crate::server::api::ApiError;
use crate::server::query::{Query, parse_body};
use crate::store::StoredRun;

const BYTES_PER_READ: u64 = 256 << 10;

/// Returns the records of one `kind` that the query selects. `fields` is a JSON list of the columns, and `format` is the
/// file's extension.
pub fn respond(crawl_name: &str, stored: &StoredRun, query: &Query) -> Result<Response> {
    let kind = query.get("kind").unwrap_or_default();
    let run = stored.run().number;
    let name = file_name(&format!("{crawl_name}-run-{run}-{kind}.{}", query.get("format").unwrap_or_default()));
    let format = Format::from_path(&name).ok_or_else(|| ApiError::bad_request("`format` is no file format"))?;
    let fields = parse_body(query.get("fields").unwrap_or("[]").as_bytes())?;
    let selection = Selection { fields, ..selection(query).map_err(ApiError::bad_request)? };

    let runs = stored.runs();
    let rows = selection.apply(|visit| {
        runs.each_record(run, |record| if record.kind == kind { visit(&record.json) } else { Ok(()) })
    })?;
    let mut file = tempfile::tempfile().context("cannot make a temporary file")?;
    write_rows(format, &rows, &file).context("cannot write a temporary file")?;
    let length = file.stream_position()?;
    file.rewind()?;

    let headers = [
        (CONTENT_TYPE, format.media_type().to_owned()),
        (CONTENT_LENGTH, length.to_string()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
    ];
    Ok((headers, Body::from_stream(stream::try_unfold(file, read_more))).into_response())
}

/// Replaces the characters that a header or a file system might take for more than text.
fn file_name(text: &str) -> String {
    text.replace(|character: char| !character.is_ascii_alphanumeric() && !"-_.".contains(character), "_")
}

/// Returns the next bytes of a file, with the file, or `None` at its end.
async fn read_more(file: File) -> io::Result<Option<(Vec<u8>, File)>> {
    tokio::task::spawn_blocking(move || {
        let mut bytes = Vec::new();
        (&file).take(BYTES_PER_READ).read_to_end(&mut bytes)?;
        Ok(if bytes.is_empty() { None } else { Some((bytes, file)) })
    })
    .await?
}
