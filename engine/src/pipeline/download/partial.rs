//! A file that is being downloaded. It outlives its process, so that a later attempt can ask for only the rest.
//!
//! Beside it is a file that holds the validator of the response that its bytes came from. Every function here blocks.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use scrape_core::disk::{self, Readers};
use scrape_core::text::hex;
use sha2::{Digest, Sha256};

/// A partial file that has not been written to for this long is removed.
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

/// Creates the folder of the partial files, and removes those that are old.
pub fn prepare_folder(folder: &Path) -> Result<()> {
    let prepare = || -> io::Result<()> {
        fs::create_dir_all(folder)?;
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            // Another worker on this machine may finish a file at any moment.
            let Some(metadata) = disk::if_present(fs::metadata(&path))? else { continue };
            if metadata.modified()?.elapsed().is_ok_and(|age| age > MAX_AGE) {
                disk::if_present(fs::remove_file(path))?;
            }
        }
        Ok(())
    };
    prepare().with_context(|| format!("cannot keep downloads in {}", folder.display()))
}

/// An open partial file. It is locked, so that only one transfer writes it.
pub struct Partial {
    path: PathBuf,
    file: File,
    /// How many bytes the file holds.
    pub length: u64,
    /// The `ETag` or `Last-Modified` of the response that the bytes came from, if it had one.
    pub validator: Option<String>,
    hasher: Sha256,
}

impl Partial {
    /// Opens or creates the partial file of the download that has this key.
    pub fn open(folder: &Path, key: u64) -> io::Result<Self> {
        let mut path = folder.join(format!("{key:016x}"));
        // On Windows, a handle that only appends can neither lock nor truncate.
        let mut file = File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
        // If another transfer has the same file, this one works on a copy of its own.
        if file.try_lock().is_err() || !disk::is_at(&file, &path) {
            path = private_name(&path);
            file = File::create_new(&path)?;
        }

        let validator = disk::if_present(fs::read_to_string(validator_path(&path)))?;
        Ok(Self { length: file.metadata()?.len(), path, file, validator, hasher: Sha256::new() })
    }

    /// Returns where the file is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Empties the file, for a response that has this validator.
    pub fn restart(&mut self, validator: Option<String>) -> io::Result<()> {
        self.file.set_len(0)?;
        self.file.rewind()?;
        self.length = 0;
        match &validator {
            Some(validator) => disk::replace(&validator_path(&self.path), validator.as_bytes(), Readers::Anyone)?,
            None => _ = disk::if_present(fs::remove_file(validator_path(&self.path)))?,
        }
        self.validator = validator;
        Ok(())
    }

    /// Prepares to add to the bytes that the file holds.
    pub fn resume(&mut self) -> io::Result<()> {
        self.file.rewind()?;
        self.length = hash_into(&mut self.hasher, &self.file)?;
        Ok(())
    }

    /// Adds bytes to the file.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)?;
        self.hasher.update(bytes);
        self.length += bytes.len() as u64;
        Ok(())
    }

    /// Makes a whole file durable, and returns its SHA-256 hash. It can no longer be resumed.
    pub fn complete(&mut self) -> io::Result<String> {
        self.file.sync_data()?;
        self.validator = None;
        disk::if_present(fs::remove_file(validator_path(&self.path)))?;
        // Windows lets no other handle read a locked file. Under a name of its own, the file needs no lock.
        if cfg!(windows) && self.path.extension().is_none() {
            let private_path = private_name(&self.path);
            disk::rename(&self.path, &private_path)?;
            self.path = private_path;
            self.file = File::open(&self.path)?;
        }
        Ok(hex(&std::mem::take(&mut self.hasher).finalize()))
    }
}

impl Drop for Partial {
    /// Removes the file unless a later attempt could go on from it.
    fn drop(&mut self) {
        let can_be_resumed = self.length > 0 && self.validator.is_some();
        if !can_be_resumed && disk::is_at(&self.file, &self.path) {
            // Whatever cannot be removed now is removed once it is old.
            _ = fs::remove_file(validator_path(&self.path));
            _ = fs::remove_file(&self.path);
        }
    }
}

fn validator_path(path: &Path) -> PathBuf {
    disk::with_suffix(path, ".validator")
}

/// Returns a name for a partial file that no other transfer will open.
fn private_name(path: &Path) -> PathBuf {
    path.with_extension(format!("{:016x}", fastrand::u64(..)))
}

/// Returns the SHA-256 hash of the file at `path`.
pub fn hash_of_file(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    hash_into(&mut hasher, File::open(path)?)?;
    Ok(hex(&hasher.finalize()))
}

/// Hashes all that is left of `reader`, and returns its length.
fn hash_into(hasher: &mut Sha256, mut reader: impl io::Read) -> io::Result<u64> {
    let mut buffer = vec![0; 64 << 10];
    let mut total = 0;
    loop {
        let length = reader.read(&mut buffer)?;
        if length == 0 {
            return Ok(total);
        }
        hasher.update(&buffer[..length]);
        total += length as u64;
    }
}
