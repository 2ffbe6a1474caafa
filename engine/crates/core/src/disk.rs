//! File operations, and the places on this machine where programs and caches are found.
//!
//! An operation that changes a file leaves either the old state or the new one, whenever the process dies.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use etcetera::BaseStrategy;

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
    let temporary_path = with_suffix(path, ".new");
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(true);
    #[cfg(unix)]
    if readers == Readers::OwnerOnly {
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }

    let mut file = options.open(&temporary_path)?;
    file.write_all(content)?;
    file.sync_data()?;
    fs::rename(temporary_path, path)
}

/// Renames `path` to the unused name that [`unused_name`] gives, and returns that name.
pub fn move_aside(path: &Path, label: &str) -> io::Result<PathBuf> {
    let new_path = unused_name(path, label);
    fs::rename(path, &new_path)?;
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

/// Finds an executable file in one of the `preferred_folders`, or else on the PATH. On Windows, the file may have any
/// extension that `PATHEXT` lists, as `npm.cmd` does.
pub fn find_program(name: &str, preferred_folders: &[PathBuf]) -> Option<PathBuf> {
    let path_variable = std::env::var_os("PATH").unwrap_or_default();
    let folders = preferred_folders.iter().cloned().chain(std::env::split_paths(&path_variable));
    for folder in folders {
        let candidate = folder.join(name);
        // The leading `.` makes `which` test this one path, even if the folder is empty text.
        if let Ok(program) = which::which(Path::new(".").join(&candidate)) {
            // `which` makes the path absolute. Only its file name, which may have gained an extension, is wanted.
            return Some(candidate.with_file_name(program.file_name()?));
        }
    }
    None
}

/// Creates the folder that the file at `path` goes in, and any missing folder above it.
pub fn create_parent_dir(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(parent) => fs::create_dir_all(parent),
        None => Ok(()),
    }
}
