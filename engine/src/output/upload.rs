//! An output in S3. The whole run is written to a draft in the state folder, which then replaces the object.

use std::fs;

use anyhow::{Context, Result};
use scrape_core::config::{Format, OutputSpec, S3Url};
use scrape_core::disk;

use super::OutputContext;
use super::export::{Rows, write_file};
use super::record_reader::RecordReader;
use crate::net::s3::S3;
use crate::store::Run;

/// Replaces the object at `url` with the records of a finished run.
pub fn upload(spec: &OutputSpec, url: &S3Url, format: Format, context: &OutputContext, run: &Run) -> Result<()> {
    let reader = RecordReader::for_whole_run(spec, context, run)?;
    let rows = Rows::new(|visit| reader.each(run.number, |record| visit(&record.json)));
    let draft = context.config.state.folder.join("upload-draft");

    let written = write_file(&draft, format, &rows).with_context(|| format!("cannot write {}", draft.display()));
    let s3 = S3::new(&context.config);
    let uploaded = written.and_then(|()| context.runtime.block_on(s3.upload(&draft, url, Some(format.media_type()))));
    disk::if_present(fs::remove_file(&draft)).with_context(|| format!("cannot remove {}", draft.display()))?;
    uploaded
}
