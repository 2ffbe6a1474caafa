/* Write an extractor for the scraping engine as one function, `extract`. With hooks, a plugin can also steer the crawl.
 *
 * Each call gets a fresh instance of the plugin, so nothing needs to be freed. Strings are UTF-8 and end in a zero
 * byte. A missing value is NULL, and a function that is given a NULL element returns NULL, 0 or an empty list. So
 * `scrape_text(scrape_select_first(root, "h1"))` is the heading or NULL, and a NULL field is written as null. */

#ifndef SCRAPE_H
#define SCRAPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One HTTP response. */
typedef struct scrape_page scrape_page;
/* The collector of one page's records and requests. */
typedef struct scrape_output scrape_output;
/* One element of the page. Compare two with scrape_same, not with `==`. */
typedef struct scrape_element scrape_element;
/* A request that is being built. */
typedef struct scrape_request scrape_request;
/* A JSON object that is being built. */
typedef struct scrape_record scrape_record;

/* A list of `count` elements. */
typedef struct {
    scrape_element **items;
    size_t count;
} scrape_elements;

/* A list of `count` records. */
typedef struct {
    scrape_record **items;
    size_t count;
} scrape_records;

/* A run of `length` bytes, with no zero byte after them. */
typedef struct {
    const unsigned char *data;
    size_t length;
} scrape_bytes;

/* The place of a request in its host's queue. Links are SCRAPE_NORMAL. */
typedef enum { SCRAPE_HIGH, SCRAPE_NORMAL, SCRAPE_LOW } scrape_priority;
/* The severity of a log line. A crawl does not show SCRAPE_DEBUG. */
typedef enum { SCRAPE_DEBUG, SCRAPE_INFO, SCRAPE_WARN, SCRAPE_ERROR } scrape_level;

/* ---- The plugin ---- */

/* The plugin defines this function, or a hook, or both. The engine calls it once for each page.
 * It returns NULL, or a message that fails the page and drops what was emitted. */
const char *extract(scrape_page *page, scrape_output *out);

/* Returns the plugin's `config` table, as a JSON object. */
const char *scrape_config(void);
/* Shows a line to the user. So does printf. */
void scrape_log(scrape_level level, const char *message);

/* ---- The page ---- */

/* Returns the final URL, after redirects. */
const char *scrape_url(scrape_page *page);
/* Returns the URL that was requested, before redirects. */
const char *scrape_requested_url(scrape_page *page);
/* Returns the number of links between a seed and this page. A seed has depth 0. */
unsigned scrape_depth(scrape_page *page);
/* Returns the JSON that scrape_set_context attached to the request for this page, or NULL. */
const char *scrape_context(scrape_page *page);
/* Returns the row of an [[input]] that this page stems from, as a JSON object of strings, or NULL. Read a column with
 * `scrape_get_text(scrape_record_from(scrape_input(page)), "sku")`. */
const char *scrape_input(scrape_page *page);
/* Returns the time at which the response arrived, in RFC 3339 form and UTC. */
const char *scrape_fetched_at(scrape_page *page);
/* Returns the HTTP status code. */
unsigned scrape_status(scrape_page *page);
/* Returns the value of the first response header with this name, ignoring case, or NULL. */
const char *scrape_header(scrape_page *page, const char *name);
/* Returns the media type without parameters, such as "text/html". It is sniffed if the server sent none. */
const char *scrape_media_type(scrape_page *page);
/* Returns the body as text, decoded from its charset. */
const char *scrape_body(scrape_page *page);
/* Returns the body as bytes, decompressed but not decoded. */
scrape_bytes scrape_body_bytes(scrape_page *page);
/* Makes a link absolute, against the page's base URL. It returns NULL if the link is NULL or invalid. */
const char *scrape_resolve(scrape_page *page, const char *link);
/* Returns the `html` element. */
scrape_element *scrape_root(scrape_page *page);
/* Runs a built-in plugin, such as "builtin:product", on this page, and returns its records. `config` is a JSON object
 * or NULL. The built-in's requests are not made, and if it fails, so does the page. */
scrape_records scrape_extract(scrape_page *page, const char *builtin, const char *config);

/* ---- Searching. An invalid selector fails the page. ---- */

/* Returns the descendants of `scope` that match a CSS selector, in document order. */
scrape_elements scrape_select(scrape_element *scope, const char *css);
/* Returns the first descendant of `scope` that matches a CSS selector, or NULL. */
scrape_element *scrape_select_first(scrape_element *scope, const char *css);
/* Returns the text of the first descendant of `scope` that matches a CSS selector, or NULL. */
const char *scrape_text_of(scrape_element *scope, const char *css);
/* Returns whether the element matches a CSS selector. */
bool scrape_matches(scrape_element *element, const char *css);

/* ---- Elements ---- */

/* Returns whether the two are the same element of the page. It is false if either is NULL. */
bool scrape_same(scrape_element *a, scrape_element *b);
/* Returns the tag name, in lower case for HTML. */
const char *scrape_tag(scrape_element *element);
/* Returns the value of an attribute, or NULL if the element lacks it. */
const char *scrape_attr(scrape_element *element, const char *name);
/* Returns the text as a reader sees it: with white space collapsed and trimmed, and without scripts or styles. */
const char *scrape_text(scrape_element *element);
/* Returns every text node inside the element, joined and unchanged. */
const char *scrape_raw_text(scrape_element *element);
/* Returns the element as HTML, including its start and end tags. */
const char *scrape_html(scrape_element *element);
/* Returns the element's content as HTML, without its start and end tags. */
const char *scrape_inner_html(scrape_element *element);

/* Returns the element that contains this one, or NULL for the root. */
scrape_element *scrape_parent(scrape_element *element);
/* Returns the elements directly inside this one, in order. */
scrape_elements scrape_children(scrape_element *element);
/* Returns the element before this one in its parent, or NULL. */
scrape_element *scrape_previous_sibling(scrape_element *element);
/* Returns the element after this one in its parent, or NULL. */
scrape_element *scrape_next_sibling(scrape_element *element);

/* ---- Records. A record is built field by field, and no field's name may start with `_`. ---- */

/* Creates an empty record. */
scrape_record *scrape_record_new(void);
/* Creates a record that starts with the fields of a JSON object, such as the context. NULL gives an empty record. */
scrape_record *scrape_record_from(const char *json);
/* Creates a record that starts with the fields of another. */
scrape_record *scrape_record_copy(const scrape_record *record);
/* Adds a string field. NULL is written as null. */
void scrape_set_text(scrape_record *record, const char *name, const char *text);
/* Adds a number field. A number that is not finite is written as null. */
void scrape_set_number(scrape_record *record, const char *name, double number);
/* Adds a boolean field. */
void scrape_set_bool(scrape_record *record, const char *name, bool flag);
/* Adds a field whose value is already JSON, such as a result of scrape_to_json. NULL is written as null. */
void scrape_set_json(scrape_record *record, const char *name, const char *json);
/* Returns the value of a field as JSON, or NULL if the record lacks it. */
const char *scrape_get_json(const scrape_record *record, const char *name);
/* Returns the value of a field, or NULL unless it is a string. */
const char *scrape_get_text(const scrape_record *record, const char *name);
/* Returns the value of a field, or NAN unless it is a number. */
double scrape_get_number(const scrape_record *record, const char *name);
/* Adds a record to a list, which then owns it. */
void scrape_add_record(scrape_records *records, scrape_record *record);
/* Returns the record as JSON. This frees the record, which must not be used again. */
const char *scrape_to_json(scrape_record *record);
/* Adds the record to the results. `kind` names its type, such as "product". The record must not be used again. */
void scrape_emit(scrape_output *out, const char *kind, scrape_record *record);

/* ---- Requests. A request obeys the same scope, robots rules, rate and limits as a link. ---- */

/* Creates a GET request. The URL may be relative to the page. A NULL URL gives a NULL request, which does nothing. */
scrape_request *scrape_request_new(const char *url);
/* Creates the request that a browser makes when a form is submitted, with its hidden fields. `values` has the fields to
 * fill in, or is NULL, and must not be used again. Text or a number replaces a field's value, a list gives it several,
 * a boolean checks or unchecks a box, and null leaves the field out. A NULL form gives a NULL request. Any other
 * element that is not a form fails the page, as does an action that is not an HTTP or HTTPS URL. */
scrape_request *scrape_request_from_form(scrape_element *form, scrape_record *values);
/* Sets the HTTP method, such as "POST". A NULL method is ignored. */
void scrape_set_method(scrape_request *request, const char *method);
/* Sets a header, replacing any earlier one of that name. A NULL value is ignored. */
void scrape_set_header(scrape_request *request, const char *name, const char *value);
/* Sets the body. It changes neither the method nor the content type. */
void scrape_set_body(scrape_request *request, const void *body, size_t length);
/* Attaches JSON that scrape_context returns for the response. NULL is ignored. */
void scrape_set_context(scrape_request *request, const char *json);
/* Sets the request's place in its host's queue. */
void scrape_set_priority(scrape_request *request, scrape_priority priority);
/* Queues the request, which must not be used again. */
void scrape_follow(scrape_output *out, scrape_request *request);
/* Queues the request that scrape_request_from_form creates. */
void scrape_submit(scrape_output *out, scrape_element *form, scrape_record *values);

/* ---- Values. A locale is a language tag such as "de", or NULL. It decides what the text leaves ambiguous. ---- */

/* Returns the first amount beside a currency, or else the first amount, or NAN. */
double scrape_parse_price(const char *text, const char *locale);
/* Returns the first number in the text, with its sign, or NAN. */
double scrape_parse_number(const char *text, const char *locale);
/* Returns the first date in the text in ISO 8601 form, or NULL. */
const char *scrape_parse_date(const char *text, const char *locale);

/* ---- Signing ---- */

/* Returns the bytes of a string, without its zero byte. */
scrape_bytes scrape_bytes_of(const char *text);
/* Returns the SHA-256 hash of the data. */
scrape_bytes scrape_sha256(scrape_bytes data);
/* Returns the HMAC of the data under the key, with SHA-256 as its hash. */
scrape_bytes scrape_hmac_sha256(scrape_bytes key, scrape_bytes data);
/* Writes each byte as two lower-case hexadecimal digits. */
const char *scrape_to_hex(scrape_bytes data);
/* Encodes the data as standard Base64, with padding. */
const char *scrape_to_base64(scrape_bytes data);
/* Decodes standard or URL-safe Base64. For other text, the result's `data` is NULL. */
scrape_bytes scrape_from_base64(const char *text);

/* ---- Hooks. The plugin defines any of these. Unless its comment says otherwise, one that returns a string returns
 * NULL, or a message that fails the call. ---- */

/* A request that is about to be sent. */
typedef struct {
    const char *url;
    /* The HTTP method, in upper case. */
    const char *method;
    scrape_bytes body;
    /* The JSON that scrape_set_context attached to the request, or NULL. */
    const char *context;
    /* The current time, in RFC 3339 form and UTC, and in milliseconds since 1970. */
    const char *now;
    uint64_t unix_millis;
    /* Read these with scrape_attempt_header. */
    const void *headers;
    size_t header_count;
} scrape_attempt;

/* The headers that a plugin is adding to an attempt. */
typedef struct scrape_headers scrape_headers;

/* What becomes of a response: it is read, its request is tried again, or it is logged as `rejected`. */
typedef enum { SCRAPE_ACCEPT, SCRAPE_RETRY, SCRAPE_REJECT } scrape_verdict;

/* A link that the crawl would follow. */
typedef struct {
    /* The absolute URL, without a fragment. */
    const char *url;
    /* The link's text and its `rel` attribute. Either may be empty. */
    const char *text;
    const char *rel;
    /* The URL of the page that has the link. */
    const char *from;
    /* The depth that the link leads to. */
    unsigned depth;
} scrape_link;

/* A request that has failed for good, or that the crawl's rules bar. */
typedef struct {
    /* The URL that was requested, before redirects. */
    const char *url;
    /* The page log's name for the error, such as "http", or the rule that bars the request, such as "off_site". */
    const char *error;
    /* The status of the last response, or 0 if there was none. */
    unsigned status;
    /* The JSON that scrape_set_context attached to the request, or NULL. */
    const char *context;
} scrape_failure;

/* Is called once for each run. Its requests are seeds. */
const char *scrape_hook_start(scrape_output *out);
/* Is called before each attempt, and may add headers with scrape_add_header. */
const char *scrape_hook_prepare(const scrape_attempt *request, scrape_headers *headers);
/* Is called before a page's links and records are read. */
scrape_verdict scrape_hook_judge(scrape_page *page);
/* Returns the URL to follow: `link->url` to keep the link, another to replace it, or NULL to drop it. */
const char *scrape_hook_filter_link(const scrape_link *link);
/* Is given each record of the plugins above this one. It adds those that take its place to `kept`, with
 * scrape_add_record. Here, setting a field that the record has already replaces its value. */
const char *scrape_hook_transform(scrape_record *record, scrape_records *kept);
/* Is called when a request has failed for good or is barred. */
const char *scrape_hook_failed(const scrape_failure *failure, scrape_output *out);

/* Returns a header that a plugin set when it made the request, or NULL. */
const char *scrape_attempt_header(const scrape_attempt *request, const char *name);
/* Adds a header to the attempt. A NULL value is ignored. */
void scrape_add_header(scrape_headers *headers, const char *name, const char *value);

#endif
