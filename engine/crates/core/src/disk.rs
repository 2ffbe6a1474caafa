//! File operations that leave either the old state or the new one, whenever the process dies.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use etcetera::BaseStrategy;

#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    Anyone,
    OwnerOnly,
}

/// Replaces a file's content. Only one process may write `path` at a time.
pub fn replace(path: &Path, content: &[u8], readers: Readers) -> io::Result<()> {
    let draft = with_suffix(path, ".new");
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(true);
    #[cfg(unix)]
    if readers == Readers::OwnerOnly {
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    let mut file = options.open(&draft)?;
    file.write_all(content)?;
    file.sync_data()?;
    fs::rename(draft, path)
}

/// Renames `path` to a free name that starts the same, and returns that name.
pub fn move_aside(path: &Path, label: &str) -> io::Result<PathBuf> {
    let aside = free_name(path, label);
    fs::rename(path, &aside)?;
    Ok(aside)
}

/// Moves aside whatever is at `path`, and says so.
pub fn keep_foreign_file(path: &Path) -> anyhow::Result<()> {
    if fs::metadata(path).is_ok_and(|file| file.len() > 0) {
        let aside = move_aside(path, "kept").with_context(|| format!("cannot move {} aside", path.display()))?;
        tracing::warn!("{} held something else, which is now in {}", path.display(), aside.display());
    }
    Ok(())
}

/// `path.label`, or `path.label-2` and so on if that is taken.
pub fn free_name(path: &Path, label: &str) -> PathBuf {
    let mut name = with_suffix(path, &format!(".{label}"));
    let mut number = 1;
    while name.symlink_metadata().is_ok() {
        number += 1;
        name = with_suffix(path, &format!(".{label}-{number}"));
    }
    name
}

/// Makes a new file's name survive a power cut.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// The file's first `limit` bytes.
pub fn read_up_to(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    bytes.reserve(file.metadata()?.len().min(limit as u64) as usize);
    file.take(limit as u64).read_to_end(&mut bytes).map(|_| bytes)
}

/// Turns "no such file" into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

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

/// Makes the folder that a file is to go in.
pub fn create_parent_dir(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)
}
