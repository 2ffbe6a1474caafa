#include "scrape.h"

/* The engine calls this once for each page. sdk/scrape.h shows all that it can do. */
const char *extract(scrape_page *page, scrape_output *out) {
    scrape_record *record = scrape_record_new();
    scrape_set_text(record, "title", scrape_text_of(scrape_root(page), "title"));
    scrape_emit(out, "page", record);
    return NULL;
}
