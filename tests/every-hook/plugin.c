/* A plugin for the tests that has every hook. plugin.js says what each does. */

#include <stdio.h>
#include <string.h>

#include "scrape.h"

enum { TEXT_SIZE = 200 };

static bool is(const char *text, const char *expected) { return text && strcmp(text, expected) == 0; }

const char *scrape_hook_start(scrape_output *out) {
    scrape_request *request = scrape_request_new(scrape_get_text(scrape_record_from(scrape_config()), "url"));
    scrape_set_method(request, "POST");
    scrape_set_body(request, "é", strlen("é"));
    scrape_set_header(request, "X-Own", "own");
    scrape_follow(out, request);
    return NULL;
}

const char *scrape_hook_prepare(const scrape_attempt *request, scrape_headers *headers) {
    scrape_bytes signature = scrape_hmac_sha256(scrape_from_base64("SmVmZQ"), scrape_bytes_of(request->url));
    scrape_add_header(headers, "X-Signed", scrape_to_hex(signature));

    const char *own = scrape_attempt_header(request, "X-Own");
    const char *hash = scrape_to_base64(scrape_sha256(request->body));
    char seen[TEXT_SIZE];
    (void)snprintf(seen, sizeof seen, "%s %s %s %.2s", request->method, own ? own : "-", hash, request->now);
    scrape_add_header(headers, "X-Seen", seen);
    return NULL;
}

scrape_verdict scrape_hook_judge(scrape_page *page) {
    const char *title = scrape_text_of(scrape_root(page), "title");
    if (is(title, "wait")) return SCRAPE_RETRY;
    return is(title, "soft 404") ? SCRAPE_REJECT : SCRAPE_ACCEPT;
}

const char *scrape_hook_filter_link(const scrape_link *link) {
    static char url[TEXT_SIZE];
    if (is(link->rel, "old")) {
        (void)snprintf(url, sizeof url, "%snew-%u", link->from, link->depth);
        return url;
    }
    return is(link->text, "Sold out") ? NULL : link->url;
}

const char *extract(scrape_page *page, scrape_output *out) {
    if (scrape_depth(page) > 0) return NULL;
    scrape_record *values = scrape_record_from("{\"n\":2,\"used\":true,\"in\":[\"a\",\"b\"]}");
    const char *row = scrape_input(page);
    scrape_set_text(values, "q", row ? scrape_get_text(scrape_record_from(row), "q") : "no row");
    scrape_request *submission = scrape_request_from_form(scrape_select_first(scrape_root(page), "form"), values);
    scrape_set_header(submission, "X-Own", "form");
    scrape_follow(out, submission);

    scrape_request *request = scrape_request_new("/lost");
    scrape_set_context(request, "{\"rank\":7}");
    scrape_follow(out, request);
    scrape_emit(out, "built", scrape_extract(page, "builtin:select", "{\"fields\":{\"heading\":\"title\"}}").items[0]);
    return NULL;
}

const char *scrape_hook_transform(scrape_record *record, scrape_records *kept) {
    const char *title = scrape_get_text(record, "title");
    if (is(title, "throw")) return "thrown on purpose";
    if (is(title, "drop")) return NULL;
    if (is(title, "twice")) scrape_add_record(kept, scrape_record_copy(record));
    if (title[0] == '"') {
        scrape_set_text(record, "title", "read");
        scrape_set_text(record, "was", title);
        scrape_set_number(record, "price", scrape_parse_price(title, NULL));
        scrape_set_number(record, "number", scrape_parse_number(title, "de"));
        scrape_set_text(record, "date", scrape_parse_date(title, "en-US"));
    }
    scrape_add_record(kept, record);
    return NULL;
}

const char *scrape_hook_failed(const scrape_failure *failure, scrape_output *out) {
    scrape_record *record = scrape_record_new();
    scrape_set_text(record, "error", failure->error);
    scrape_set_number(record, "status", failure->status);
    scrape_set_json(record, "context", failure->context);
    scrape_emit(out, "lost", record);
    return NULL;
}
