//! What one config file says about its crawl, whether or not the file can be used.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use scrape_core::config::{Config, ConfigError, RawConfig};
use scrape_core::model::Timestamp;

use super::state_reader::{StateReader, StateReaders};
use crate::job::served;
use crate::monitor::health::Problem;

/// One reading of a config file. Its plugins have not been compiled.
#[derive(Clone)]
pub struct Definition {
    /// The config file.
    pub path: PathBuf,
    /// The files that it extends.
    pub extended_files: Vec<PathBuf>,
    /// When it, or a file that it extends, was last written.
    pub changed_at: Timestamp,
    /// The name under which the crawl is served, which no other crawl has.
    pub name: String,
    /// The last config that had no mistakes. If there has been none, it is whatever can be made out of the file.
    pub config: Arc<Config>,
    /// Whether `config` has no mistakes.
    pub has_been_valid: bool,
    /// The mistakes that the file has now.
    pub mistakes: Option<Arc<ConfigError>>,
    /// Why the crawl cannot be served beside another, although its config may be valid by itself.
    pub conflict: Option<String>,
    /// Reads the crawl's stored runs. It is `None` if the state that the config names is another crawl's.
    pub state: Option<StateReader>,
}

impl Definition {
    /// Reads the file at `path`. `previous` is the last reading of it.
    pub fn read(path: &Path, previous: Option<&Self>, readers: &mut StateReaders) -> Self {
        let (recovered, mut extended_files) = RawConfig::recover(path);
        let changed_at = last_change(path, &extended_files);

        let (config, mistakes) = match (read_valid_config(path), previous) {
            (Ok(config), _) => (Arc::new(config), None),
            (Err(mistakes), Some(previous)) if previous.has_been_valid => {
                // The mistake may hide the line `extends`, and the file that it names must not start to run by itself.
                extended_files.extend_from_slice(&previous.extended_files);
                extended_files.sort();
                extended_files.dedup();
                (Arc::clone(&previous.config), Some(Arc::new(mistakes)))
            }
            (Err(mistakes), _) => (Arc::new(served::resolve(recovered).0), Some(Arc::new(mistakes))),
        };
        Self {
            path: path.to_owned(),
            extended_files,
            changed_at,
            name: config.name.clone(),
            has_been_valid: mistakes.is_none() || previous.is_some_and(|previous| previous.has_been_valid),
            mistakes,
            conflict: None,
            state: Some(readers.for_state(&config.state)),
            config,
        }
    }

    /// Returns the definition of a valid config that is in no file.
    pub fn without_file(config: Arc<Config>) -> Self {
        Self {
            path: PathBuf::new(),
            extended_files: Vec::new(),
            changed_at: Timestamp::now(),
            name: config.name.clone(),
            has_been_valid: true,
            mistakes: None,
            conflict: None,
            state: Some(StateReaders::default().for_state(&config.state)),
            config,
        }
    }

    /// Returns why the crawl cannot run, if it cannot.
    pub fn problem(&self) -> Option<Problem> {
        let reason = self.mistakes.as_ref().map(|mistakes| mistakes.summary()).or(self.conflict.as_deref());
        reason.map(Problem::unusable_config)
    }

    /// Returns whether the config has been written again since this reading, which had no mistakes.
    pub fn is_outdated(&self) -> bool {
        self.mistakes.is_none() && last_change(&self.path, &self.extended_files) != self.changed_at
    }

    /// Returns the files whose change may change the definition, or make its plugins work or fail.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = vec![self.path.clone()];
        files.extend_from_slice(&self.extended_files);
        files.extend(self.config.plugins.iter().filter_map(|plugin| plugin.code.file()).map(PathBuf::from));
        files
    }

    /// Returns whether both are readings of one crawl. A config that is given another name or state is a new crawl.
    pub fn is_same_crawl(&self, other: &Self) -> bool {
        self.path == other.path
            && self.name == other.name
            && self.state.is_some() == other.state.is_some()
            && self.config.state.to_string() == other.config.state.to_string()
    }
}

fn read_valid_config(path: &Path) -> Result<Config, ConfigError> {
    let (config, problems) = served::resolve(RawConfig::read(path, &[])?);
    problems.check()?;
    Ok(config)
}

fn last_change(config: &Path, extended_files: &[PathBuf]) -> Timestamp {
    extended_files.iter().map(|file| change_time(file)).fold(change_time(config), Timestamp::max)
}

/// Returns when a file was last written or replaced. Copying a file can keep its modification time, but not this.
#[cfg(unix)]
fn change_time(path: &Path) -> Timestamp {
    use std::os::unix::fs::MetadataExt;

    let Ok(metadata) = path.metadata() else { return Timestamp::default() };
    let since_epoch = std::time::Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
    (SystemTime::UNIX_EPOCH + since_epoch).into()
}

#[cfg(not(unix))]
fn change_time(path: &Path) -> Timestamp {
    path.metadata().and_then(|metadata| metadata.modified()).unwrap_or(SystemTime::UNIX_EPOCH).into()
}
