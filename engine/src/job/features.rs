//! The parts of the engine that a build may leave out. A config that needs a missing part is refused when it is read.

use std::path::Path;

use scrape_core::config::{Config, Destination, Format, Problem, Problems, Target};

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
        if matches!(output.target, Target::File(_, Format::Parquet)) && !cfg!(feature = "parquet") {
            problems.add(Problem::new(format_args!("{} cannot be written: {}", output.target, missing("parquet"))));
        }
    }
}

fn missing(feature: &str) -> String {
    format!("the engine was built without its `{feature}` feature")
}
