//! A plugin for the tests that has every hook. plugin.js, beside this folder, says what each does.

use scrape_plugin_sdk::hooks::*;
use scrape_plugin_sdk::prelude::*;
use scrape_plugin_sdk::signing::{from_base64, hmac_sha256, sha256, to_base64, to_hex};
use scrape_plugin_sdk::{Locale, parse_date};
use serde_json::Value;

#[hook]
fn start(out: &Output) -> Result<()> {
    let config: Value = config()?;
    out.follow(Request::post(config["url"].as_str().unwrap_or_default()).body("é").header("X-Own", "own"));
    Ok(())
}

#[hook]
fn prepare(request: &Attempt) -> Result<Headers> {
    let key = from_base64("SmVmZQ").unwrap_or_default();
    let own = request.headers.iter().find(|(name, _)| name == "x-own").map_or("-", |(_, value)| value);
    let seen = format!("{} {own} {} {}", request.method, to_base64(sha256(&request.body)), &request.now[..2]);
    Ok(vec![("X-Signed".to_owned(), to_hex(hmac_sha256(key, &request.url))), ("X-Seen".to_owned(), seen)])
}

#[hook]
fn judge(page: &Page) -> Result<Verdict> {
    Ok(match page.text_of("title")?.as_str() {
        "wait" => Verdict::Retry,
        "soft 404" => Verdict::Reject,
        _ => Verdict::Accept,
    })
}

#[hook]
fn filter_link(link: &Link) -> Result<LinkAction> {
    if link.rel == "old" {
        return Ok(LinkAction::Replace(format!("{}new-{}", link.from, link.depth)));
    }
    Ok(if link.text == "Sold out" { LinkAction::Skip } else { LinkAction::Keep })
}

#[extractor]
fn extract(page: &Page, out: &Output) -> Result<()> {
    if page.depth() > 0 {
        return Ok(());
    }
    for form in page.select("form")? {
        let query = page.input().map_or("no row".to_owned(), |row| row["q"].clone());
        let values = json!({ "q": query, "n": 2, "used": true, "in": ["a", "b"] });
        out.follow(Request::form(&form, &values)?.header("X-Own", "form"));
    }
    let records: Vec<Value> = page.extract("builtin:select", &json!({ "fields": { "heading": "title" } }))?;
    out.follow(Request::get("/lost").context(&json!({ "rank": 7 }))?);
    out.emit("built", &records[0])
}

#[hook]
fn transform(mut record: Record) -> Result<Vec<Record>> {
    let title = record["title"].as_str().unwrap_or_default().to_owned();
    match title.as_str() {
        "drop" => Ok(Vec::new()),
        "twice" => Ok(vec![record.clone(), record]),
        "throw" => Err(Error::new("thrown on purpose")),
        _ if title.starts_with('"') => {
            record.insert("title".to_owned(), json!("read"));
            record.insert("was".to_owned(), json!(title));
            record.insert("price".to_owned(), json!(parse_price(&title)));
            record.insert("number".to_owned(), json!(Locale::new("de").and_then(|de| de.parse_number(&title))));
            record.insert("date".to_owned(), json!(parse_date(&title, Some("en-US"))));
            Ok(vec![record])
        }
        _ => Ok(vec![record]),
    }
}

#[hook]
fn failed(failure: &Failure, out: &Output) -> Result<()> {
    out.emit("lost", &json!({ "error": failure.error, "status": failure.status, "context": failure.context }))
}
