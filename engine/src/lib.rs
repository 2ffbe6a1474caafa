//! The scraping engine behind the `engine` command. Its interface is the command line, the config and the WIT; this
//! library has no API but [`main`]. `docs/architecture.md` shows how the modules fit together.

mod archive;
mod authoring;
mod charset;
mod cli;
mod compare;
mod config;
mod console;
mod crawl;
mod demo;
mod disk;
mod fetch;
mod frontier;
mod html;
mod journal;
mod login;
mod model;
mod monitor;
mod output;
mod page;
mod plugin;
mod policy;
mod postgres;
mod render;
mod replay;
mod report;
mod response;
mod scratch;
mod sitemap;
mod status;
mod store;
mod survey;
mod swap;
mod text;
mod tls;
mod ui;
mod watch;

pub use cli::main;
