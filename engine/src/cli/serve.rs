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
use crate::api::jobs::Jobs;
use crate::api::mcp::Tools;
use crate::api::{Api, Settings};
use crate::server::{self, Auth};
use crate::service::Service;
use crate::{Engine, EngineOptions};

/// Where the crawls and batches of callers are stored, from the folder that the server is started in.
const JOBS_FOLDER: &str = ".engine/api-jobs";

#[derive(Args)]
pub struct Arguments {
    /// Config files, or folders of them
    #[arg(value_name = "CONFIG-OR-FOLDER", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Where to listen; any address but loopback needs ENGINE_TOKEN [default: 127.0.0.1:7700]
    #[arg(long, value_name = "ADDR", value_parser = ui::parse_address)]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    callers: CallerArguments,
    /// Show only warnings and errors
    #[arg(long, short)]
    pub quiet: bool,
}

/// The flags for the requests of callers, which `engine mcp` has too.
#[derive(Args)]
pub struct CallerArguments {
    /// Set a key of http, rate, retry, site or browser for the requests that come through the API or MCP
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl CallerArguments {
    /// Checks the flags, and returns what answers callers.
    pub fn api(&self, engine: &Engine) -> Result<Arc<Api>> {
        Ok(Api::new(engine, Settings::new(&self.set)?)?)
    }
}

/// Opens the jobs of callers in `jobs_folder`, and returns all that callers can use.
pub fn tools(api: Arc<Api>, service: Arc<Service>, jobs_folder: PathBuf) -> Result<Tools> {
    Ok(Tools { jobs: Jobs::open(&api, &service, jobs_folder)?, api, service })
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    // No crawl starts unless the server has its address.
    let listener = ui::listen(arguments.listen)?;
    let auth = Auth::for_service(listener.local_addr()?)?;
    let url = auth.url();
    let engine = Engine::new(EngineOptions::default())?;
    let shutdown = Shutdown::listen(engine.runtime())?;
    let api = arguments.callers.api(&engine)?;

    let service = Service::start(&engine, &arguments.paths)?;
    let start_server = || {
        let tools = tools(api, Arc::clone(&service), JOBS_FOLDER.into())?;
        server::service::start(listener, auth, tools.clone())?;
        anyhow::Ok(tools)
    };
    let tools = start_server().inspect_err(|_| engine.runtime().block_on(service.shut_down()))?;
    tracing::info!("Serving {} at {url}", counted(service.crawl_count() as u64, "crawl"));

    Ok(engine.runtime().block_on(async {
        let code = shutdown.requested().await;
        tokio::join!(service.shut_down(), tools.jobs.shut_down());
        code
    }))
}
