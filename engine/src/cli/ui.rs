//! `engine ui`: the dashboard over stored runs.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use tokio::sync::watch;

use super::{ConfigArguments, signals};
use crate::console;
use crate::server::{self, Crawl, Helm};
use crate::store::StoredRun;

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
pub fn serve(config: &ConfigArguments, wanted: SocketAddr, helm: Option<Helm>) -> Result<()> {
    let listener = match std::net::TcpListener::bind(wanted) {
        Err(_) if wanted.to_string() == USUAL_ADDRESS => std::net::TcpListener::bind((wanted.ip(), 0)),
        bound => bound,
    };
    let listener = listener.with_context(|| format!("the dashboard cannot listen on {wanted}"))?;
    let (name, state) = config.draft()?.locate(crate::net::postgres::check_url)?;
    let url = server::start(
        listener,
        Crawl {
            name,
            runs: crate::store::open_history(&state)?,
            change_fields: config.draft()?.change_fields()?,
            helm,
        },
    )?;
    console::confide(format_args!("The dashboard is at {url}"));
    Ok(())
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    StoredRun::open(&arguments.config.draft()?.locate(crate::net::postgres::check_url)?.1, None)?;
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start the runtime")?;
    let (stop, mut stopped) = watch::channel(None);
    signals::listen(&runtime, stop)?;
    serve(&arguments.config, arguments.address, None)?;
    console::set_quiet(true);
    let reason = *runtime.block_on(stopped.wait_for(Option::is_some))?;
    Ok(signals::exit_code(reason).unwrap_or(0).into())
}
