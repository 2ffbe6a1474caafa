/* Builds records as JSON text. Until scrape_to_json closes it, a record is a JSON object without its last brace. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "abi.h"
#include "scrape.h"

enum {
    /* The room that is added, beyond doubling, whenever a record's buffer grows. */
    EXTRA_CAPACITY = 64,
    /* The bytes below this are control characters, which JSON requires to be escaped. */
    FIRST_PRINTABLE = 0x20,
    /* A double needs from 15 to 17 significant digits to be read back as the same number. */
    MIN_PRECISION = 15,
    MAX_PRECISION = 17,
    /* The room for a double with its sign, point, exponent and zero byte. */
    NUMBER_BUFFER_SIZE = 32,
};

struct scrape_record {
    /* The text so far. It always ends in a zero byte. */
    char *json;
    /* The length of the text, without the zero byte. */
    size_t length;
    /* The size of the buffer. */
    size_t capacity;
};

/* Appends bytes as they are. It aborts if memory runs out. */
static void append(scrape_record *record, const char *bytes, size_t length) {
    if (record->length + length >= record->capacity) {
        record->capacity = 2 * (record->length + length) + EXTRA_CAPACITY;
        record->json = realloc(record->json, record->capacity);
        if (!record->json) abort();
    }

    memcpy(record->json + record->length, bytes, length);
    record->length += length;
    record->json[record->length] = '\0';
}

/* Appends text as a JSON string. */
static void append_quoted(scrape_record *record, const char *text) {
    static const char HEX_DIGITS[] = "0123456789abcdef";

    append(record, "\"", 1);
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte == '"' || byte == '\\') append(record, "\\", 1);
        if (byte < FIRST_PRINTABLE) {
            const char escape[] = {'\\', 'u', '0', '0', HEX_DIGITS[byte >> 4], HEX_DIGITS[byte & 0xf]};
            append(record, escape, sizeof escape);
        } else {
            append(record, text, 1);
        }
    }
    append(record, "\"", 1);
}

/* Starts a field: a comma unless it is the first, then its name and a colon. */
static void append_name(scrape_record *record, const char *name) {
    bool has_fields = record->length > 1;
    if (has_fields) append(record, ",", 1);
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
    if (!json) return record;

    /* The fields are copied as text, from the quote of the first name up to the closing brace. */
    const char *open_brace = strchr(json, '{');
    if (!open_brace) return record;
    const char *first_name = strchr(open_brace, '"');
    if (!first_name) return record;
    const char *close_brace = strrchr(first_name, '}');
    if (!close_brace) return record;

    append(record, first_name, (size_t)(close_brace - first_name));
    return record;
}

void scrape_set_json(scrape_record *record, const char *name, const char *json) {
    append_name(record, name);
    if (!json) json = "null";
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
    char digits[NUMBER_BUFFER_SIZE];
    /* Use the fewest digits that read back as the same number. */
    for (int precision = MIN_PRECISION; precision <= MAX_PRECISION; precision++) {
        (void)snprintf(digits, sizeof digits, "%.*g", precision, number);
        if (strtod(digits, NULL) == number) break;
    }
    scrape_set_json(record, name, isfinite(number) ? digits : NULL);
}

void scrape_set_bool(scrape_record *record, const char *name, bool flag) {
    scrape_set_json(record, name, flag ? "true" : "false");
}

const char *scrape_fields_text(const scrape_record *record) { return record->json; }

scrape_record *scrape_record_copy(const scrape_record *record) {
    scrape_record *copy = scrape_record_new();
    append(copy, record->json + 1, record->length - 1);
    return copy;
}

void scrape_add_record(scrape_records *records, scrape_record *record) {
    records->items = realloc(records->items, (records->count + 1) * sizeof(scrape_record *));
    if (!records->items) abort();
    records->items[records->count++] = record;
}

const char *scrape_to_json(scrape_record *record) {
    append(record, "}", 1);
    const char *json = record->json;
    free(record);
    return json;
}
