use scrape_plugin_sdk::prelude::*;

#[derive(Serialize)]
struct Summary {
    title: String,
}

/// The engine calls this once for each page. `cargo doc -p scrape-plugin-sdk --open` shows all that it can do.
#[extractor]
fn extract(page: &Page, out: &Output) -> Result<()> {
    out.emit("page", &Summary { title: page.text_of("title")? })
}

#[cfg(test)]
mod tests {
    use scrape_plugin_sdk::testing::TestPage;

    use super::*;

    #[test]
    fn it_reads_the_title() -> Result<()> {
        let found = TestPage::new("<title>Tea &amp; coffee</title>").run(extract)?;
        assert_eq!(found.records[0]["title"], "Tea & coffee");
        Ok(())
    }
}
