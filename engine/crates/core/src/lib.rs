//! The parts of the scraping engine that need no network, runtime or database: configs, the frontier, crawling policy,
//! and reading pages, sitemaps and archives.
//!
//! This crate is an internal part of `scrape-engine`. Its interface may change in any release.

pub mod archive;
pub mod charset;
pub mod compare;
pub mod config;
pub mod disk;
pub mod file_name;
pub mod frontier;
pub mod html;
pub mod model;
pub mod page;
pub mod policy;
pub mod programs;
pub mod response;
pub mod sitemap;
pub mod text;
pub mod user_file;
