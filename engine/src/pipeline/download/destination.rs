//! Gives a whole download its place in a folder or in a bucket.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use scrape_core::config::DownloadTarget;
use scrape_core::disk;
use tokio::task::block_in_place;

use super::SavedFile;
use super::partial::hash_of_file;
use crate::net::s3::S3;

/// Returns whether a file that was saved is still there, as far as its size can tell.
pub async fn still_has(target: &DownloadTarget, s3: &S3, file: &SavedFile) -> Result<bool> {
    let size = match target {
        DownloadTarget::Folder { path, .. } => fs::metadata(path.join(&file.name)).ok().map(|metadata| metadata.len()),
        DownloadTarget::S3(prefix) => s3.size(&prefix.join(&file.name)).await?,
    };
    Ok(size == Some(file.bytes))
}

/// Moves the whole file at `source` to its name in `target`. `earlier` is what was last saved for the same URL.
pub async fn store(
    target: &DownloadTarget,
    s3: &S3,
    source: &Path,
    file: &SavedFile,
    earlier: Option<&SavedFile>,
) -> Result<()> {
    match target {
        DownloadTarget::Folder { path, .. } => {
            let path = path.join(&file.name);
            let stored = block_in_place(|| store_in_folder(source, &path, file, earlier));
            stored.with_context(|| format!("cannot write {}", path.display()))
        }
        DownloadTarget::S3(prefix) => {
            let is_same = earlier.is_some_and(|earlier| earlier.name == file.name && earlier.sha256 == file.sha256);
            if is_same && still_has(target, s3, file).await? {
                return Ok(());
            }
            s3.upload(source, &prefix.join(&file.name), file.media_type.as_deref()).await
        }
    }
}

fn store_in_folder(source: &Path, path: &Path, file: &SavedFile, earlier: Option<&SavedFile>) -> Result<()> {
    match disk::if_present(hash_of_file(path))? {
        // Whoever watches the folder must not see a change where there is none.
        Some(hash) if hash == file.sha256 => return Ok(()),
        Some(hash) if earlier.is_none_or(|earlier| earlier.sha256 != hash) => disk::back_up_existing_file(path)?,
        Some(_) | None => {}
    }

    disk::create_parent_dir(path)?;
    match disk::rename(source, path) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            disk::copy_atomically(source, &disk::with_suffix(path, disk::DRAFT_SUFFIX), path)?;
        }
        renamed => renamed?,
    }
    // The file's record is committed next, and must not outlast the file's name in a power cut.
    disk::sync_folder(path.parent().unwrap_or(Path::new(".")))?;
    Ok(())
}
