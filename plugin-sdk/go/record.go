package scrape

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// A Record holds fields by name. Its numbers are of the type json.Number, so that none loses a digit.
type Record map[string]any

// toJSON writes a value as JSON, without the escapes that Go adds for the sake of HTML.
func toJSON(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}

// parseRecord parses a JSON object. It also returns the names of its fields in order, which a map does not keep.
func parseRecord(text string) (Record, []string, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if _, err := decoder.Token(); err != nil {
		return nil, nil, err
	}

	record := Record{}
	var names []string
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return nil, nil, err
		}
		var value any
		if err := decoder.Decode(&value); err != nil {
			return nil, nil, err
		}
		name, _ := token.(string)
		record[name] = value
		names = append(names, name)
	}
	return record, names, nil
}

// toOrderedJSON writes the fields that order names first, and then the others by name.
func (record Record) toOrderedJSON(order []string) (string, error) {
	var fields []string
	remaining := maps.Clone(record)
	for _, name := range slices.Concat(order, slices.Sorted(maps.Keys(record))) {
		value, isPresent := remaining[name]
		if !isPresent {
			continue
		}
		delete(remaining, name)
		object, err := toJSON(Record{name: value})
		if err != nil {
			return "", err
		}
		fields = append(fields, object[1:len(object)-1])
	}
	return "{" + strings.Join(fields, ",") + "}", nil
}
