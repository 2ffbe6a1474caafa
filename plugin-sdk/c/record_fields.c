/* Reads the fields of a record. Its text is known to be valid JSON, apart from its missing last brace. */

#include <math.h>
#include <stdlib.h>

#include "abi.h"
#include "scrape.h"

enum {
    HEX_BASE = 16,
    /* The number of digits in an escape such as \u00e9. */
    ESCAPE_DIGITS = 4,
    /* JSON writes a character above U+FFFF as two escapes, a high surrogate and a low one. */
    HIGH_SURROGATES = 0xd800,
    LOW_SURROGATES = 0xdc00,
    SURROGATE_BITS = 10,
    FIRST_PAIRED_CHARACTER = 0x10000,
};

static const char *skip_space(const char *text) { return text + strspn(text, " \t\r\n"); }

/* Returns the position after the string that starts at `quote`. */
static const char *skip_string(const char *quote) {
    const char *next = quote + 1;
    while (*next && *next != '"') next += *next == '\\' && next[1] ? 2 : 1;
    return *next ? next + 1 : next;
}

/* Returns the position of the comma after the value that starts at `next`, or else the end of the text. */
static const char *skip_value(const char *next) {
    int depth = 0;
    while (*next && (depth > 0 || *next != ',')) {
        if (*next == '{' || *next == '[') depth++;
        if (*next == '}' || *next == ']') depth--;
        next = *next == '"' ? skip_string(next) : next + 1;
    }
    return next;
}

/* Reads the digits of a \u escape at `*next`, and moves past them. */
static unsigned long read_code_unit(const char **next) {
    char digits[ESCAPE_DIGITS + 1] = {0};
    strncpy(digits, *next, ESCAPE_DIGITS);
    *next += strlen(digits);
    return strtoul(digits, NULL, HEX_BASE);
}

/* Writes a character as UTF-8, and returns the position after it. */
static char *write_utf8(char *out, unsigned long character) {
    static const unsigned long LIMITS[] = {0x80, 0x800, 0x10000};
    static const unsigned char FIRST_BYTES[] = {0x00, 0xc0, 0xe0, 0xf0};
    enum { BITS_PER_BYTE = 6, LATER_BYTE = 0x80, LATER_BYTE_MASK = 0x3f };

    int later_bytes = 0;
    while (later_bytes < 3 && character >= LIMITS[later_bytes]) later_bytes++;
    *out++ = (char)(FIRST_BYTES[later_bytes] | character >> (BITS_PER_BYTE * later_bytes));
    while (later_bytes-- > 0) {
        *out++ = (char)(LATER_BYTE | (character >> (BITS_PER_BYTE * later_bytes) & LATER_BYTE_MASK));
    }
    return out;
}

/* Returns the contents of the JSON string that starts at `quote`. */
static char *unquote(const char *quote) {
    static const char LETTERS[] = "bfnrt";
    static const char CONTROLS[] = "\b\f\n\r\t";

    const char *end = skip_string(quote) - 1;
    char *text = calloc((size_t)(end - quote) + 1, 1);
    if (!text) abort();
    char *out = text;
    for (const char *next = quote + 1; next < end;) {
        if (*next != '\\') {
            *out++ = *next++;
            continue;
        }
        char letter = next[1];
        next += 2;
        if (letter != 'u') {
            const char *known = strchr(LETTERS, letter);
            *out++ = (char)(known ? CONTROLS[known - LETTERS] : letter);
            continue;
        }
        unsigned long character = read_code_unit(&next);
        if (character >= HIGH_SURROGATES && character < LOW_SURROGATES && *next == '\\') {
            next += 2;
            unsigned long low_bits = read_code_unit(&next) - LOW_SURROGATES;
            character = FIRST_PAIRED_CHARACTER + ((character - HIGH_SURROGATES) << SURROGATE_BITS) + low_bits;
        }
        out = write_utf8(out, character);
    }
    return text;
}

const char *scrape_get_json(const scrape_record *record, const char *name) {
    span found = {0};
    /* Each field starts after the opening brace or after a comma. The last one of a name counts. */
    const char *separator = scrape_fields_text(record);
    while (*separator && *skip_space(separator + 1) == '"') {
        const char *quote = skip_space(separator + 1);
        const char *colon = skip_space(skip_string(quote));
        if (*colon != ':') break;
        const char *value = skip_space(colon + 1);
        separator = skip_value(value);

        char *field_name = unquote(quote);
        if (strcmp(field_name, name) == 0) found = (span){(void *)value, (size_t)(separator - value)};
        free(field_name);
    }
    return found.start ? strndup(found.start, found.length) : NULL;
}

const char *scrape_get_text(const scrape_record *record, const char *name) {
    char *json = (char *)scrape_get_json(record, name);
    const char *text = json && *json == '"' ? unquote(json) : NULL;
    free(json);
    return text;
}

double scrape_get_number(const scrape_record *record, const char *name) {
    char *json = (char *)scrape_get_json(record, name);
    double number = json && strchr("-0123456789", *json) ? strtod(json, NULL) : NAN;
    free(json);
    return number;
}
