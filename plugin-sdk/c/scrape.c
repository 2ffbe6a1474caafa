/* scrape.h on the component model's canonical ABI, which docs/other-languages.md describes.
 *
 * A handle is never 0, so it stands in for the pointer to an opaque type. */

#include "scrape.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HOST(name) __attribute__((import_module("scrape:plugin/host@1.0.0"), import_name(name)))
#define EXPORT(name) __attribute__((export_name(name)))
/* The two arguments that a string becomes. */
#define TEXT(string) (string), strlen(string)

/* A string or a list. */
typedef struct {
    void *start;
    size_t length;
} span;

/* An `option` or a `result`: which case it is, and then what that case holds. */
typedef struct {
    uint8_t is_second;
    union {
        span span;
        scrape_element *element;
        bool flag;
        struct {
            uint8_t is_some;
            scrape_element *element;
        } optional;
    };
} choice;

/* The engine asks for memory here. The spare byte lets a string be ended in place. */
EXPORT("cabi_realloc") void *cabi_realloc(void *old, size_t old_size, size_t alignment, size_t size) {
    (void)old_size, (void)alignment;
    void *memory = realloc(old, size + 1);
    if (!memory) abort();
    return memory;
}

EXPORT("scrape:plugin/extractor@1.0.0#extract") choice *call_extract(scrape_page *page, scrape_output *out) {
    static choice result;
    const char *failure = extract(page, out);
    (void)fflush(stdout);
    result = (choice){.is_second = failure != NULL, .span = {(void *)failure, failure ? strlen(failure) : 0}};
    return &result;
}

static const char *string(span text) {
    if (text.length == 0) return "";
    ((char *)text.start)[text.length] = '\0';
    return text.start;
}

static const char *optional_string(choice option) { return option.is_second ? string(option.span) : NULL; }

HOST("log") void host_log(scrape_level, const char *, size_t);
void scrape_log(scrape_level level, const char *message) {
    if (message) host_log(level, TEXT(message));
}

static choice or_fail(choice result) {
    if (!result.is_second) return result;
    scrape_log(SCRAPE_ERROR, string(result.span));
    abort();
}

HOST("config") void host_config(span *);
const char *scrape_config(void) {
    span text;
    host_config(&text);
    return string(text);
}

#define STRING_METHOD(function, resource, method)                                              \
    HOST("[method]" #resource "." method) void host_##function(scrape_##resource *, span *);   \
    const char *scrape_##function(scrape_##resource *self) {                                   \
        span text;                                                                             \
        return self ? (host_##function(self, &text), string(text)) : NULL;                     \
    }
STRING_METHOD(url, page, "url")
STRING_METHOD(requested_url, page, "requested-url")
STRING_METHOD(fetched_at, page, "fetched-at")
STRING_METHOD(media_type, page, "media-type")
STRING_METHOD(body, page, "text")
STRING_METHOD(tag, element, "tag")
STRING_METHOD(text, element, "text")
STRING_METHOD(raw_text, element, "raw-text")
STRING_METHOD(html, element, "html")
STRING_METHOD(inner_html, element, "inner-html")

#define LOOKUP_METHOD(method, resource)                                                                              \
    HOST("[method]" #resource "." #method) void host_##method(scrape_##resource *, const char *, size_t, choice *);  \
    const char *scrape_##method(scrape_##resource *self, const char *key) {                                          \
        choice found;                                                                                                \
        return self && key ? (host_##method(self, TEXT(key), &found), optional_string(found)) : NULL;                \
    }
LOOKUP_METHOD(header, page)
LOOKUP_METHOD(resolve, page)
LOOKUP_METHOD(attr, element)

#define RELATIVE_METHOD(function, method)                                             \
    HOST("[method]element." method) void host_##function(scrape_element *, choice *); \
    scrape_element *scrape_##function(scrape_element *element) {                      \
        choice found = {0};                                                           \
        if (element) host_##function(element, &found);                                \
        return found.is_second ? found.element : NULL;                                \
    }
RELATIVE_METHOD(parent, "parent")
RELATIVE_METHOD(previous_sibling, "previous-sibling")
RELATIVE_METHOD(next_sibling, "next-sibling")

HOST("[method]page.depth") unsigned host_depth(scrape_page *);
unsigned scrape_depth(scrape_page *page) { return host_depth(page); }

HOST("[method]page.status") unsigned host_status(scrape_page *);
unsigned scrape_status(scrape_page *page) { return host_status(page); }

HOST("[method]page.root") scrape_element *host_root(scrape_page *);
scrape_element *scrape_root(scrape_page *page) { return host_root(page); }

HOST("[method]page.context") void host_context(scrape_page *, choice *);
const char *scrape_context(scrape_page *page) {
    choice found;
    host_context(page, &found);
    return optional_string(found);
}

HOST("[method]page.bytes") void host_bytes(scrape_page *, span *);
scrape_bytes scrape_body_bytes(scrape_page *page) {
    span bytes;
    host_bytes(page, &bytes);
    return (scrape_bytes){bytes.start, bytes.length};
}

HOST("[method]element.select") void host_select(scrape_element *, const char *, size_t, choice *);
scrape_elements scrape_select(scrape_element *scope, const char *css) {
    choice found = {0};
    if (scope) host_select(scope, TEXT(css), &found);
    span list = or_fail(found).span;
    return (scrape_elements){list.start, list.length};
}

HOST("[method]element.select-first") void host_select_first(scrape_element *, const char *, size_t, choice *);
scrape_element *scrape_select_first(scrape_element *scope, const char *css) {
    choice found = {0};
    if (scope) host_select_first(scope, TEXT(css), &found);
    return or_fail(found).optional.is_some ? found.optional.element : NULL;
}

const char *scrape_text_of(scrape_element *scope, const char *css) {
    return scrape_text(scrape_select_first(scope, css));
}

HOST("[method]element.matches") void host_matches(scrape_element *, const char *, size_t, choice *);
bool scrape_matches(scrape_element *element, const char *css) {
    choice found = {0};
    if (element) host_matches(element, TEXT(css), &found);
    return or_fail(found).flag;
}

HOST("[method]element.id") uint32_t host_id(scrape_element *);
bool scrape_same(scrape_element *a, scrape_element *b) { return a && b && host_id(a) == host_id(b); }

HOST("[method]element.children") void host_children(scrape_element *, span *);
scrape_elements scrape_children(scrape_element *element) {
    span list = {0};
    if (element) host_children(element, &list);
    return (scrape_elements){list.start, list.length};
}

HOST("[method]output.emit") void host_emit(scrape_output *, const char *, size_t, const char *, size_t);
void scrape_emit(scrape_output *out, const char *kind, scrape_record *record) {
    const char *json = scrape_to_json(record);
    host_emit(out, TEXT(kind), TEXT(json));
    free((void *)json);
}

HOST("[constructor]request") scrape_request *host_request(const char *, size_t);
scrape_request *scrape_request_new(const char *url) { return url ? host_request(TEXT(url)) : NULL; }

HOST("[method]request.set-method") void host_set_method(scrape_request *, const char *, size_t);
void scrape_set_method(scrape_request *request, const char *method) {
    if (request && method) host_set_method(request, TEXT(method));
}

HOST("[method]request.set-header") void host_set_header(scrape_request *, const char *, size_t, const char *, size_t);
void scrape_set_header(scrape_request *request, const char *name, const char *value) {
    if (request && value) host_set_header(request, TEXT(name), TEXT(value));
}

HOST("[method]request.set-body") void host_set_body(scrape_request *, const void *, size_t);
void scrape_set_body(scrape_request *request, const void *body, size_t length) {
    if (request) host_set_body(request, body, length);
}

HOST("[method]request.set-context") void host_set_context(scrape_request *, const char *, size_t);
void scrape_set_context(scrape_request *request, const char *json) {
    if (request && json) host_set_context(request, TEXT(json));
}

HOST("[method]request.set-priority") void host_set_priority(scrape_request *, scrape_priority);
void scrape_set_priority(scrape_request *request, scrape_priority priority) {
    if (request) host_set_priority(request, priority);
}

HOST("[method]output.follow") void host_follow(scrape_output *, scrape_request *);
void scrape_follow(scrape_output *out, scrape_request *request) {
    if (request) host_follow(out, request);
}
