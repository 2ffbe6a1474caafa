//! The scraping engine behind the `engine` command. Its interface is the command line, the config and the WIT; this
//! library has no API but [`main`]. `docs/architecture.md` shows how the modules fit together.

mod authoring;
mod cli;
mod console;
mod crawl;
mod demo;
mod journal;
mod monitor;
mod net;
mod output;
mod reload;
mod replay;
mod report;
mod server;
mod status;
mod store;
mod survey;

pub use cli::main;
