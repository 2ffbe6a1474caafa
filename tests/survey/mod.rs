//! `[survey]`, against dnsmasq, nginx, rustls servers and registries of the tests' own.

mod registration;
mod sites;
mod technologies;

use serde_json::{Value, json};

use crate::harness::{Daemon, Trial, free_port, tools};

/// Surveys these sites into out.db. `survey` is that table, and `changes` are to the rest.
fn configure(trial: &Trial, sites: &[String], survey: Value, mut changes: Value) {
    trial.write("sites.txt", sites.join("\n"));
    let rest = json!({ "survey": survey, "plugin": [], "output": [{ "path": "out.db" }], "crawl": { "seeds_file": "sites.txt" } });
    changes.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    changes["http"]["allow_private"] = true.into();
    trial.configure("", changes);
}

#[track_caller]
fn rows(trial: &Trial, sql: &str) -> Value {
    trial.sqlite("out.db", sql).into()
}

/// It has these settings, says that no other name under `.test` exists, and logs to dns.log. Returns its address too.
fn dnsmasq(trial: &Trial, settings: &str) -> Option<(Daemon, String)> {
    let (tools, port) = (tools("dnsmasq")?, free_port());
    let usual = "listen-address=127.0.0.1\nbind-interfaces\nno-resolv\nno-hosts\nlocal=/test/\nlocal=/in-addr.arpa/\nlog-queries";
    trial.write(
        "dns.conf",
        format!("port={port}\nlog-facility={}\n{usual}\n{settings}\n", trial.path("dns.log").display()),
    );
    Some((Daemon::start(trial, &tools, "dnsmasq --no-daemon --conf-file=dns.conf", port), format!("127.0.0.1:{port}")))
}
