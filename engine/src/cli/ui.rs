//! `engine ui`: the dashboard over stored runs. `engine run --ui` starts its dashboard through this module too.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use scrape_sandbox::Sandbox;

use super::ConfigArguments;
use super::console::Console;
use super::signals::Shutdown;
use crate::server::log::LogBuffer;
use crate::server::{self, Crawl};

/// Where the dashboard listens by default. If this port is taken, it listens on any free one.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7700";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,
    /// Where to listen
    #[arg(value_name = "ADDR", value_parser = parse_address, default_value = DEFAULT_ADDRESS)]
    address: SocketAddr,
}

/// Parses an address to listen on. `7700`, `:7700` and `localhost:7700` all mean that port on the loopback interface.
pub fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let without_host = text.strip_prefix("localhost").unwrap_or(text);
    if let Ok(port) = without_host.trim_start_matches(':').parse() {
        return Ok(SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port));
    }
    text.parse().map_err(|_| "write a port, or an address and a port such as 0.0.0.0:7700")
}

/// Starts to serve the dashboard, which goes on until the process ends, and prints its URL.
pub fn serve(address: SocketAddr, crawl: Crawl, console: &Console) -> Result<()> {
    let listener = match TcpListener::bind(address) {
        // Port 0 asks the system for a free port.
        Err(_) if address.to_string() == DEFAULT_ADDRESS => TcpListener::bind((address.ip(), 0)),
        result => result,
    };
    let listener = listener.with_context(|| format!("the dashboard cannot listen on {address}"))?;
    let url = server::start(listener, crawl)?;

    // The URL holds the access token, which must stay out of the log.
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
