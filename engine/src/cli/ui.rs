//! `engine ui`: the dashboard over stored runs. `engine run --ui` starts its dashboard through this module too.

use std::ffi::OsString;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use scrape_sandbox::Sandbox;

use super::ConfigArguments;
use super::console::Console;
use super::signals::Shutdown;
use crate::log::LogBuffer;
use crate::server::{self, Crawl, Dashboard, Picker};
use crate::{ConfigSource, Engine, EngineOptions};

/// Where the dashboard listens by default. If this port is taken, it listens on any free one.
const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 7700);

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,
    /// Where to listen [default: 127.0.0.1:7700]
    #[arg(value_name = "ADDR", value_parser = parse_address)]
    address: Option<SocketAddr>,
}

/// Parses an address to listen on. `7700`, `:7700` and `localhost:7700` all mean that port on the loopback interface.
pub fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let without_host = text.strip_prefix("localhost").unwrap_or(text);
    if let Ok(port) = without_host.trim_start_matches(':').parse() {
        return Ok(SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port));
    }
    text.parse().map_err(|_| "write a port, or an address and a port such as 0.0.0.0:7700")
}

/// Moves a config that directly follows `--ui` in front of that flag, where clap does not take it for the address.
pub fn move_config_before_flag(mut words: Vec<OsString>) -> Vec<OsString> {
    let Some(flag_index) = words.iter().position(|word| word == "--ui") else { return words };
    let Some(next_word) = words.get(flag_index + 1) else { return words };

    let is_address = next_word.to_str().is_some_and(|text| parse_address(text).is_ok());
    let path = Path::new(next_word);
    let is_config = path.exists() || path.extension().is_some_and(|extension| extension == "toml");
    if is_config && !is_address {
        words.swap(flag_index, flag_index + 1);
    }
    words
}

/// Listens on the address that the user chose. Only if there is none may the port differ from the one that was tried.
pub fn listen(chosen: Option<SocketAddr>) -> Result<TcpListener> {
    let address = chosen.unwrap_or(DEFAULT_ADDRESS);
    let listener = match TcpListener::bind(address) {
        // Port 0 asks the system for a free port.
        Err(_) if chosen.is_none() => TcpListener::bind((address.ip(), 0)),
        result => result,
    };
    listener.with_context(|| format!("the dashboard cannot listen on {address}"))
}

/// Starts to serve the dashboard, which goes on until the process ends, and prints its URL.
pub fn serve(address: Option<SocketAddr>, crawl: Crawl, console: &Console) -> Result<Dashboard> {
    let listener = listen(address)?;
    let dashboard = server::start(listener, crawl)?;

    // The URL holds the access token, which must stay out of the log.
    console.print_unlogged(&format!("The dashboard is at {}", dashboard.url));
    Ok(dashboard)
}

/// Returns the picker of a crawl's dashboard. The config is read, and an engine is started if there is none, only when a
/// page is opened.
pub fn picker(source: ConfigSource, engine: Option<Engine>) -> Picker {
    Picker::for_crawl(Box::new(move || {
        let engine = engine.clone().map_or_else(|| Engine::new(EngineOptions::default()), Ok)?;
        engine.job(source.clone())?.page_fetcher(1)
    }))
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
        ignore_params: arguments.config.raw_config()?.ignore_params()?,
        plugin_labels: arguments.config.raw_config()?.plugin_labels(),
        job: None,
        sandbox: Sandbox::default(),
        log: LogBuffer::new(),
        picker: picker(arguments.config.source(), None),
    };
    serve(arguments.address, crawl, console)?;
    Ok(runtime.block_on(shutdown.requested()))
}
