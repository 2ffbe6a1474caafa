//! Pages through a shop's category, and joins each product's place in it to the product's own page.

use scrape_plugin_sdk::prelude::*;

/// What only the listing knows. It travels with the request for the product's page.
#[derive(Serialize, Deserialize)]
struct Listed {
    category: String,
    position: usize,
}

#[derive(Serialize)]
struct Product {
    name: String,
    price: Option<f64>,
    #[serde(flatten)]
    listed: Listed,
}

#[extractor]
fn extract(page: &Page, out: &Output) -> Result<()> {
    if let Some(listed) = page.context()? {
        let price = parse_price(&page.text_of(".price")?);
        return out.emit("product", &Product { name: page.text_of("h1")?, price, listed });
    }
    for (position, link) in (1..).zip(page.select(".card a[href]")?) {
        let listed = Listed { category: page.text_of("h1")?, position };
        out.follow(Request::get(&link.attr("href").unwrap_or_default()).context(&listed)?);
    }
    if let Some(next) = page.select_first("a[rel=next]")?.and_then(|link| link.attr("href")) {
        out.follow(next);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use scrape_plugin_sdk::testing::TestPage;

    use super::*;

    #[test]
    fn what_the_listing_says_reaches_the_product() -> Result<()> {
        let listing = "<base href=/shop/><h1>tea</h1><li class=card><a href=1></a><li class=card><a href=2></a>";
        let second = TestPage::new(listing).url("https://a.example/").run(extract)?.requests.remove(1);
        assert_eq!(second.url, "https://a.example/shop/2");

        let found = TestPage::new("<h1>Assam</h1><p class=price>4,50 €").context(&second.context).run(extract)?;
        let wanted = json!({ "name": "Assam", "price": 4.5, "category": "tea", "position": 2, "_kind": "product" });
        assert_eq!(found.records, [wanted]);
        Ok(())
    }
}
