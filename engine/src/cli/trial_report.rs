//! Prints what plugins have made of a page in `engine try`: the records on stdout, and the rest as messages.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use scrape_core::compare::Row;
use scrape_core::text::{self, clip, counted};
use serde_json::Value;

use super::errors::report_error;
use crate::authoring::{FixtureOutput, Trial};
use crate::output;

/// How many requests are listed, and how many links.
const MAX_LISTED: usize = 20;
/// The width that a listed request or link is clipped to.
const MAX_WIDTH: usize = 300;

/// What a trial prints on stdout.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Printed {
    /// The records. The first few requests are shown as messages.
    #[default]
    Records,
    /// Every request, each with its method.
    Requests,
    /// The `markdown` of the records, and no message unless a plugin has failed.
    Markdown,
}

/// Prints a trial that took `elapsed`, and returns the status to exit with.
pub fn report(trial: &Trial, printed: Printed, elapsed: Duration) -> Result<ExitCode> {
    match printed {
        Printed::Records => io::stdout().write_all(&output::to_json_lines(&trial.records))?,
        Printed::Requests => print_requests(&trial.output)?,
        Printed::Markdown => return print_markdown(trial).map(|()| ExitCode::SUCCESS),
    }
    let mut code = ExitCode::SUCCESS;
    for failure in &trial.failures {
        code = report_error(&anyhow!(failure.detail.clone()));
    }

    let FixtureOutput { records, requests, verdict, links, request_headers, seeds } = &trial.output;
    if !request_headers.is_empty() {
        // The values may be secrets.
        let names: Vec<&str> = request_headers.keys().map(String::as_str).collect();
        tracing::info!("It would add these headers to the request: {}", clip(&names.join(", "), MAX_WIDTH));
    }
    if let Some(verdict) = verdict {
        tracing::info!("It would {verdict} this page.");
    }
    for link in links.iter().take(MAX_LISTED) {
        tracing::info!("{}", clip(&describe_link(link), MAX_WIDTH));
    }
    if links.len() > MAX_LISTED {
        tracing::info!("It would drop or rewrite {} in all.", counted(links.len() as u64, "link"));
    }
    let listed_count = if printed == Printed::Requests { 0 } else { MAX_LISTED };
    for request in seeds.iter().chain(requests).take(listed_count) {
        let json = Value::from(request.clone()).to_string();
        tracing::info!("It would request {}", clip(&json, MAX_WIDTH));
    }

    if code == ExitCode::SUCCESS {
        let records = counted(records.len() as u64, "record");
        let requests = counted((seeds.len() + requests.len()) as u64, "request");
        tracing::info!("{records} and {requests}, in {}.", text::duration(elapsed));
    }
    Ok(code)
}

fn print_requests(output: &FixtureOutput) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    for request in output.seeds.iter().chain(&output.requests) {
        let mut request = request.clone();
        request.entry("method").or_insert_with(|| "GET".into());
        writeln!(stdout, "{}", Value::from(request))?;
    }
    Ok(())
}

fn print_markdown(trial: &Trial) -> Result<()> {
    if let Some(failure) = trial.failures.first() {
        bail!("{}", failure.detail);
    }
    let texts = trial.output.records.iter().filter_map(|record| record.get("markdown")?.as_str());
    let texts: Vec<&str> = texts.filter(|text| !text.is_empty()).collect();
    if texts.is_empty() {
        bail!("the page has no text to read; if scripts build it, add --render");
    }
    writeln!(io::stdout(), "{}", texts.join("\n\n"))?;
    Ok(())
}

fn describe_link(link: &Row) -> String {
    let url = link["url"].as_str().unwrap_or_default();
    match link["follow"].as_str() {
        Some(replacement) => format!("It would follow {replacement} in place of {url}"),
        None => format!("It would drop the link {} to {url}", link["text"]),
    }
}
