/* How values pass between a plugin and the engine, which docs/other-languages.md describes. Only the helper's own files
 * use this.
 *
 * A handle is never 0, so it stands in for the pointer to an opaque type. An import whose result is larger than one
 * integer writes it through its last parameter. */

#ifndef SCRAPE_ABI_H
#define SCRAPE_ABI_H

#include <stdint.h>
#include <string.h>

#include "scrape.h"

/* Marks a declaration as an import from the engine's `host` interface. */
#define HOST(name) __attribute__((import_module("scrape:plugin/host@1.1.0"), import_name(name)))
/* Marks a function as an export that the engine calls. */
#define EXPORT(name) __attribute__((export_name(name)))
/* Expands to the two arguments that a string is passed as: its address and its length. */
#define STRING_ARGS(string) (string), strlen(string)

/* The layout of a WIT string or list. */
typedef struct {
    void *start;
    size_t length;
} span;

/* The layout of a WIT `option` or `result`: which case it is, and then what that case holds. */
typedef struct {
    union {
        /* For an `option`, whether it has a value. */
        uint8_t is_some;
        /* For any other variant, the number of its case. */
        uint8_t tag;
        /* For a `result`, whether it is an error. The message is then in `span`. */
        uint8_t is_error;
    };
    union {
        span span;
        scrape_element *element;
        scrape_request *request;
        bool flag;
        uint8_t enum_case;
        /* An `option<element>` inside a `result`. */
        struct {
            uint8_t is_some;
            scrape_element *element;
        } optional;
    };
} variant;

/* Ends a string from the engine with a zero byte, in place. An empty string may have no memory to write to. */
static inline const char *to_c_string(span text) {
    if (text.length == 0) return "";
    char *characters = text.start;
    characters[text.length] = '\0';
    return characters;
}

/* Converts an `option<string>` to a C string or NULL. */
static inline const char *to_optional_c_string(variant option) {
    return option.is_some ? to_c_string(option.span) : NULL;
}

/* Returns a record's JSON so far, which lacks its last brace. */
const char *scrape_fields_text(const scrape_record *record);

#endif
