package main

import scrape "plugin.local/sdk"

func init() {
	scrape.Register(scrape.Plugin{Extract: extract})
}

// The engine calls this once for each page. `GOOS=wasip1 GOARCH=wasm go doc -all ./sdk` shows all that it can do.
func extract(page *scrape.Page, out *scrape.Output) error {
	return out.Emit("page", scrape.Record{"title": page.TextOf("title")})
}

// Go needs this function, but the engine never calls it.
func main() {}
