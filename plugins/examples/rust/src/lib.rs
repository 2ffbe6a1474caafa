//! Pages through a shop's category, and emits each product with its category and its position in the listing.

use scrape_plugin_sdk::hooks::{Failure, hook};
use scrape_plugin_sdk::prelude::*;

/// The fields that only the listing has. They travel as the context of the request for the product's page.
#[derive(Serialize, Deserialize)]
struct ListingFields {
    category: String,
    position: usize,
}

#[derive(Serialize)]
struct Product {
    name: Option<String>,
    price: Option<f64>,
    #[serde(flatten)]
    listing: ListingFields,
}

#[extractor]
fn extract(page: &Page, out: &Output) -> Result<()> {
    if let Some(listing) = page.context()? {
        let price = parse_price(&page.text_of(".price")?);
        return out.emit("product", &Product { name: Some(page.text_of("h1")?), price, listing });
    }
    for (position, link) in (1..).zip(page.select(".card a[href]")?) {
        let listing = ListingFields { category: page.text_of("h1")?, position };
        let url = link.attr("href").unwrap_or_default();
        // The context comes back as `page.context()` when the product's page is extracted.
        out.follow(Request::get(&url).context(&listing)?);
    }

    if let Some(next_link) = page.select_first("a[rel=next]")?
        && let Some(url) = next_link.attr("href")
    {
        out.follow(url);
    }
    Ok(())
}

/// Keeps a product whose own page is lost, with what the listing said of it.
#[hook]
fn failed(failure: &Failure, out: &Output) -> Result<()> {
    let Ok(listing) = ListingFields::deserialize(&failure.context) else { return Ok(()) };
    out.emit("product", &Product { name: None, price: None, listing })
}

#[cfg(test)]
mod tests {
    use scrape_plugin_sdk::testing::TestPage;

    use super::*;

    #[test]
    fn the_listings_fields_reach_the_product_record() -> Result<()> {
        let listing = "<base href=/shop/><h1>tea</h1><li class=card><a href=1></a><li class=card><a href=2></a>";
        let second = TestPage::new(listing).url("https://a.example/").run(extract)?.requests.remove(1);
        assert_eq!(second.url, "https://a.example/shop/2");

        let found = TestPage::new("<h1>Assam</h1><p class=price>4,50 €").context(&second.context).run(extract)?;
        let expected = json!({ "name": "Assam", "price": 4.5, "category": "tea", "position": 2, "_kind": "product" });
        assert_eq!(found.records, [expected]);
        Ok(())
    }
}
