//! A polite, crash-safe web scraper whose extractors are sandboxed WebAssembly.
//!
//! This library is what the `engine` command runs. An [`Engine`] holds what all crawls in a process share. A [`Job`] is
//! one crawl, described by a config, and each time that it is started it makes or resumes a run.
//!
//! ```no_run
//! use scrape_engine::{ConfigSource, Engine, EngineOptions, Error, StartMode};
//!
//! async fn crawl() -> Result<(), Error> {
//!     let engine = Engine::new(EngineOptions::default())?;
//!     let job = engine.job(ConfigSource::file("configs/prices.toml"))?;
//!     let report = job.start(StartMode::Resume)?.wait().await?;
//!     println!("run {} has {} records", report.run(), report.counts().records);
//!     Ok(())
//! }
//! ```
//!
//! The engine has its own threads and its own tokio runtime, so its futures can be awaited on any executor. It prints
//! nothing but the records of an output to stdout. Its messages are [`tracing`] events, inside a span named `job`.

// Each module imports only from those that are listed in an earlier group.
mod net;

mod store;

mod monitor;
mod output;
mod reload;

mod pipeline;

mod crawl;
mod demo;
mod replay;
mod survey;

mod job;

mod authoring;
mod report;
mod server;

mod cli;

pub use cli::main;
pub use job::{
    Changes, ConfigError, ConfigSource, Counts, Engine, EngineOptions, Error, History, Job, JobControls, Progress,
    RunHandle, RunReport, ScheduleHandle, ScrapeRequest, ScrapedPage, StartMode,
};
