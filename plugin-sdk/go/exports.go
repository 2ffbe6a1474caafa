package scrape

// This file has the functions that the engine calls, which wit/plugin.wit documents. Each passes its arguments on to
// the registered function, and returns the address of its result.

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"unsafe"
)

// The cases of the WIT's link-action.
const (
	keepLink = iota
	skipLink
	replaceLink
)

// call runs some of the author's code, and returns its value, its error or its panic as a result.
func call(work func() (span, error)) (result variant) {
	defer func() {
		if reason := recover(); reason != nil {
			result = variant{1, stringSpan(fmt.Sprintf("panic: %v%s", reason, panicLocation()))}
		}
	}()
	value, err := work()
	if err != nil {
		return variant{1, stringSpan(err.Error())}
	}
	return variant{0, value}
}

// panicLocation returns the innermost place in the author's main package, such as " (plugin.go:12)", if there is one.
func panicLocation() string {
	var callers [64]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	for {
		frame, hasMore := frames.Next()
		if strings.HasPrefix(frame.Function, "main.") {
			return fmt.Sprintf(" (%s:%d)", path.Base(frame.File), frame.Line)
		}
		if !hasMore {
			return ""
		}
	}
}

// give puts an export's result where the engine will read it, and returns that address.
func give[T any](result T) unsafe.Pointer {
	*(*T)(area()) = result
	return area()
}

func optionalJSON(isPresent bool, text span) json.RawMessage {
	if !isPresent {
		return nil
	}
	return items[byte](text)
}

//go:wasmexport scrape:plugin/manifest@1.1.0#functions
func exportFunctions() unsafe.Pointer {
	var names []span
	for name, isDefined := range map[string]bool{
		"start":        registered.Start != nil,
		"prepare":      registered.Prepare != nil,
		"judge":        registered.Judge != nil,
		"filter-links": registered.FilterLink != nil,
		"extract":      registered.Extract != nil,
		"transform":    registered.Transform != nil,
		"failed":       registered.Failed != nil,
	} {
		if isDefined {
			names = append(names, stringSpan(name))
		}
	}
	return give(listSpan(names))
}

//go:wasmexport scrape:plugin/config-check@1.1.0#check
func exportCheck() unsafe.Pointer {
	type layout struct {
		path, message span
		help          variant
	}
	if registered.Check == nil {
		return give(span{})
	}

	var problems []layout
	for _, problem := range registered.Check() {
		var keys []span
		for _, key := range problem.Path {
			keys = append(keys, stringSpan(key))
		}
		var help variant
		if problem.Help != "" {
			help = variant{1, stringSpan(problem.Help)}
		}
		problems = append(problems, layout{listSpan(keys), stringSpan(problem.Message), help})
	}
	return give(listSpan(problems))
}

//go:wasmexport scrape:plugin/extractor@1.1.0#extract
func exportExtract(page, out uint32) unsafe.Pointer {
	return give(call(func() (span, error) {
		return span{}, registered.Extract(&Page{page}, &Output{out})
	}))
}

//go:wasmexport scrape:plugin/start-hook@1.1.0#start
func exportStart(out uint32) unsafe.Pointer {
	return give(call(func() (span, error) {
		return span{}, registered.Start(&Output{out})
	}))
}

//go:wasmexport scrape:plugin/prepare-hook@1.1.0#prepare
func exportPrepare(
	url, urlLength, method, methodLength, body, bodyLength, headers, headerCount uint32,
	hasContext bool, context, contextLength, now, nowLength uint32, unixMillis int64,
) unsafe.Pointer {
	request := Attempt{
		URL:        span{url, urlLength}.String(),
		Method:     span{method, methodLength}.String(),
		Body:       items[byte](span{body, bodyLength}),
		Headers:    toPairs(span{headers, headerCount}),
		Context:    optionalJSON(hasContext, span{context, contextLength}),
		Now:        span{now, nowLength}.String(),
		UnixMillis: unixMillis,
	}
	return give(call(func() (span, error) {
		added, err := registered.Prepare(request)
		var pairs [][2]span
		for _, name := range slices.Sorted(maps.Keys(added)) {
			pairs = append(pairs, [2]span{stringSpan(name), stringSpan(added[name])})
		}
		return listSpan(pairs), err
	}))
}

//go:wasmexport scrape:plugin/judge-hook@1.1.0#judge
func exportJudge(page uint32) unsafe.Pointer {
	return give(call(func() (span, error) {
		verdict, err := registered.Judge(&Page{page})
		// The verdict's one byte is where a span would start.
		return span{address: uint32(verdict)}, err
	}))
}

//go:wasmexport scrape:plugin/link-hook@1.1.0#filter-links
func exportFilterLinks(pageURL, pageURLLength, depth, links, linkCount uint32) unsafe.Pointer {
	from := span{pageURL, pageURLLength}.String()
	return give(call(func() (span, error) {
		var actions []variant
		for _, fields := range items[[3]span](span{links, linkCount}) {
			link := Link{fields[0].String(), fields[1].String(), fields[2].String(), from, int(depth)}
			url, err := registered.FilterLink(link)
			switch {
			case err != nil:
				return span{}, err
			case url == link.URL:
				actions = append(actions, variant{tag: keepLink})
			case url == "":
				actions = append(actions, variant{tag: skipLink})
			default:
				actions = append(actions, variant{replaceLink, stringSpan(url)})
			}
		}
		return listSpan(actions), nil
	}))
}

// transformRecord gives one record to the plugin, and returns the JSON of those that take its place.
func transformRecord(text string) (span, error) {
	record, order, err := parseRecord(text)
	if err != nil {
		return span{}, err
	}
	replacements, err := registered.Transform(record)
	if err != nil {
		return span{}, err
	}

	var texts []span
	for _, replacement := range replacements {
		text, err := replacement.toOrderedJSON(order)
		if err != nil {
			return span{}, err
		}
		texts = append(texts, stringSpan(text))
	}
	return listSpan(texts), nil
}

//go:wasmexport scrape:plugin/transform-hook@1.1.0#transform
func exportTransform(records, recordCount uint32) unsafe.Pointer {
	var results []variant
	for _, text := range items[span](span{records, recordCount}) {
		results = append(results, call(func() (span, error) { return transformRecord(text.String()) }))
	}
	return give(listSpan(results))
}

//go:wasmexport scrape:plugin/failure-hook@1.1.0#failed
func exportFailed(
	url, urlLength, name, nameLength uint32, hasStatus bool, status uint32,
	hasContext bool, context, contextLength, out uint32,
) unsafe.Pointer {
	failure := Failure{
		URL:     span{url, urlLength}.String(),
		Error:   span{name, nameLength}.String(),
		Context: optionalJSON(hasContext, span{context, contextLength}),
	}
	if hasStatus {
		failure.Status = int(status)
	}
	return give(call(func() (span, error) {
		return span{}, registered.Failed(failure, &Output{out})
	}))
}
