//! Stage 5 for a request under a `[[download]]` table, whose body is saved as a file and never held in memory.
//!
//! The body goes to a partial file in the state folder, and takes its real name only once it is whole. Its record is
//! committed after that. So a crash can at worst have the same file saved again.

mod destination;
mod partial;
mod transfer;
mod urls;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bincode::{Decode, Encode};
use scrape_core::config::{Config, DOWNLOAD_PLUGIN, FILE_KIND};
use scrape_core::frontier::Task;
use scrape_core::model::{Fingerprint, Key, Record};
use serde_json::json;
pub use transfer::Transfer;
pub use urls::{in_records, in_references};

use super::context::Context;
use super::fetch_result::FetchResult;
use super::plugin_results::ResultKey;
use crate::net::s3::S3;
use crate::store::{PluginResult, Runs};

/// What the downloads of one run share.
pub struct Downloader {
    /// Its table of downloads says which files have been saved.
    runs: Arc<dyn Runs>,
    /// The folder of the partial files.
    partial_folder: PathBuf,
    s3: S3,
}

impl Downloader {
    /// Returns the downloader of a run, and removes the partial files that no run has come back to.
    pub fn new(config: &Config, runs: Arc<dyn Runs>) -> Result<Self> {
        let partial_folder = config.state.folder.join("downloads");
        partial::prepare_folder(&partial_folder)?;
        Ok(Self { runs, partial_folder, s3: S3::new(config) })
    }
}

/// A file that has been saved. It is a row of [`Table::Downloads`](crate::store::Table::Downloads), so the order of its
/// fields is fixed.
#[derive(Clone, Encode, Decode)]
pub struct SavedFile {
    /// Its path inside the table's `to`.
    name: String,
    bytes: u64,
    /// Its SHA-256 hash, in hexadecimal.
    sha256: String,
    /// The media type that it was served with.
    media_type: Option<String>,
    /// The URL that served it, after any redirects.
    final_url: String,
    /// The `ETag` that it was served with.
    etag: Option<String>,
    /// The `Last-Modified` that it was served with.
    last_modified: Option<String>,
}

impl SavedFile {
    /// Returns the file's record, as if a plugin had given it.
    pub fn into_result(self, context: &Context, task: &Task, result: &FetchResult) -> PluginResult {
        let downloads = &context.config.downloads;
        let spec = downloads.for_request(&task.request).expect("only a request under a table is saved");
        let (url, request) = downloads.identify(&task.url, &task.request);
        let path = spec.to.shown_path(&self.name);
        let fields = json!({
            "url": url.as_str(),
            "path": path,
            "bytes": self.bytes,
            "sha256": self.sha256,
            "_url": url.as_str(),
            "_kind": FILE_KIND,
            "_plugin": DOWNLOAD_PLUGIN,
            "_plugin_hash": "",
            "_fetched_at": result.ended_at,
        });
        let key = Key::Text(Key::shortened(path));
        let record = Record { kind: FILE_KIND.to_owned(), json: fields.to_string(), key, position: 1 };

        let result_key = ResultKey::for_request(&context.fingerprinter, &url, &request, result.status);
        download_result(result_key.for_plugin(DOWNLOAD_PLUGIN), vec![record])
    }
}

/// Returns the records of a download in the form that the store takes.
pub fn download_result(fingerprint: Fingerprint, records: Vec<Record>) -> PluginResult {
    PluginResult {
        plugin: DOWNLOAD_PLUGIN.to_owned(),
        label: DOWNLOAD_PLUGIN.to_owned(),
        version: String::new(),
        time: Duration::ZERO,
        fingerprint,
        records,
        failure: None,
    }
}
