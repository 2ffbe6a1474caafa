// Pages through a shop's category, and emits each product with its category and its position in the listing.
package main

import (
	"encoding/json"

	scrape "plugin.local/sdk"
)

// listingFields are those that only the listing has. They travel as the context of the request for the product's page.
type listingFields struct {
	Category string `json:"category"`
	Position int    `json:"position"`
}

type product struct {
	Name  *string  `json:"name"`
	Price *float64 `json:"price"`
	listingFields
}

func init() {
	scrape.Register(scrape.Plugin{Extract: extract, Failed: failed})
}

func extract(page *scrape.Page, out *scrape.Output) error {
	heading := page.TextOf("h1")
	if context := page.Context(); context != nil {
		return emitProduct(page, heading, context, out)
	}

	for index, link := range page.Select(".card a[href]") {
		url, _ := link.Attr("href")
		context := listingFields{Category: heading, Position: index + 1}
		if err := out.Follow(scrape.Request{URL: url, Context: context}); err != nil {
			return err
		}
	}

	if next := page.SelectFirst("a[rel=next][href]"); next != nil {
		url, _ := next.Attr("href")
		return out.Follow(scrape.Request{URL: url})
	}
	return nil
}

func emitProduct(page *scrape.Page, name string, context json.RawMessage, out *scrape.Output) error {
	record := product{Name: &name}
	if err := json.Unmarshal(context, &record.listingFields); err != nil {
		return err
	}
	if price, isFound := scrape.ParsePrice(page.TextOf(".price"), ""); isFound {
		record.Price = &price
	}
	return out.Emit("product", record)
}

// failed keeps a product whose own page is lost, with what the listing said of it.
func failed(failure scrape.Failure, out *scrape.Output) error {
	if failure.Context == nil {
		return nil
	}
	var record product
	if err := json.Unmarshal(failure.Context, &record.listingFields); err != nil {
		return err
	}
	return out.Emit("product", record)
}

func main() {}
