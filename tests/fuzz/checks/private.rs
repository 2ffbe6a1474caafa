//! The parsers that are private to the engine's crate. Their files depend on nothing else in it, so they are compiled
//! here a second time.

use scrape_core::model::fields;

#[path = "../../../engine/src/selection/filter.rs"]
mod filter;
#[path = "../../../engine/src/selection/fold.rs"]
mod fold;
#[path = "../../../engine/src/selection/lookup.rs"]
mod lookup;
#[path = "../../../engine/src/net/postgres/password_file.rs"]
mod password_file;
#[path = "../../../engine/src/net/postgres/url.rs"]
mod postgres_url;
#[path = "../../../engine/src/net/postgres/service_file.rs"]
mod service_file;

/// Checks that a condition for `--where` is either refused with a reason, or can be tried on a row.
pub fn conditions(data: &[u8]) {
    const ROW: &str = r#"{"a":"Décker 27\"","b":9.5,"c":["x",1],"d":null,"e":{"a":"2026-03-01"}}"#;

    match filter::Filter::parse(&String::from_utf8_lossy(data)) {
        Ok(filter) => {
            assert!(filter.fields().next().is_some());
            filter.passes(&fields::parse(ROW).expect("the row is valid JSON"));
        }
        Err(reason) => assert!(!reason.is_empty()),
    }
}

/// Reads the input as a PostgreSQL URL, as a password file and as a service file. No error may show the password.
pub fn postgres(data: &[u8]) {
    const PASSWORD: &str = "5ecret-Word";

    let text = String::from_utf8_lossy(data);
    if let Err(error) = postgres_url::parse(&format!("postgres://me:{PASSWORD}{text}"), |name| name == "user") {
        assert!(!format!("{error:#}").contains(PASSWORD));
    }

    // Only its owner can read a temporary file, as a password file requires.
    let file = tempfile::NamedTempFile::new().expect("a temporary file can be created");
    std::fs::write(&file, data).expect("a temporary file can be written");
    if let Ok(password) = password_file::find(file.path(), ["h", "1", "d", "u"]) {
        assert!(!password.contains(&b'\n'));
    }
    if let Ok(parameters) = service_file::read("s", Some(file.path().to_owned())) {
        assert!(parameters.iter().all(|(name, _)| name != "service"));
    }
}
