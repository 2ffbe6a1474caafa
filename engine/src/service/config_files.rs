//! Finds the config files that a server has been given, notices when they change, and decides which are crawls.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use scrape_core::config::{ConfigError, Problem, Target};

use super::definition::Definition;
use super::state_reader::StateReaders;
use crate::reload::watch::FileWatcher;

/// How often a config that has mistakes is read again. It may only lack a file that is not watched, such as its seeds.
const REREAD_INTERVAL: Duration = Duration::from_secs(10);

/// The config files at some paths.
pub struct ConfigFiles {
    /// The files and folders that the user named.
    paths: Vec<PathBuf>,
    /// The files, with those that were found first at the front. They keep what a later one also claims.
    entries: Vec<Entry>,
    readers: StateReaders,
}

/// One config file.
struct Entry {
    path: PathBuf,
    /// It is `None` until a new file has stopped changing.
    definition: Option<Arc<Definition>>,
    watcher: FileWatcher,
    /// Whether a file has changed since the config was read.
    is_outdated: bool,
    read_at: Instant,
}

impl Entry {
    fn new(path: PathBuf) -> Self {
        Self { path, definition: None, watcher: FileWatcher::default(), is_outdated: true, read_at: Instant::now() }
    }

    /// Returns whether the config should be read now. It should not while one of its files is being written.
    fn needs_reading(&mut self) -> bool {
        if self.watcher.poll() {
            self.is_outdated = true;
            return false;
        }
        let has_mistakes = self.definition.as_ref().is_some_and(|definition| definition.mistakes.is_some());
        self.is_outdated || (has_mistakes && self.read_at.elapsed() >= REREAD_INTERVAL)
    }

    /// Reads the config, and returns whether that has given anything new.
    fn read(&mut self, readers: &mut StateReaders) -> bool {
        let definition = Definition::read(&self.path, self.definition.as_deref(), readers);
        self.watcher.set_files(definition.files());
        self.read_at = Instant::now();

        let has_same_problem = self.definition.as_ref().is_some_and(|old| old.problem() == definition.problem());
        if has_same_problem && !self.is_outdated {
            return false;
        }
        // A file that has only now come to be watched may have changed just before that.
        self.is_outdated = definition.is_outdated();
        self.definition = Some(Arc::new(definition));
        true
    }
}

impl ConfigFiles {
    /// Reads every config at `paths`. It fails if one of those paths cannot be read.
    pub fn open(paths: &[PathBuf]) -> Result<Self, ConfigError> {
        let mut config_files = Self { paths: paths.to_vec(), entries: Vec::new(), readers: StateReaders::default() };
        for path in paths {
            let files = path.metadata().and_then(|_| list_configs(path)).map_err(|error| {
                Problem::new(format_args!("cannot read {}: {error}", path.display()))
                    .help("name a config or a folder of configs")
            })?;
            config_files.add_new_files(files);
        }
        for entry in &mut config_files.entries {
            entry.read(&mut config_files.readers);
        }
        // A file with mistakes must not take a name from one that works.
        config_files.entries.sort_by_key(|entry| entry.definition.as_ref().is_some_and(|read| read.mistakes.is_some()));
        Ok(config_files)
    }

    /// Looks at the files once, and returns whether the definitions have changed.
    pub fn poll(&mut self) -> bool {
        let mut has_changed = false;
        self.entries.retain_mut(|entry| {
            if !entry.needs_reading() {
                return true;
            }
            // Only a file that is known to be gone is dropped, and not one whose disk is failing.
            let is_gone = matches!(entry.path.try_exists(), Ok(false));
            has_changed |= is_gone || entry.read(&mut self.readers);
            !is_gone
        });

        for path in self.paths.clone() {
            // The crawls of a folder that cannot be listed go on as they are.
            self.add_new_files(list_configs(&path).unwrap_or_default());
        }
        has_changed
    }

    fn add_new_files(&mut self, mut files: BTreeSet<PathBuf>) {
        for entry in &self.entries {
            files.remove(&entry.path);
        }
        for path in files {
            let mut entry = Entry::new(path.clone());
            entry.watcher.set_files([path]);
            self.entries.push(entry);
        }
    }

    /// Returns a definition for each file that is a crawl. A file that another one extends is not.
    pub fn definitions(&self) -> Vec<Arc<Definition>> {
        let all: Vec<&Arc<Definition>> = self.entries.iter().filter_map(|entry| entry.definition.as_ref()).collect();
        let mut skipped_files = BTreeSet::new();
        for definition in &all {
            // Files that extend each other in a circle are all shown, with that mistake.
            let extended_files: Vec<PathBuf> = definition.extended_files.iter().map(|file| real_path(file)).collect();
            if !extended_files.contains(&real_path(&definition.path)) {
                skipped_files.extend(extended_files);
            }
        }

        let mut claims = Claims::default();
        let mut definitions = Vec::new();
        for definition in all {
            // This also skips a file that has been named twice.
            if skipped_files.insert(real_path(&definition.path)) {
                definitions.push(claims.admit(definition));
            }
        }
        definitions
    }
}

/// Returns the file at `path`, or the `.toml` files in the folder at `path`, except hidden ones.
fn list_configs(path: &Path) -> io::Result<BTreeSet<PathBuf>> {
    if path.is_file() {
        return Ok(BTreeSet::from([path.to_owned()]));
    }
    let mut files = BTreeSet::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if !name.ends_with(".toml") || name.starts_with('.') {
            continue;
        }
        let file = entry.path();
        if entry.file_type()?.is_file() || file.is_file() {
            files.insert(file.strip_prefix(".").unwrap_or(&file).to_owned());
        }
    }
    Ok(files)
}

/// Returns a path that is the same for any two names of a file. Its last part need not exist.
fn real_path(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    absolute.canonicalize().unwrap_or(absolute)
}

/// What only one crawl may have, each with the config of the crawl that has it.
#[derive(Default)]
struct Claims {
    names: HashMap<String, PathBuf>,
    state_folders: HashMap<PathBuf, PathBuf>,
    output_files: HashMap<PathBuf, PathBuf>,
}

impl Claims {
    /// Returns the definition as it is, or with its conflict if an earlier crawl has something that it needs.
    fn admit(&mut self, definition: &Arc<Definition>) -> Arc<Definition> {
        let Definition { path, name, config, .. } = &**definition;
        let with_conflict = |conflict: String| Definition { conflict: Some(conflict), ..(**definition).clone() };

        if let Some(other) = self.names.get(name) {
            let conflict = format!("{} has the name `{name}` too; set another `name`", other.display());
            return Arc::new(Definition { name: path.display().to_string(), state: None, ..with_conflict(conflict) });
        }
        self.names.insert(name.clone(), path.clone());

        let state_folder = real_path(&config.state.folder);
        if let Some(other) = self.state_folders.get(&state_folder) {
            let conflict = format!("{} has the same `state` folder; give each crawl its own", other.display());
            return Arc::new(Definition { state: None, ..with_conflict(conflict) });
        }
        self.state_folders.insert(state_folder, path.clone());

        let files = config
            .outputs
            .iter()
            .map(|output| &output.target)
            .filter(|target| matches!(target, Target::File(..) | Target::Folder(_) | Target::S3(..)));
        for file in files.clone() {
            if let Some(other) = self.output_files.get(&file.canonical_path()) {
                let conflict = format!("{} writes to {file} too; crawls can share only a database", other.display());
                return Arc::new(with_conflict(conflict));
            }
        }
        self.output_files.extend(files.map(|file| (file.canonical_path(), path.clone())));
        Arc::clone(definition)
    }
}
