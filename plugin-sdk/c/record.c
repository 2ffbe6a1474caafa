/* Records, written as JSON. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scrape.h"

struct scrape_record {
    char *json;
    size_t length;
    size_t capacity;
};

static void append(scrape_record *record, const char *bytes, size_t length) {
    if (record->length + length >= record->capacity) {
        record->capacity = 2 * (record->length + length) + 64;
        record->json = realloc(record->json, record->capacity);
        if (!record->json) abort();
    }
    memcpy(record->json + record->length, bytes, length);
    record->length += length;
    record->json[record->length] = '\0';
}

static void append_quoted(scrape_record *record, const char *text) {
    static const char DIGITS[] = "0123456789abcdef";
    append(record, "\"", 1);
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte == '"' || byte == '\\') append(record, "\\", 1);
        if (byte < 0x20) {
            append(record, (char[]){'\\', 'u', '0', '0', DIGITS[byte >> 4], DIGITS[byte & 15]}, 6);
        } else {
            append(record, text, 1);
        }
    }
    append(record, "\"", 1);
}

static void append_name(scrape_record *record, const char *name) {
    if (record->length > 1) append(record, ",", 1);
    append_quoted(record, name);
    append(record, ":", 1);
}

scrape_record *scrape_record_new(void) {
    scrape_record *record = calloc(1, sizeof *record);
    if (!record) abort();
    append(record, "{", 1);
    return record;
}

scrape_record *scrape_record_from(const char *json) {
    scrape_record *record = scrape_record_new();
    const char *open = json ? strchr(json, '{') : NULL;
    const char *first_name = open ? strchr(open, '"') : NULL;
    const char *close = first_name ? strrchr(first_name, '}') : NULL;
    if (close) append(record, first_name, (size_t)(close - first_name));
    return record;
}

void scrape_set_json(scrape_record *record, const char *name, const char *json) {
    append_name(record, name);
    json = json ? json : "null";
    append(record, json, strlen(json));
}

void scrape_set_text(scrape_record *record, const char *name, const char *text) {
    if (text) {
        append_name(record, name);
        append_quoted(record, text);
    } else {
        scrape_set_json(record, name, NULL);
    }
}

void scrape_set_number(scrape_record *record, const char *name, double number) {
    char digits[32];
    /* The fewest digits that read back as the same number. */
    for (int precision = 15; precision <= 17; precision++) {
        (void)snprintf(digits, sizeof digits, "%.*g", precision, number);
        if (strtod(digits, NULL) == number) break;
    }
    scrape_set_json(record, name, isfinite(number) ? digits : NULL);
}

void scrape_set_bool(scrape_record *record, const char *name, bool flag) {
    scrape_set_json(record, name, flag ? "true" : "false");
}

const char *scrape_to_json(scrape_record *record) {
    append(record, "}", 1);
    const char *json = record->json;
    free(record);
    return json;
}
