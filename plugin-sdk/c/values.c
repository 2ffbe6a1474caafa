/* Implements the functions of scrape.h for prices, numbers, dates and signatures. The engine does the work. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "abi.h"
#include "scrape.h"

/* Expands to the three arguments that an `option<string>` is passed as. */
#define OPTIONAL_STRING_ARGS(string) (string) != NULL, (string), (string) ? strlen(string) : 0

/* The layout of an `option<f64>`. */
typedef struct {
    uint8_t is_some;
    double value;
} optional_number;

/* Defines scrape_FUNCTION for a reader that returns an `option<f64>`. */
#define NUMBER_READER(function, name)                                                                  \
    HOST(name) void host_##function(const char *, size_t, int, const char *, size_t, optional_number *); \
    double scrape_##function(const char *text, const char *locale) {                                   \
        optional_number number = {0};                                                                  \
        if (text) host_##function(STRING_ARGS(text), OPTIONAL_STRING_ARGS(locale), &number);           \
        return number.is_some ? number.value : NAN;                                                    \
    }
NUMBER_READER(parse_price, "parse-price")
NUMBER_READER(parse_number, "parse-number")

HOST("parse-date") void host_parse_date(const char *, size_t, int, const char *, size_t, variant *);
const char *scrape_parse_date(const char *text, const char *locale) {
    variant option = {0};
    if (text) host_parse_date(STRING_ARGS(text), OPTIONAL_STRING_ARGS(locale), &option);
    return to_optional_c_string(option);
}

scrape_bytes scrape_bytes_of(const char *text) { return (scrape_bytes){(const unsigned char *)text, strlen(text)}; }

HOST("sha256") void host_sha256(const void *, size_t, scrape_bytes *);
scrape_bytes scrape_sha256(scrape_bytes data) {
    scrape_bytes hash;
    host_sha256(data.data, data.length, &hash);
    return hash;
}

HOST("hmac-sha256") void host_hmac_sha256(const void *, size_t, const void *, size_t, scrape_bytes *);
scrape_bytes scrape_hmac_sha256(scrape_bytes key, scrape_bytes data) {
    scrape_bytes code;
    host_hmac_sha256(key.data, key.length, data.data, data.length, &code);
    return code;
}

const char *scrape_to_hex(scrape_bytes data) {
    char *text = calloc(2 * data.length + 1, 1);
    if (!text) abort();
    for (size_t index = 0; index < data.length; index++) {
        (void)snprintf(text + 2 * index, sizeof "ff", "%02x", data.data[index]);
    }
    return text;
}

HOST("to-base64") void host_to_base64(const void *, size_t, span *);
const char *scrape_to_base64(scrape_bytes data) {
    span text;
    host_to_base64(data.data, data.length, &text);
    return to_c_string(text);
}

HOST("from-base64") void host_from_base64(const char *, size_t, variant *);
scrape_bytes scrape_from_base64(const char *text) {
    variant option;
    host_from_base64(STRING_ARGS(text), &option);
    return option.is_some ? (scrape_bytes){option.span.start, option.span.length} : (scrape_bytes){0};
}
