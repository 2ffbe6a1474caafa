package scrape

import (
	"encoding/json"
	"errors"
)

// A Page is one HTTP response. The engine parses its HTML when a plugin first asks for an element.
type Page struct {
	handle uint32
}

// A Pair is a name and its value, such as a header or an attribute.
type Pair struct {
	Name, Value string
}

func toPairs(list span) []Pair {
	var pairs []Pair
	for _, pair := range items[[2]span](list) {
		pairs = append(pairs, Pair{pair[0].String(), pair[1].String()})
	}
	return pairs
}

// URL returns the final URL, after redirects.
func (page *Page) URL() string {
	pageUrl(page.handle, area())
	return returned[span]().String()
}

// RequestedURL returns the URL that was requested, before redirects.
func (page *Page) RequestedURL() string {
	pageRequestedUrl(page.handle, area())
	return returned[span]().String()
}

// FetchedAt returns the time at which the response arrived, in RFC 3339 form and UTC.
func (page *Page) FetchedAt() string {
	pageFetchedAt(page.handle, area())
	return returned[span]().String()
}

// MediaType returns the media type without parameters, such as "text/html".
func (page *Page) MediaType() string {
	pageMediaType(page.handle, area())
	return returned[span]().String()
}

// Text returns the body as text, decoded from its charset.
func (page *Page) Text() string {
	pageText(page.handle, area())
	return returned[span]().String()
}

// Bytes returns the body, decompressed but not decoded.
func (page *Page) Bytes() []byte {
	pageBytes(page.handle, area())
	return items[byte](returned[span]())
}

// JSON parses the body as JSON into the value that target points to.
func (page *Page) JSON(target any) error {
	return json.Unmarshal([]byte(page.Text()), target)
}

// Depth returns the number of links between a seed and this page. A seed has depth 0.
func (page *Page) Depth() int {
	return int(pageDepth(page.handle))
}

// Status returns the HTTP status code.
func (page *Page) Status() int {
	return int(pageStatus(page.handle))
}

// Context returns the JSON of the value that a plugin attached to the request for this page, or nil.
func (page *Page) Context() json.RawMessage {
	pageContext(page.handle, area())
	if context, isPresent := returned[variant]().optionalString(); isPresent {
		return json.RawMessage(context)
	}
	return nil
}

// Input returns the row of an [[input]] that this page stems from, as each column's text by its heading, or nil.
func (page *Page) Input() map[string]string {
	pageInput(page.handle, area())
	text, isPresent := returned[variant]().optionalString()
	if !isPresent {
		return nil
	}
	var row map[string]string
	if err := json.Unmarshal([]byte(text), &row); err != nil {
		// The engine gives a row as an object of strings, so this cannot happen.
		panic(err)
	}
	return row
}

// Header returns the value of the first response header with this name, ignoring case, or an empty string.
func (page *Page) Header(name string) string {
	pageHeader(page.handle, valid(name), area())
	value, _ := returned[variant]().optionalString()
	return value
}

// Headers returns every response header, with its name in lower case. A name may repeat.
func (page *Page) Headers() []Pair {
	pageHeaders(page.handle, area())
	return toPairs(returned[span]())
}

// Responses returns the URL and the text of each JSON response that the page's scripts loaded, if it was rendered.
func (page *Page) Responses() []Pair {
	pageResponses(page.handle, area())
	return toPairs(returned[span]())
}

// Resolve makes a link absolute, against the page's base URL, and reports whether the link is a valid URL.
func (page *Page) Resolve(link string) (string, bool) {
	pageResolve(page.handle, valid(link), area())
	return returned[variant]().optionalString()
}

// Root returns the html element.
func (page *Page) Root() *Element {
	return &Element{pageRoot(page.handle)}
}

// Select returns the descendants that match a CSS selector, in document order. It panics if the selector is invalid.
func (page *Page) Select(css string) []*Element {
	pageSelect(page.handle, valid(css), area())
	return toElements(returned[variant]().ok())
}

// SelectFirst returns the first descendant that matches a CSS selector, or nil. It panics if the selector is invalid.
func (page *Page) SelectFirst(css string) *Element {
	pageSelectFirst(page.handle, valid(css), area())
	return firstMatch(returned[variant]())
}

// TextOf returns the text of the first descendant that matches a CSS selector, or an empty string.
func (page *Page) TextOf(css string) string {
	if found := page.SelectFirst(css); found != nil {
		return found.Text()
	}
	return ""
}

// XPath returns what an XPath 1.0 expression finds. It panics if the expression is invalid.
func (page *Page) XPath(expression string) []Node {
	pageXpath(page.handle, valid(expression), area())
	return toNodes(returned[variant]().ok())
}

// Extract runs a built-in plugin, such as "builtin:product", on this page, and returns its records. The config may be
// nil. The built-in's requests are not made.
func (page *Page) Extract(builtin string, config map[string]any) ([]Record, error) {
	if config == nil {
		config = map[string]any{}
	}
	configJSON, err := toJSON(config)
	if err != nil {
		return nil, err
	}
	pageExtract(page.handle, valid(builtin), configJSON, area())
	result := returned[variant]()
	if result.tag != 0 {
		return nil, errors.New(result.value.String())
	}

	var records []Record
	for _, text := range items[span](result.value) {
		record, _, err := parseRecord(text.String())
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}
