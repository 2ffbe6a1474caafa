//! The parts of the engine that a build may leave out. A config that needs a missing part is refused when it is read.

use std::path::Path;

use scrape_core::config::{Config, Destination, DownloadTarget, Format, Problem, Problems, S3Url, Target};

use crate::net::s3;

/// Checks a database URL for a config, and returns the database's name without credentials.
#[cfg(feature = "postgres")]
pub fn check_database_url(url: &str, folder: &Path) -> Result<String, String> {
    crate::net::postgres::check_url(url, folder)
}

/// Refuses every database URL.
#[cfg(not(feature = "postgres"))]
pub fn check_database_url(_url: &str, _folder: &Path) -> Result<String, String> {
    Err(missing("postgres"))
}

/// Adds a problem for each other missing part that the config needs.
pub fn check(config: &Config, problems: &Problems) {
    if config.survey.is_some() && !cfg!(feature = "survey") {
        problems.add(Problem::new(format_args!("[survey] cannot be used: {}", missing("survey"))));
    }
    let sends_email = config.notifications.iter().any(|notify| matches!(notify.destination, Destination::Email(_)));
    if sends_email && !cfg!(feature = "email") {
        problems.add(Problem::new(format_args!("[[notify]] cannot send email: {}", missing("email"))));
    }
    for output in &config.outputs {
        let feature = match output.target {
            Target::File(_, Format::Parquet) | Target::S3(_, Format::Parquet) if !cfg!(feature = "parquet") => {
                "parquet"
            }
            Target::File(_, Format::Xlsx) | Target::S3(_, Format::Xlsx) if !cfg!(feature = "xlsx") => "xlsx",
            _ => continue,
        };
        problems.add(Problem::new(format_args!("{} cannot be written: {}", output.target, missing(feature))));
    }
    if let Some(url) = first_s3_url(config).filter(|_| !cfg!(feature = "s3")) {
        problems.add(Problem::new(format_args!("{url} cannot be written: {}", missing("s3"))));
    }
}

/// Adds a problem if a crawl is to write to S3 and has no credentials. Work that does not crawl needs none.
pub fn check_s3_credentials(config: &Config, problems: &Problems) {
    if let Some(url) = first_s3_url(config).filter(|_| !s3::has_credentials()) {
        let help =
            "set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION, and AWS_ENDPOINT_URL for another server";
        problems.add(Problem::new(format_args!("there are no credentials for {url}")).help(help));
    }
}

fn first_s3_url(config: &Config) -> Option<&S3Url> {
    let of_outputs = config.outputs.iter().filter_map(|output| match &output.target {
        Target::S3(url, _) => Some(url),
        _ => None,
    });
    let of_downloads = config.downloads.0.iter().filter_map(|download| match &download.to {
        DownloadTarget::S3(url) => Some(url),
        DownloadTarget::Folder { .. } => None,
    });
    of_outputs.chain(of_downloads).next()
}

fn missing(feature: &str) -> String {
    format!("the engine was built without its `{feature}` feature")
}
