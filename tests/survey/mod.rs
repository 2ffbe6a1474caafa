//! Tests of `[survey]`, against dnsmasq, nginx, rustls servers and domain registries that the tests start themselves.

mod registration;
mod sites;
mod tables;
mod technologies;

use serde_json::{Value, json};

use crate::harness::{Daemon, Workspace, free_port, tools};

/// Shell set-up that gives the engine a cache inside the test's folder, in place of the one that all tests share.
const USE_PRIVATE_CACHE: &str = "export XDG_CACHE_HOME=$PWD/cache";

/// The settings that keep dnsmasq on loopback, stop it from asking other servers, and make it log each query.
const DNSMASQ_BASE_SETTINGS: &str = "\
listen-address=127.0.0.1
bind-interfaces
no-resolv
no-hosts
local=/test/
local=/in-addr.arpa/
log-queries";

/// Writes a config that surveys `sites` into `out.db`.
///
/// `survey` is the `[survey]` table, and `overrides` changes the other tables.
fn configure_survey(workspace: &Workspace, sites: &[String], survey: Value, mut overrides: Value) {
    workspace.write("sites.txt", sites.join("\n"));

    overrides["survey"] = survey;
    overrides["plugin"] = json!([]);
    overrides["output"] = json!([{ "path": "out.db" }]);
    overrides["crawl"] = json!({ "seeds_file": "sites.txt" });
    overrides["http"]["allow_private"] = true.into();
    workspace.configure("", overrides);
}

/// Runs a query on `out.db`, and returns an array of rows, each of which is an array.
#[track_caller]
fn rows(workspace: &Workspace, sql: &str) -> Value {
    workspace.sqlite("out.db", sql).into()
}

/// A running dnsmasq. Dropping it stops the server.
struct DnsServer {
    /// The address and port, as `survey.resolvers` takes them.
    address: String,
    _daemon: Daemon,
}

impl DnsServer {
    /// Starts a server with the records in `zone`, which is written as dnsmasq settings.
    ///
    /// The server answers that no other name under `.test` exists, and logs its queries to `dns.log`. Returns `None` if
    /// dnsmasq is not available, in which case the test is skipped.
    fn start(workspace: &Workspace, zone: &str) -> Option<Self> {
        let tools = tools("dnsmasq")?;
        let port = free_port();
        let log_file = workspace.path("dns.log");
        let settings = format!("port={port}\nlog-facility={}\n{DNSMASQ_BASE_SETTINGS}\n{zone}\n", log_file.display());
        workspace.write("dns.conf", settings);

        let daemon = Daemon::start(workspace, &tools, "dnsmasq --no-daemon --conf-file=dns.conf", port);
        Some(Self { address: format!("127.0.0.1:{port}"), _daemon: daemon })
    }
}
