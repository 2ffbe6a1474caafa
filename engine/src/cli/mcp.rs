//! `engine mcp`: serves the MCP tools to one client, over stdin and stdout.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::serve::CallerArguments;
use super::signals::Shutdown;
use crate::service::Service;
use crate::{Engine, EngineOptions};

#[derive(Args)]
pub struct Arguments {
    /// Config files, or folders of them, whose stored runs the client may read; none is run
    #[arg(value_name = "CONFIG-OR-FOLDER")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    callers: CallerArguments,
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let engine = Engine::new(EngineOptions::default())?;
    let shutdown = Shutdown::listen(engine.runtime())?;
    let api = arguments.callers.api(&engine)?;
    // A client may start the command in any folder, and no later client knows the ids of its crawls.
    let jobs_folder = tempfile::Builder::new().prefix("engine-mcp-").tempdir()?;
    let tools = super::serve::tools(api, Service::read_only(&engine, &arguments.paths)?, jobs_folder.path().into())?;

    let server = tools.server()?;
    engine.runtime().block_on(async {
        let result = tokio::select! {
            result = server.serve_stdio() => result.map(|()| ExitCode::SUCCESS),
            code = shutdown.requested() => Ok(code),
        };
        tools.jobs.shut_down().await;
        result
    })
}
