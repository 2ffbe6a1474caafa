//! A run that is made from archived responses, and a preview of what such a run would change.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use scrape_core::archive::Archive;
use scrape_core::config::{Config, ConfigError, DOWNLOAD_PLUGIN, Problem, SURVEY_PLUGIN};
use scrape_core::model::{Record, fields};
use scrape_core::policy::domain::host_of;
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_core::text::counted;
use scrape_sandbox::{CallMode, Function};

use super::error::RunError;
use super::finish::OpenRun;
use super::handle::RunChannels;
use super::loaded::Loaded;
use super::{Engine, RunReport};
use crate::pipeline::{Extractor, download_result};
use crate::replay::{History, Preview, Replay};
use crate::store::local::LocalStore;
#[cfg(feature = "postgres")]
use crate::store::postgres::SharedStore;
use crate::store::{
    Batch, FinishReason, OpenMode, OpenedRun, Part, ReplayedPage, Store, StoredRun, Visit, open_history,
};

/// How often a replay says how far it has got.
const MESSAGE_INTERVAL: Duration = Duration::from_secs(5);

/// Which responses the caller wants replayed.
pub struct ReplaySelection {
    /// WARC files. With none, the archive of a stored run is read.
    pub files: Vec<PathBuf>,
    /// That run. The default is the latest one that has an archive.
    pub run: Option<u32>,
}

/// How a replay's records would differ from a stored run's.
pub type ReplayPreview = Preview;

/// The files that a selection comes to.
struct ReplayInput {
    /// Each file, with how much of it is known to be whole.
    files: Vec<(PathBuf, Option<u64>)>,
    /// What messages call them.
    name: String,
    /// The run whose archive they are.
    source: Option<StoredRun>,
    /// The run that a preview compares with.
    baseline: Option<StoredRun>,
}

/// Makes a new run from the selected responses, with today's plugins.
pub(super) fn run(
    engine: &Engine,
    loaded: &Loaded,
    selection: &ReplaySelection,
    channels: &RunChannels,
) -> Result<RunReport, RunError> {
    let config = &loaded.config;
    if config.survey.is_some() {
        return Err(cannot_replay_survey().into());
    }
    // A wrong file name must be found before a run is opened for it.
    let input = ReplayInput::find(config, selection)?;
    channels.check_not_stopped()?;

    let replay = PreparedReplay { engine, channels, loaded, input };
    #[cfg(feature = "postgres")]
    if config.state.database.is_some() {
        let options = super::worker::join_options(config, OpenMode::Replay, "");
        let (store, opened) = SharedStore::open(&options).map_err(RunError::CannotOpen)?;
        return replay.execute(store, opened);
    }
    let (store, opened) =
        LocalStore::open(&config.state.folder, OpenMode::Replay, &[]).map_err(RunError::CannotOpen)?;
    replay.execute(store, opened)
}

/// Compares what today's plugins make of the selected responses with a stored run. It stores nothing.
pub(super) fn preview(loaded: &Loaded, selection: &ReplaySelection) -> Result<ReplayPreview, RunError> {
    let input = ReplayInput::find(&loaded.config, selection)?;
    let baseline_name = match &input.baseline {
        Some(baseline) => format!("run {}", baseline.run().number),
        None => "no run".to_owned(),
    };
    tracing::info!("Comparing today's plugins on {} with {baseline_name}.", input.name);

    let mut preview = Preview::default();
    if let Some(baseline) = &input.baseline {
        baseline.runs().each_record(baseline.run().number, |record| {
            // No plugin makes these records, so no plugin's change can remove them.
            if !is_from(&record, SURVEY_PLUGIN)? && !is_from(&record, DOWNLOAD_PLUGIN)? {
                preview.add_stored(&record)?;
            }
            Ok(())
        })?;
    }
    // Nothing is stored, so any key will do for the fingerprints.
    replay_pages(loaded, &input, [0; 16], |pages| {
        for page in pages {
            preview.add_replayed(page)?;
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(preview)
}

/// Gives `take` the plugins' results, some pages at a time, until it says to stop. Returns whether all were read.
fn replay_pages(
    loaded: &Loaded,
    input: &ReplayInput,
    fingerprint_key: [u8; 16],
    take: impl FnMut(Vec<ReplayedPage>) -> Result<ControlFlow<()>>,
) -> Result<bool> {
    let fingerprinter = Fingerprinter::new(fingerprint_key, loaded.config.crawl.ignore_params.clone());
    let extractor = Extractor::new(Arc::clone(&loaded.plugins), CallMode::Replay);
    let config = &loaded.config;
    let history = match &input.source {
        Some(source) if loaded.plugins.has(Function::Failed) => Some(History::read(source, &loaded.config)?),
        _ => None,
    };
    let history = history.as_ref();
    Replay { files: &input.files, config, extractor: &extractor, fingerprinter: &fingerprinter, history }.run(take)
}

struct PreparedReplay<'a> {
    engine: &'a Engine,
    channels: &'a RunChannels,
    loaded: &'a Loaded,
    input: ReplayInput,
}

impl PreparedReplay<'_> {
    fn execute<S: Store>(&self, store: S, opened: OpenedRun) -> Result<RunReport, RunError> {
        let config = &self.loaded.config;
        let number = opened.run.number;
        tracing::info!("Starting run {number} of {}, from {}.", config.name, self.input.name);
        let store = Arc::new(store);
        let mut run = OpenRun::new(self.engine, self.channels, config, &store, &opened.run);
        let outputs = run.start_outputs(&opened.run)?;

        let mut stats = opened.run.stats;
        let mut page_count = 0;
        let mut committed_at = Instant::now();
        let mut reported_at = Instant::now();
        let read_all = replay_pages(self.loaded, &self.input, opened.run.fingerprint_key, |replayed| {
            page_count += replayed.len() as u64;
            let batch = Batch { replayed, active_time: committed_at.elapsed(), ..Batch::default() };
            committed_at = Instant::now();
            let result = self.engine.runtime().block_on(store.commit(batch))?;
            let notify_outputs = outputs.commit_notifier();
            notify_outputs();

            stats.add(&result.change);
            self.channels.publish_counts(number, &stats);
            if reported_at.elapsed() >= MESSAGE_INTERVAL {
                tracing::info!("{} replayed", counted(page_count, "page"));
                reported_at = Instant::now();
            }
            let is_stopping = self.channels.stop.borrow().is_some();
            Ok(if is_stopping { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        });

        let read_all = read_all.and_then(|read_all| {
            if read_all {
                self.copy_file_records(&*store, opened.run.fingerprint_key)?;
            }
            Ok(read_all)
        });
        let finish_reason = read_all.map(|read_all| read_all.then_some(FinishReason::Complete));
        run.finish(outputs, finish_reason, false).inspect_err(|error| run.fail(error))
    }

    /// Commits the records of the files that the replayed run has downloaded, since its archive does not hold those.
    fn copy_file_records(&self, store: &impl Store, fingerprint_key: [u8; 16]) -> Result<()> {
        let Some(source) = self.input.source.as_ref().filter(|it| it.run().stats.plugins.contains_key(DOWNLOAD_PLUGIN))
        else {
            return Ok(());
        };
        let hash = Fingerprinter::new(fingerprint_key, Vec::new()).href_hasher([DOWNLOAD_PLUGIN, ""]);
        source.runs().each_chunk(source.run().number, &[Part::Visits], |chunk| {
            let mut replayed = Vec::new();
            for Visit { entry, records, .. } in chunk.visits {
                if let Some(record) = records.first()
                    && is_from(record, DOWNLOAD_PLUGIN)?
                {
                    let host = host_of(&entry.final_url.parse()?).to_owned();
                    let plugin_results = vec![download_result(hash(&record.json), records)];
                    replayed.push(ReplayedPage { host, entry, plugin_results });
                }
            }
            self.engine.runtime().block_on(store.commit(Batch { replayed, ..Batch::default() }))?;
            Ok(())
        })
    }
}

impl ReplayInput {
    /// Finds the selected files, and checks that each can be opened as an archive.
    fn find(config: &Config, selection: &ReplaySelection) -> Result<Self> {
        let latest = StoredRun::find(&open_history(&config.state)?, selection.run)?;
        let input = if selection.files.is_empty() {
            Self::from_stored_run(latest, selection.run)?
        } else {
            let files = selection.files.iter().map(|path| (path.clone(), None)).collect();
            Self { files, name: counted(selection.files.len() as u64, "WARC file"), source: None, baseline: latest }
        };

        for (path, length) in &input.files {
            if let Err(error) = Archive::open(path, *length, config.http.max_body) {
                let help = "name .warc or .warc.gz files, such as wget --warc-file writes";
                return Err(ConfigError::from(Problem::new(format_args!("{error:#}")).help(help)).into());
            }
        }
        Ok(input)
    }

    /// Takes the archive of the run numbered `wanted`, or else that of `latest` or the nearest run before it.
    fn from_stored_run(latest: Option<StoredRun>, wanted: Option<u32>) -> Result<Self> {
        let Some(latest) = latest else { return Err(no_archive(wanted)) };
        let Some(source) = latest.latest_with_archive()? else { return Err(no_archive(wanted)) };
        let number = source.run().number;
        if wanted.is_some_and(|wanted| wanted != number) {
            return Err(no_archive(wanted));
        }

        if source.run().stats.reused > 0 {
            let message = format!("run {number} reused pages of earlier runs, so its archive holds only a part of it");
            let help = "run the crawl, which reads a page again if its plugins have changed; or choose another --run";
            return Err(ConfigError::from(Problem::new(message).help(help)).into());
        }

        let mut files = source.runs().archive(number)?;
        for (path, _) in files.extract_if(.., |(path, _)| !path.exists()) {
            tracing::warn!("{} is gone, so its pages are left out", path.display());
        }
        // A later crawl is no baseline, since its records also differ because the site has changed.
        let baseline = if latest.run().is_replay { latest } else { source.clone() };
        Ok(Self { files, name: format!("the archive of run {number}"), source: Some(source), baseline: Some(baseline) })
    }
}

fn is_from(record: &Record, plugin: &str) -> Result<bool> {
    Ok(fields::plugin(&fields::parse(&record.json)?) == plugin)
}

fn cannot_replay_survey() -> anyhow::Error {
    let message = "a survey cannot be replayed, since an archive does not hold its look-ups";
    let help = "run the survey again; to replay only the plugins, use --diff, or a config with no [survey]";
    ConfigError::from(Problem::new(message).help(help)).into()
}

fn no_archive(wanted: Option<u32>) -> anyhow::Error {
    let message = match wanted {
        Some(number) => format!("run {number} has no archive to replay"),
        None => "no run has an archive to replay".to_owned(),
    };
    let help = "crawl with archive = true under [crawl], or name WARC files";
    ConfigError::from(Problem::new(message).help(help)).into()
}
