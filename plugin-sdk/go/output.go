package scrape

import (
	"errors"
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

// A Submission says how a form is filled in. Its Headers, Context and Priority are those of a Request.
type Submission struct {
	// Values are the fields to fill in. A string or a number replaces a field's value, a slice gives it several, a bool
	// checks or unchecks a box, and nil leaves the field out.
	Values   map[string]any
	Headers  map[string]string
	Context  any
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
	return out.queue(handle, request)
}

// Submit queues the request that a browser makes when a form is submitted, with its hidden fields. It fails if the
// element is not a form, or if the form's action is not an HTTP or HTTPS URL.
func (out *Output) Submit(form *Element, submission Submission) error {
	if form == nil {
		return errors.New("there is no form to submit")
	}
	values, err := toJSON(submission.Values)
	if err != nil {
		return err
	}

	elementFormRequest(form.handle, values, area())
	result := returned[variant]()
	if result.tag != 0 {
		return errors.New(result.value.String())
	}
	options := Request{Headers: submission.Headers, Context: submission.Context, Priority: submission.Priority}
	return out.queue(result.value.address, options)
}

// queue gives the engine's request the headers, context and priority of request, and hands it to the engine.
func (out *Output) queue(handle uint32, request Request) error {
	// The engine numbers the priorities from the highest.
	requestSetPriority(handle, map[Priority]uint32{High: 0, Normal: 1, Low: 2}[request.Priority])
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
