//! `engine ui`: the dashboard over stored runs.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use scrape_sandbox::Sandbox;

use super::ConfigArguments;
use super::console::Console;
use super::signals::Shutdown;
use crate::server::log::LogBuffer;
use crate::server::{self, Crawl};

/// If this port is taken, another is.
pub const USUAL_ADDRESS: &str = "127.0.0.1:7700";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,
    /// Where to listen
    #[arg(value_name = "ADDR", value_parser = address, default_value = USUAL_ADDRESS)]
    address: SocketAddr,
}

pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost").unwrap_or(text).trim_start_matches(':').parse();
    let on_loopback = port.map(|port| SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port));
    on_loopback.or_else(|_| text.parse()).map_err(|_| "write a port, or an address and a port such as 0.0.0.0:7700")
}

/// Serves the dashboard until the process ends, and says where.
pub fn serve(wanted: SocketAddr, crawl: Crawl, console: &Console) -> Result<()> {
    let listener = match std::net::TcpListener::bind(wanted) {
        Err(_) if wanted.to_string() == USUAL_ADDRESS => std::net::TcpListener::bind((wanted.ip(), 0)),
        bound => bound,
    };
    let listener = listener.with_context(|| format!("the dashboard cannot listen on {wanted}"))?;
    let url = server::start(listener, crawl)?;
    // The URL holds the token.
    console.print_unlogged(&format!("The dashboard is at {url}"));
    Ok(())
}

/// Runs the command.
pub fn run(arguments: &Arguments, console: &Console) -> Result<ExitCode> {
    let (name, latest) = arguments.config.stored_run(None)?;
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start the runtime")?;
    let shutdown = Shutdown::listen(runtime.handle())?;

    let crawl = Crawl {
        name,
        runs: latest.runs(),
        change_fields: arguments.config.raw_config()?.change_fields()?,
        job: None,
        sandbox: Sandbox::default(),
        log: LogBuffer::new(),
    };
    serve(arguments.address, crawl, console)?;
    Ok(runtime.block_on(shutdown.requested()))
}
