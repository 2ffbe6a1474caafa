package scrape

import (
	"maps"
	"slices"
)

// An Output collects one call's results. The engine keeps them only if the call succeeds.
type Output struct {
	handle uint32
}

// A Priority is the place of a request in its host's queue.
type Priority int

// A request has the priority of a link unless it sets another.
const (
	Normal Priority = iota
	High
	Low
)

// A Request obeys the same scope, robots rules, rate and limits as a link.
type Request struct {
	// URL may be relative to the page.
	URL string
	// Method is GET by default, or POST if there is a body.
	Method string
	// Headers override the content type that JSON implies.
	Headers map[string]string
	// Body is sent as it is.
	Body []byte
	// JSON is a value to send as JSON, in place of Body.
	JSON any
	// Context is a value that comes back, as JSON, with the response or the failure.
	Context any
	// Priority is the request's place in its host's queue.
	Priority Priority
}

// Emit adds a record, such as a struct or a map, in which no field's name starts with "_". The kind names its type.
func (out *Output) Emit(kind string, record any) error {
	text, err := toJSON(record)
	if err == nil {
		outputEmit(out.handle, valid(kind), text)
	}
	return err
}

// Follow queues a request. It fails only if the request's JSON or Context cannot be written as JSON.
func (out *Output) Follow(request Request) error {
	handle := newRequest(valid(request.URL))
	// The engine numbers the priorities from the highest.
	requestSetPriority(handle, map[Priority]uint32{High: 0, Normal: 1, Low: 2}[request.Priority])

	if request.JSON != nil {
		text, err := toJSON(request.JSON)
		if err != nil {
			return err
		}
		request.Body = []byte(text)
		requestSetHeader(handle, "content-type", "application/json")
	}
	if request.Body != nil {
		requestSetMethod(handle, "POST")
		requestSetBody(handle, bytesAsString(request.Body))
	}
	if request.Method != "" {
		requestSetMethod(handle, valid(request.Method))
	}
	for _, name := range slices.Sorted(maps.Keys(request.Headers)) {
		requestSetHeader(handle, valid(name), valid(request.Headers[name]))
	}
	if request.Context != nil {
		text, err := toJSON(request.Context)
		if err != nil {
			return err
		}
		requestSetContext(handle, text)
	}
	outputFollow(out.handle, handle)
	return nil
}
