//! `engine serve`: runs many crawls on their schedules, and serves their dashboard and routes, until it is stopped.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use scrape_core::text::counted;

use super::signals::Shutdown;
use super::ui;
use crate::server::{self, Auth};
use crate::service::Service;
use crate::{Engine, EngineOptions};

#[derive(Args)]
pub struct Arguments {
    /// Config files, or folders of them
    #[arg(value_name = "CONFIG-OR-FOLDER", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Where to listen; any address but loopback needs ENGINE_TOKEN [default: 127.0.0.1:7700]
    #[arg(long, value_name = "ADDR", value_parser = ui::parse_address)]
    listen: Option<SocketAddr>,
    /// Show only warnings and errors
    #[arg(long, short)]
    pub quiet: bool,
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    // No crawl starts unless the server can.
    let listener = ui::listen(arguments.listen)?;
    let auth = Auth::for_service(listener.local_addr()?)?;
    let url = auth.url();
    let engine = Engine::new(EngineOptions::default())?;
    let shutdown = Shutdown::listen(engine.runtime())?;

    let service = Service::start(&engine, &arguments.paths)?;
    server::service::start(listener, auth, Arc::clone(&service))?;
    tracing::info!("Serving {} at {url}", counted(service.crawl_count() as u64, "crawl"));

    Ok(engine.runtime().block_on(async {
        let code = shutdown.requested().await;
        service.shut_down().await;
        code
    }))
}
