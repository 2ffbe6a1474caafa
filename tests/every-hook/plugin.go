// A plugin for the tests that has every hook. plugin.js says what each does.
package main

import (
	"errors"
	"fmt"
	"strings"

	scrape "plugin.local/sdk"
)

func init() {
	scrape.Register(scrape.Plugin{
		Start: start, Prepare: prepare, Judge: judge, FilterLink: filterLink,
		Extract: extract, Transform: transform, Failed: failed,
	})
}

func start(out *scrape.Output) error {
	var config struct{ URL string }
	if err := scrape.Config(&config); err != nil {
		return err
	}
	return out.Follow(scrape.Request{URL: config.URL, Body: []byte("é"), Headers: map[string]string{"X-Own": "own"}})
}

func prepare(request scrape.Attempt) (map[string]string, error) {
	own := "-"
	for _, header := range request.Headers {
		if header.Name == "x-own" {
			own = header.Value
		}
	}
	key, _ := scrape.FromBase64("SmVmZQ")
	hash := scrape.ToBase64(scrape.SHA256(request.Body))
	return map[string]string{
		"X-Signed": fmt.Sprintf("%x", scrape.HMACSHA256(key, []byte(request.URL))),
		"X-Seen":   fmt.Sprintf("%s %s %s %s", request.Method, own, hash, request.Now[:2]),
	}, nil
}

func judge(page *scrape.Page) (scrape.Verdict, error) {
	return map[string]scrape.Verdict{"wait": scrape.Retry, "soft 404": scrape.Reject}[page.TextOf("title")], nil
}

func filterLink(link scrape.Link) (string, error) {
	if link.Rel == "old" {
		return fmt.Sprintf("%snew-%d", link.From, link.Depth), nil
	}
	if link.Text == "Sold out" {
		return "", nil
	}
	return link.URL, nil
}

func extract(page *scrape.Page, out *scrape.Output) error {
	if page.Depth() > 0 {
		return nil
	}
	// This keeps the collector busy while the engine is asking for memory.
	large := strings.Repeat("é", 1<<18)
	for range 20 {
		if decoded, _ := scrape.FromBase64(scrape.ToBase64([]byte(large))); string(decoded) != large {
			return errors.New("a large string was damaged")
		}
	}

	for _, form := range page.Select("form") {
		query := "no row"
		if row := page.Input(); row != nil {
			query = row["q"]
		}
		values := map[string]any{"q": query, "n": 2, "used": true, "in": []string{"a", "b"}}
		submission := scrape.Submission{Values: values, Headers: map[string]string{"X-Own": "form"}}
		if err := out.Submit(form, submission); err != nil {
			return err
		}
	}

	records, err := page.Extract("builtin:select", map[string]any{"fields": map[string]string{"heading": "title"}})
	if err != nil {
		return err
	}
	return errors.Join(
		out.Follow(scrape.Request{URL: "/lost", Context: map[string]int{"rank": 7}}),
		out.Emit("built", records[0]),
	)
}

func transform(record scrape.Record) ([]scrape.Record, error) {
	title := record["title"].(string)
	switch {
	case title == "drop":
		return nil, nil
	case title == "twice":
		return []scrape.Record{record, record}, nil
	case title == "throw":
		return nil, errors.New("thrown on purpose")
	case strings.HasPrefix(title, `"`):
		record["title"] = "read"
		record["was"] = title
		record["price"], _ = scrape.ParsePrice(title, "")
		record["number"], _ = scrape.ParseNumber(title, "de")
		record["date"], _ = scrape.ParseDate(title, "en-US")
	}
	return []scrape.Record{record}, nil
}

func failed(failure scrape.Failure, out *scrape.Output) error {
	return out.Emit("lost", scrape.Record{"error": failure.Error, "status": failure.Status, "context": failure.Context})
}

func main() {}
