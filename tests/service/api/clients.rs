//! Real clients and test suites, run against the server.

use serde_json::json;

use super::{OPEN, Server, site_with, start_server};
use crate::harness::{Workspace, repository, select, tools};

/// Runs a command in which `$SERVER` and `$SITE` are URLs, and `$HERE` is the folder of this file.
fn run_client(workspace: &Workspace, setup: &str, server: &Server, site_url: &str, command: &str) {
    let here = repository().join("tests/service/api");
    workspace.shell(&format!(
        "{setup}; export SERVER=http://{} SITE={site_url} HERE='{}' ENGINE='{}' XDG_CACHE_HOME='{}'
         export no_proxy='*'; {command}",
        server.address,
        here.display(),
        env!("CARGO_BIN_EXE_engine"),
        env!("CARGO_TARGET_TMPDIR"),
    ));
}

/// Does what [`run_client`] does, with a new server and a site of three pages. It does nothing if the tool is missing.
fn run_on_new_server(tool: &str, command: &str) {
    let Some(setup) = tools(tool) else { return };
    let site = site_with(&["/a", "/b"]);
    let workspace = Workspace::empty();
    let server = start_server(&workspace, OPEN);
    run_client(&workspace, &setup, &server, &site.url(""), command);
}

#[test]
fn firecrawls_python_client_and_langchains_loader_work() {
    run_on_new_server("api-clients", "python \"$HERE/firecrawl_client.py\"");
}

#[test]
fn firecrawls_javascript_client_works() {
    // The first folder of the PATH is in the `node_modules` that has the client.
    let command =
        "ln -s \"${PATH%%/.bin:*}\" node_modules; cp \"$HERE/firecrawl_client.mjs\" .; node firecrawl_client.mjs";
    run_on_new_server("firecrawl-js", command);
}

#[test]
fn the_mcp_conformance_scenarios_pass() {
    let command = "for scenario in server-initialize ping tools-list dns-rebinding-protection; do
                       conformance server --url \"$SERVER/mcp\" --scenario $scenario
                   done";
    run_on_new_server("mcp-conformance", command);
}

#[test]
fn schemathesis_finds_nothing() {
    let command = "SCHEMATHESIS_HOOKS=\"$HERE/schemathesis_hooks.py\" \
                   schemathesis --config-file \"$HERE/schemathesis.toml\" run \"$SERVER/openapi.json\"";
    run_on_new_server("schemathesis", command);
}

#[test]
fn an_mcp_client_uses_every_tool_over_stdio_and_over_http() {
    let Some(setup) = tools("api-clients") else { return };
    let site = site_with(&["/p/a", "/p/b"]);
    let workspace = Workspace::new(&site.url("/"), json!({ "plugin": [select(json!({ "name": "h1" }))] }));
    workspace.run();
    site.serve("/p/b", |_| super::article("Woks", &[]).into());
    workspace.run();
    let server = start_server(&workspace, OPEN);

    run_client(&workspace, &setup, &server, &site.url(""), "python \"$HERE/mcp_client.py\"");
}
