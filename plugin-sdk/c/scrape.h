/* Write an extractor for the scraping engine as one function, `extract`.
 *
 * Each page gets a fresh instance of the plugin, so nothing needs to be freed. Strings are UTF-8 and end in a zero byte.
 * A missing value is NULL, and a function that is given a NULL element returns NULL, 0 or an empty list. So
 * `scrape_text(scrape_select_first(root, "h1"))` is the heading or NULL, and a NULL field is written as null. */

#ifndef SCRAPE_H
#define SCRAPE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct scrape_page scrape_page;
typedef struct scrape_output scrape_output;
typedef struct scrape_element scrape_element;
typedef struct scrape_request scrape_request;
typedef struct scrape_record scrape_record;

typedef struct {
    scrape_element **items;
    size_t count;
} scrape_elements;

typedef struct {
    const unsigned char *data;
    size_t length;
} scrape_bytes;

typedef enum { SCRAPE_HIGH, SCRAPE_NORMAL, SCRAPE_LOW } scrape_priority;
typedef enum { SCRAPE_DEBUG, SCRAPE_INFO, SCRAPE_WARN, SCRAPE_ERROR } scrape_level;

/* The plugin defines this. It returns NULL, or a message that fails the page and drops what was emitted. */
const char *extract(scrape_page *page, scrape_output *out);

/* The plugin's `config` table, as a JSON object. */
const char *scrape_config(void);
/* Shows a line to the user. So does printf. */
void scrape_log(scrape_level level, const char *message);

/* The address that answered, after redirects; and the one first asked for. */
const char *scrape_url(scrape_page *page);
const char *scrape_requested_url(scrape_page *page);
unsigned scrape_depth(scrape_page *page);
/* The JSON that was attached to the request for this page. */
const char *scrape_context(scrape_page *page);
const char *scrape_fetched_at(scrape_page *page);
unsigned scrape_status(scrape_page *page);
const char *scrape_header(scrape_page *page, const char *name);
const char *scrape_media_type(scrape_page *page);
/* The body, decoded from its charset; and as it came, but decompressed. */
const char *scrape_body(scrape_page *page);
scrape_bytes scrape_body_bytes(scrape_page *page);
/* A link made absolute. */
const char *scrape_resolve(scrape_page *page, const char *link);
/* The `html` element. */
scrape_element *scrape_root(scrape_page *page);

/* The descendants that match a CSS selector. A bad selector fails the page. */
scrape_elements scrape_select(scrape_element *scope, const char *css);
scrape_element *scrape_select_first(scrape_element *scope, const char *css);
/* The text of the first of them. */
const char *scrape_text_of(scrape_element *scope, const char *css);
bool scrape_matches(scrape_element *element, const char *css);
bool scrape_same(scrape_element *a, scrape_element *b);

const char *scrape_tag(scrape_element *element);
const char *scrape_attr(scrape_element *element, const char *name);
/* The text as a reader sees it, with white space collapsed; and every text node, unchanged. */
const char *scrape_text(scrape_element *element);
const char *scrape_raw_text(scrape_element *element);
/* The element as HTML, with its own tags and without. */
const char *scrape_html(scrape_element *element);
const char *scrape_inner_html(scrape_element *element);

scrape_element *scrape_parent(scrape_element *element);
scrape_elements scrape_children(scrape_element *element);
scrape_element *scrape_previous_sibling(scrape_element *element);
scrape_element *scrape_next_sibling(scrape_element *element);

/* A JSON object, built field by field. No name may start with `_`. A number that is not finite is written as null. */
scrape_record *scrape_record_new(void);
/* The same, starting with the fields of a JSON object such as the context. */
scrape_record *scrape_record_from(const char *json);
void scrape_set_text(scrape_record *record, const char *name, const char *text);
void scrape_set_number(scrape_record *record, const char *name, double number);
void scrape_set_bool(scrape_record *record, const char *name, bool flag);
void scrape_set_json(scrape_record *record, const char *name, const char *json);
/* Each of these two ends the record, which must not be used again. */
const char *scrape_to_json(scrape_record *record);
void scrape_emit(scrape_output *out, const char *kind, scrape_record *record);

/* A GET request. The URL may be relative to the page. A NULL URL gives a NULL request, which does nothing. */
scrape_request *scrape_request_new(const char *url);
void scrape_set_method(scrape_request *request, const char *method);
void scrape_set_header(scrape_request *request, const char *name, const char *value);
void scrape_set_body(scrape_request *request, const void *body, size_t length);
void scrape_set_context(scrape_request *request, const char *json);
void scrape_set_priority(scrape_request *request, scrape_priority priority);
/* Queues the request, which must not be used again. */
void scrape_follow(scrape_output *out, scrape_request *request);

#endif
