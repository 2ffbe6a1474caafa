/* Implements the functions of scrape.h for the page, its elements and the output. */

#include "scrape.h"

#include <stdlib.h>

#include "abi.h"

HOST("log") void host_log(scrape_level, const char *, size_t);
void scrape_log(scrape_level level, const char *message) {
    if (message) host_log(level, STRING_ARGS(message));
}

/* Fails the page if a `result` is an error. The engine gives the last error line as the cause of the trap. */
static void abort_on_error(variant result) {
    if (!result.is_error) return;
    scrape_log(SCRAPE_ERROR, to_c_string(result.span));
    abort();
}

HOST("config") void host_config(span *);
const char *scrape_config(void) {
    span text;
    host_config(&text);
    return to_c_string(text);
}

/* Defines scrape_FUNCTION for a method that takes nothing and returns a string. */
#define STRING_METHOD(function, resource, method)                                            \
    HOST("[method]" #resource "." method) void host_##function(scrape_##resource *, span *); \
    const char *scrape_##function(scrape_##resource *self) {                                 \
        if (!self) return NULL;                                                              \
        span text;                                                                           \
        host_##function(self, &text);                                                        \
        return to_c_string(text);                                                            \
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

/* Defines scrape_METHOD for a method that takes a string and returns an `option<string>`. */
#define LOOKUP_METHOD(method, resource)                                                                              \
    HOST("[method]" #resource "." #method) void host_##method(scrape_##resource *, const char *, size_t, variant *); \
    const char *scrape_##method(scrape_##resource *self, const char *key) {                                          \
        if (!self || !key) return NULL;                                                                              \
        variant option;                                                                                              \
        host_##method(self, STRING_ARGS(key), &option);                                                              \
        return to_optional_c_string(option);                                                                         \
    }
LOOKUP_METHOD(header, page)
LOOKUP_METHOD(resolve, page)
LOOKUP_METHOD(attr, element)

/* Defines scrape_FUNCTION for a method of an element that returns an `option<element>`. */
#define TRAVERSAL_METHOD(function, method)                                             \
    HOST("[method]element." method) void host_##function(scrape_element *, variant *); \
    scrape_element *scrape_##function(scrape_element *element) {                       \
        variant option = {0};                                                          \
        if (element) host_##function(element, &option);                                \
        return option.is_some ? option.element : NULL;                                 \
    }
TRAVERSAL_METHOD(parent, "parent")
TRAVERSAL_METHOD(previous_sibling, "previous-sibling")
TRAVERSAL_METHOD(next_sibling, "next-sibling")

HOST("[method]page.depth") unsigned host_depth(scrape_page *);
unsigned scrape_depth(scrape_page *page) { return host_depth(page); }

HOST("[method]page.status") unsigned host_status(scrape_page *);
unsigned scrape_status(scrape_page *page) { return host_status(page); }

HOST("[method]page.root") scrape_element *host_root(scrape_page *);
scrape_element *scrape_root(scrape_page *page) { return host_root(page); }

HOST("[method]page.context") void host_context(scrape_page *, variant *);
const char *scrape_context(scrape_page *page) {
    variant option;
    host_context(page, &option);
    return to_optional_c_string(option);
}

HOST("[method]page.input") void host_input(scrape_page *, variant *);
const char *scrape_input(scrape_page *page) {
    variant option;
    host_input(page, &option);
    return to_optional_c_string(option);
}

HOST("[method]page.bytes") void host_bytes(scrape_page *, span *);
scrape_bytes scrape_body_bytes(scrape_page *page) {
    span bytes;
    host_bytes(page, &bytes);
    return (scrape_bytes){bytes.start, bytes.length};
}

HOST("[method]page.extract")
void host_extract(scrape_page *, const char *, size_t, const char *, size_t, variant *);
scrape_records scrape_extract(scrape_page *page, const char *builtin, const char *config) {
    variant result;
    if (!config) config = "{}";
    host_extract(page, STRING_ARGS(builtin), STRING_ARGS(config), &result);
    abort_on_error(result);

    const span *texts = result.span.start;
    scrape_records records = {0};
    for (size_t index = 0; index < result.span.length; index++) {
        scrape_add_record(&records, scrape_record_from(to_c_string(texts[index])));
    }
    return records;
}

HOST("[method]element.select") void host_select(scrape_element *, const char *, size_t, variant *);
scrape_elements scrape_select(scrape_element *scope, const char *css) {
    variant result = {0};
    if (scope) host_select(scope, STRING_ARGS(css), &result);
    abort_on_error(result);
    return (scrape_elements){result.span.start, result.span.length};
}

HOST("[method]element.select-first") void host_select_first(scrape_element *, const char *, size_t, variant *);
scrape_element *scrape_select_first(scrape_element *scope, const char *css) {
    variant result = {0};
    if (scope) host_select_first(scope, STRING_ARGS(css), &result);
    abort_on_error(result);
    return result.optional.is_some ? result.optional.element : NULL;
}

const char *scrape_text_of(scrape_element *scope, const char *css) {
    return scrape_text(scrape_select_first(scope, css));
}

HOST("[method]element.matches") void host_matches(scrape_element *, const char *, size_t, variant *);
bool scrape_matches(scrape_element *element, const char *css) {
    variant result = {0};
    if (element) host_matches(element, STRING_ARGS(css), &result);
    abort_on_error(result);
    return result.flag;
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
    host_emit(out, STRING_ARGS(kind), STRING_ARGS(json));
    free((void *)json);
}

HOST("[constructor]request") scrape_request *host_request(const char *, size_t);
scrape_request *scrape_request_new(const char *url) { return url ? host_request(STRING_ARGS(url)) : NULL; }

HOST("[method]element.form-request") void host_form_request(scrape_element *, const char *, size_t, variant *);
scrape_request *scrape_request_from_form(scrape_element *form, scrape_record *values) {
    const char *json = scrape_to_json(values ? values : scrape_record_new());
    variant result = {0};
    if (form) host_form_request(form, STRING_ARGS(json), &result);
    free((void *)json);
    abort_on_error(result);
    return result.request;
}

HOST("[method]request.set-method") void host_set_method(scrape_request *, const char *, size_t);
void scrape_set_method(scrape_request *request, const char *method) {
    if (request && method) host_set_method(request, STRING_ARGS(method));
}

HOST("[method]request.set-header") void host_set_header(scrape_request *, const char *, size_t, const char *, size_t);
void scrape_set_header(scrape_request *request, const char *name, const char *value) {
    if (request && value) host_set_header(request, STRING_ARGS(name), STRING_ARGS(value));
}

HOST("[method]request.set-body") void host_set_body(scrape_request *, const void *, size_t);
void scrape_set_body(scrape_request *request, const void *body, size_t length) {
    if (request) host_set_body(request, body, length);
}

HOST("[method]request.set-context") void host_set_context(scrape_request *, const char *, size_t);
void scrape_set_context(scrape_request *request, const char *json) {
    if (request && json) host_set_context(request, STRING_ARGS(json));
}

HOST("[method]request.set-priority") void host_set_priority(scrape_request *, scrape_priority);
void scrape_set_priority(scrape_request *request, scrape_priority priority) {
    if (request) host_set_priority(request, priority);
}

HOST("[method]output.follow") void host_follow(scrape_output *, scrape_request *);
void scrape_follow(scrape_output *out, scrape_request *request) {
    if (request) host_follow(out, request);
}

void scrape_submit(scrape_output *out, scrape_element *form, scrape_record *values) {
    scrape_follow(out, scrape_request_from_form(form, values));
}
