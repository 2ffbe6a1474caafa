/* The functions that the engine calls. Each passes its arguments on to the plugin's own function. */

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "abi.h"
#include "scrape.h"

/* A plugin need not define all of these. The address of one that it lacks is NULL. */
#pragma weak extract
#pragma weak scrape_hook_start
#pragma weak scrape_hook_prepare
#pragma weak scrape_hook_judge
#pragma weak scrape_hook_filter_link
#pragma weak scrape_hook_transform
#pragma weak scrape_hook_failed

enum { FUNCTION_COUNT = 7 };
/* The cases of the WIT's `link-action`. */
enum { LINK_KEEP, LINK_SKIP, LINK_REPLACE };

struct scrape_headers {
    /* Each header's name, followed by its value. */
    span *strings;
    size_t count;
};

/* Allocates the memory for each string or list that the engine returns. A spare byte leaves room for a zero byte. */
EXPORT("cabi_realloc") void *cabi_realloc(void *old, size_t old_size, size_t alignment, size_t size) {
    (void)old_size;
    (void)alignment;
    void *memory = realloc(old, size + 1);
    if (!memory) abort();
    return memory;
}

/* Returns room for `count` items of `size` bytes, which start with the contents of `old`. */
static void *resize(void *old, size_t count, size_t size) { return cabi_realloc(old, 0, 0, count * size); }

static span to_span(const char *text) { return (span){(void *)text, strlen(text)}; }

/* Returns a `result` that is the error if there is one, and that otherwise holds `value`. */
static variant to_result(const char *error, span value) {
    return (variant){.is_error = error != NULL, .span = error ? to_span(error) : value};
}

/* Ends a call, and returns the address from which the engine reads its result. */
static variant *finish(variant result) {
    static variant returned;
    returned = result;
    /* The instance is dropped after the call, and anything still buffered would be lost. */
    (void)fflush(stdout);
    return &returned;
}

EXPORT("scrape:plugin/manifest@1.1.0#functions") span *list_functions(void) {
    static span names[FUNCTION_COUNT];
    static span list = {names, 0};
    if (scrape_hook_start) names[list.length++] = to_span("start");
    if (scrape_hook_prepare) names[list.length++] = to_span("prepare");
    if (scrape_hook_judge) names[list.length++] = to_span("judge");
    if (scrape_hook_filter_link) names[list.length++] = to_span("filter-links");
    if (extract) names[list.length++] = to_span("extract");
    if (scrape_hook_transform) names[list.length++] = to_span("transform");
    if (scrape_hook_failed) names[list.length++] = to_span("failed");
    return &list;
}

EXPORT("scrape:plugin/extractor@1.1.0#extract") variant *call_extract(scrape_page *page, scrape_output *out) {
    return finish(to_result(extract(page, out), (span){0}));
}

EXPORT("scrape:plugin/start-hook@1.1.0#start") variant *call_start_hook(scrape_output *out) {
    return finish(to_result(scrape_hook_start(out), (span){0}));
}

void scrape_add_header(scrape_headers *headers, const char *name, const char *value) {
    if (!value) return;
    headers->strings = resize(headers->strings, headers->count + 1, 2 * sizeof(span));
    /* The plugin's own buffers may be gone by the time that the engine reads them. */
    headers->strings[2 * headers->count] = to_span(strdup(name));
    headers->strings[2 * headers->count + 1] = to_span(strdup(value));
    headers->count++;
}

const char *scrape_attempt_header(const scrape_attempt *request, const char *name) {
    const span *strings = request->headers;
    for (size_t index = 0; index < request->header_count; index++) {
        if (strcasecmp(to_c_string(strings[2 * index]), name) == 0) return to_c_string(strings[2 * index + 1]);
    }
    return NULL;
}

EXPORT("scrape:plugin/prepare-hook@1.1.0#prepare")
variant *call_prepare_hook(char *url, size_t url_length, char *method, size_t method_length, unsigned char *body,
                           size_t body_length, span *headers, size_t header_count, int has_context, char *context,
                           size_t context_length, char *now, size_t now_length, uint64_t unix_millis) {
    const scrape_attempt request = {
        .url = to_c_string((span){url, url_length}),
        .method = to_c_string((span){method, method_length}),
        .body = {body, body_length},
        .context = has_context ? to_c_string((span){context, context_length}) : NULL,
        .now = to_c_string((span){now, now_length}),
        .unix_millis = unix_millis,
        .headers = headers,
        .header_count = header_count,
    };
    scrape_headers added = {0};
    const char *error = scrape_hook_prepare(&request, &added);
    return finish(to_result(error, (span){added.strings, added.count}));
}

EXPORT("scrape:plugin/judge-hook@1.1.0#judge") variant *call_judge_hook(scrape_page *page) {
    return finish((variant){.is_error = false, .enum_case = (uint8_t)scrape_hook_judge(page)});
}

EXPORT("scrape:plugin/link-hook@1.1.0#filter-links")
variant *call_link_hook(char *page_url, size_t page_url_length, unsigned depth, span (*links)[3], size_t count) {
    const char *from = to_c_string((span){page_url, page_url_length});
    variant *actions = resize(NULL, count, sizeof *actions);
    for (size_t index = 0; index < count; index++) {
        const span *fields = links[index];
        const scrape_link link = {to_c_string(fields[0]), to_c_string(fields[1]), to_c_string(fields[2]), from, depth};
        const char *url = scrape_hook_filter_link(&link);
        if (!url) {
            actions[index] = (variant){.tag = LINK_SKIP};
        } else if (url == link.url) {
            actions[index] = (variant){.tag = LINK_KEEP};
        } else {
            actions[index] = (variant){.tag = LINK_REPLACE, .span = to_span(strdup(url))};
        }
    }
    return finish(to_result(NULL, (span){actions, count}));
}

/* Gives one record to the plugin, and returns the JSON of those that take its place as a `result`. */
static variant transform_record(span json) {
    scrape_records kept = {0};
    const char *error = scrape_hook_transform(scrape_record_from(to_c_string(json)), &kept);
    if (error) return to_result(strdup(error), (span){0});

    span *texts = resize(NULL, kept.count, sizeof *texts);
    for (size_t index = 0; index < kept.count; index++) {
        texts[index] = to_span(scrape_to_json(kept.items[index]));
    }
    return to_result(NULL, (span){texts, kept.count});
}

EXPORT("scrape:plugin/transform-hook@1.1.0#transform") span *call_transform_hook(const span *records, size_t count) {
    variant *results = resize(NULL, count, sizeof *results);
    for (size_t index = 0; index < count; index++) {
        results[index] = transform_record(records[index]);
    }
    return &finish((variant){.span = {results, count}})->span;
}

EXPORT("scrape:plugin/failure-hook@1.1.0#failed")
variant *call_failure_hook(char *url, size_t url_length, char *error, size_t error_length, int has_status,
                           unsigned status, int has_context, char *context, size_t context_length, scrape_output *out) {
    const scrape_failure failure = {
        .url = to_c_string((span){url, url_length}),
        .error = to_c_string((span){error, error_length}),
        .status = has_status ? status : 0,
        .context = has_context ? to_c_string((span){context, context_length}) : NULL,
    };
    return finish(to_result(scrape_hook_failed(&failure, out), (span){0}));
}
