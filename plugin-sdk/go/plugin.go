// Package scrape lets you write a plugin for the scraping engine. Give its functions to Register from an init function.
//
// Each call gets a fresh instance of the plugin, so nothing in memory reaches the next call.
package scrape

import "encoding/json"

// A Plugin is the functions that the engine calls. It needs at least one besides Check. A function that returns an
// error or panics fails its call.
type Plugin struct {
	// Check finds the mistakes in the config before the crawl.
	Check func() []Problem
	// Start is called once for each run. Its requests are seeds.
	Start func(out *Output) error
	// Prepare is called before each attempt, and returns the headers to add.
	Prepare func(request Attempt) (map[string]string, error)
	// Judge is called before a page's links and records are read.
	Judge func(page *Page) (Verdict, error)
	// FilterLink returns the URL to follow: the link's own to keep it, another to replace it, or "" to drop it.
	FilterLink func(link Link) (string, error)
	// Extract reads one page.
	Extract func(page *Page, out *Output) error
	// Transform is given each record of the plugins above this one, and returns those that take its place.
	Transform func(record Record) ([]Record, error)
	// Failed is called when a request has failed for good or is barred.
	Failed func(failure Failure, out *Output) error
}

var registered Plugin

// Register makes these the plugin's functions.
func Register(plugin Plugin) {
	registered = plugin
}

// Config reads the plugin's config table into the value that target points to.
func Config(target any) error {
	hostConfig(area())
	return json.Unmarshal([]byte(returned[span]().String()), target)
}

// A Level is the severity of a log line.
type Level uint32

// A crawl does not show Debug lines.
const (
	Debug Level = iota
	Info
	Warn
	Error
)

// Log shows a line to the user. So does printing one.
func Log(level Level, message string) {
	hostLog(uint32(level), valid(message))
}

// A Problem is one mistake in the config.
type Problem struct {
	// Path is the keys that lead to the wrong value, so that the engine can show its line.
	Path []string
	// Message says what is wrong.
	Message string
	// Help is a likely fix, or is empty.
	Help string
}

// An Attempt is a request that is about to be sent.
type Attempt struct {
	// URL is the request's URL.
	URL string
	// Method is in upper case.
	Method string
	// Body may be empty.
	Body []byte
	// Headers are those that a plugin set when it made the request, with their names in lower case.
	Headers []Pair
	// Context is the JSON of the request's context, or nil.
	Context json.RawMessage
	// Now is the current time, in RFC 3339 form and UTC.
	Now string
	// UnixMillis is the same time, in milliseconds since 1970.
	UnixMillis int64
}

// A Verdict says what becomes of a response.
type Verdict uint8

// A response is read, or its request is tried again, or it is logged with the error "rejected".
const (
	Accept Verdict = iota
	Retry
	Reject
)

// A Link is one that the crawl would follow.
type Link struct {
	// URL is absolute, and has no fragment.
	URL string
	// Text is the link's text, or else the alt of its image. It may be empty.
	Text string
	// Rel is the rel attribute, which is empty if there is none.
	Rel string
	// From is the URL of the page that has the link.
	From string
	// Depth is the depth that the link leads to.
	Depth int
}

// A Failure is a request that has failed for good, or that the crawl's rules bar.
type Failure struct {
	// URL is the one that was requested, before redirects.
	URL string
	// Error is the page log's name for the error, such as "http", or the rule that bars it, such as "off_site".
	Error string
	// Status is that of the last response, or 0 if there was none.
	Status int
	// Context is the JSON of the request's context, or nil.
	Context json.RawMessage
}
