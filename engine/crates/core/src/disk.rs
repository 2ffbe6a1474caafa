//! File operations, and the place on this machine where caches are kept.
//!
//! An operation that changes a file leaves either the old state or the new one, whenever the process dies.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use etcetera::BaseStrategy;

/// What is added to the name of a file, to name a new version of it that is still being written.
pub const DRAFT_SUFFIX: &str = ".engine-draft";
/// How long to wait before each further attempt to rename a file that another program has open.
const RENAME_DELAYS_MS: [u64; 6] = [2, 10, 40, 100, 250, 600];

/// Who may read a file that the engine writes.
#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    /// The file gets the default permissions.
    Anyone,
    /// On Unix, only the file's owner may read or write it.
    OwnerOnly,
}

/// Replaces a file's content atomically. Only one process may write `path` at a time.
pub fn replace(path: &Path, content: &[u8], readers: Readers) -> io::Result<()> {
    replace_with(path, readers, |file| file.write_all(content))
}

/// Does what [`replace`] does, with content that `write` produces piece by piece.
pub fn replace_with<E: From<io::Error>>(
    path: &Path,
    readers: Readers,
    write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), E> {
    let temporary_path = with_suffix(path, ".new");
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(true);
    if readers == Readers::OwnerOnly {
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }

    let mut file = BufWriter::new(options.open(&temporary_path)?);
    write(&mut file)?;
    file.flush()?;
    file.get_ref().sync_data()?;
    drop(file);
    Ok(rename(&temporary_path, path)?)
}

/// Copies `source` to `target`, with its modification time. The copy has the name `draft` until it is whole.
pub fn copy_atomically(source: &Path, draft: &Path, target: &Path) -> io::Result<()> {
    let copy_to_draft = || {
        let modified_at = fs::metadata(source)?.modified()?;
        fs::copy(source, draft)?;
        let copy = File::options().write(true).open(draft)?;
        copy.set_modified(modified_at)?;
        copy.sync_data()
    };
    if let Err(error) = copy_to_draft() {
        // The first error says what is wrong.
        _ = fs::remove_file(draft);
        return Err(error);
    }
    rename(draft, target)
}

/// Renames a file or a folder, and replaces any file that has the new name.
///
/// Windows refuses while another program has either open. A virus scanner opens every new file for a moment, so the
/// rename is tried again for about a second.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    for delay in RENAME_DELAYS_MS {
        match fs::rename(from, to) {
            Err(error) if is_held_open(&error) => std::thread::sleep(Duration::from_millis(delay)),
            result => return result,
        }
    }
    fs::rename(from, to)
}

/// Returns whether a rename may have failed because another program has the file open, which happens only on Windows.
pub fn is_held_open(error: &io::Error) -> bool {
    const ERROR_ACCESS_DENIED: i32 = 5;
    const ERROR_SHARING_VIOLATION: i32 = 32;
    cfg!(windows) && matches!(error.raw_os_error(), Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION))
}

/// Returns whether `path` still names the open file, which may have been renamed, replaced or removed since.
pub fn is_at(file: &File, path: &Path) -> bool {
    let opened = file.try_clone().and_then(same_file::Handle::from_file);
    match (opened, same_file::Handle::from_path(path)) {
        (Ok(opened), Ok(named)) => opened == named,
        _ => false,
    }
}

/// Renames `path` to the unused name that [`unused_name`] gives, and returns that name.
pub fn move_aside(path: &Path, label: &str) -> io::Result<PathBuf> {
    let new_path = unused_name(path, label);
    rename(path, &new_path)?;
    Ok(new_path)
}

/// Renames a file that the engine did not write and is about to overwrite, and warns the user. An empty or missing file
/// needs no such care.
pub fn back_up_existing_file(path: &Path) -> anyhow::Result<()> {
    if fs::metadata(path).is_ok_and(|metadata| metadata.len() > 0) {
        let new_path = move_aside(path, "kept").with_context(|| format!("cannot move {} aside", path.display()))?;
        tracing::warn!("{} held something else, which is now in {}", path.display(), new_path.display());
    }
    Ok(())
}

/// Returns the first of `path.label`, `path.label-2`, `path.label-3` and so on that does not exist.
pub fn unused_name(path: &Path, label: &str) -> PathBuf {
    let mut name = with_suffix(path, &format!(".{label}"));
    let mut number = 1;
    while name.symlink_metadata().is_ok() {
        number += 1;
        name = with_suffix(path, &format!(".{label}-{number}"));
    }
    name
}

/// Flushes a folder's entries to disk, so that a new file's name survives a power cut. It does nothing outside Unix.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// Reads a file's first `limit` bytes, or all of a shorter file.
pub fn read_up_to(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let expected_length = file.metadata()?.len().min(limit as u64);
    let mut bytes = Vec::with_capacity(expected_length as usize);
    file.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Turns "no such file" into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// Appends `suffix` to a path, after any extension that it has.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(suffix);
    name.into()
}

/// Returns the engine's folder inside the user's cache folder, or `None` if the user has none.
pub fn cache_folder() -> Option<PathBuf> {
    // `etcetera` reads this variable only outside Windows, and only for a user with a home folder. A user in a
    // container may have none.
    let base = match std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from) {
        Some(folder) if folder.is_absolute() => folder,
        _ => etcetera::choose_base_strategy().ok()?.cache_dir(),
    };
    Some(base.join("scrape-engine"))
}

/// Returns this machine's host name.
pub fn machine_name() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}

/// Creates the folder that the file at `path` goes in, and any missing folder above it.
pub fn create_parent_dir(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(parent) => fs::create_dir_all(parent),
        None => Ok(()),
    }
}
