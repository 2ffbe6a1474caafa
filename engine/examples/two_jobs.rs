//! Runs two crawls of the demo shop side by side in one process, and then reads one page on its own.
//!
//! ```sh
//! cargo run --example two_jobs
//! ```

use std::error::Error;
use std::path::Path;

use scrape_engine::{ConfigSource, Engine, EngineOptions, RunReport, ScrapeRequest, StartMode};
use serde_json::json;

/// A config as a file would hold it. Its output and its state go beside the path that it is given.
const PRICES: &str = r#"
[crawl]
seeds = ["http://demo.localhost/"]
discover_sitemaps = true
exclude = ['/cart', '[?&]sort=']

[rate]
per_host = 200

[[plugin]]
path = "builtin:product"
key = "sku"

[[output]]
path = "prices.jsonl"
"#;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let engine = Engine::new(EngineOptions::default())?;

    let (prices, titles) = crawl_side_by_side(&engine, folder.path()).await?;
    println!("prices: {:?}", prices.counts());
    println!("titles: {:?}", titles.counts());
    println!("one product: {}", read_one_product(&engine).await?);
    Ok(())
}

/// Both jobs ask the same host, so together they keep to the lower of their two rates.
async fn crawl_side_by_side(engine: &Engine, folder: &Path) -> Result<(RunReport, RunReport), Box<dyn Error>> {
    let prices = engine.job(ConfigSource::toml(folder.join("prices.toml"), PRICES))?;
    let titles_config = json!({
        "crawl": { "seeds": ["http://demo.localhost/"], "max_pages": 20, "exclude": ["/cart"] },
        "rate": { "per_host": 100 },
        "plugin": [{ "path": "builtin:select", "config": { "fields": { "title": "title" } } }],
        "output": [{ "path": "titles.csv" }],
    });
    let titles = engine.job(ConfigSource::json(folder.join("titles.json"), titles_config))?;

    // Each run goes on by itself from here.
    let prices_run = prices.start(StartMode::Resume)?;
    let titles_run = titles.start(StartMode::Resume)?;

    let mut progress = prices_run.progress();
    while progress.changed().await.is_ok() {
        println!("{} has {} records so far", prices.name(), progress.borrow().counts().records);
    }
    Ok((prices_run.wait().await?, titles_run.wait().await?))
}

async fn read_one_product(engine: &Engine) -> Result<serde_json::Value, Box<dyn Error>> {
    // The demo shop is on this machine, which a scraped URL may reach only if the config allows it.
    let config = json!({ "http": { "allow_private": true }, "plugin": [{ "path": "builtin:product" }] });
    let request = ScrapeRequest::new("http://demo.localhost/p/1", ConfigSource::json("product.json", config));
    let page = engine.scrape(request).await?;
    Ok(page.records.into_iter().next().ok_or("the page has no product")?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_runs() {
        main().unwrap();
    }

    #[tokio::test]
    async fn the_example_gets_every_product_and_keeps_to_its_page_limit() {
        let folder = tempfile::tempdir().unwrap();
        let engine = Engine::new(EngineOptions::default()).unwrap();

        let (prices, titles) = crawl_side_by_side(&engine, folder.path()).await.unwrap();
        assert_eq!(prices.counts().records, 240);
        assert_eq!(titles.counts().fetched + titles.counts().failed, 20);
        assert_eq!(read_one_product(&engine).await.unwrap()["name"], "Classic Kettle");
    }
}
