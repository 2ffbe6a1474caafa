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

#![warn(missing_docs, missing_debug_implementations)]
// Reading and exporting stored runs is there for the commands, so much of it is unused without them.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// Each module imports only from those that are listed in an earlier group.
#[cfg(feature = "cli")]
mod log;
mod net;

mod store;

mod monitor;
mod output;
mod reload;
mod revisit;

mod pipeline;
#[cfg(feature = "cli")]
mod selection;

mod crawl;
mod demo;
mod repair;
mod replay;
#[cfg(feature = "survey")]
mod survey;

mod job;

#[cfg(feature = "cli")]
mod learn;
#[cfg(feature = "cli")]
mod service;

#[cfg(feature = "cli")]
mod api;

#[cfg(feature = "cli")]
mod authoring;
#[cfg(feature = "cli")]
mod report;
#[cfg(feature = "cli")]
mod server;

#[cfg(feature = "cli")]
mod cli;

#[cfg(feature = "cli")]
pub use cli::main;
pub use job::{
    Changes, ConfigError, ConfigSource, Counts, Engine, EngineOptions, Error, History, Job, JobControls, Progress,
    RunHandle, RunReport, ScheduleHandle, ScrapeRequest, ScrapedPage, StartMode,
};
pub use monitor::health::{Health, Problem};
