/* Pages through a shop's category, and joins each product's place in it to the product's own page. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "scrape.h"

static double price_in(const char *text) {
    const char *digits = text ? strpbrk(text, "0123456789") : NULL;
    return digits ? strtod(digits, NULL) : NAN;
}

const char *extract(scrape_page *page, scrape_output *out) {
    scrape_element *root = scrape_root(page);
    const char *heading = scrape_text_of(root, "h1");
    const char *listed = scrape_context(page);
    if (listed) {
        scrape_record *product = scrape_record_from(listed);
        scrape_set_text(product, "name", heading);
        scrape_set_number(product, "price", price_in(scrape_text_of(root, ".price")));
        scrape_emit(out, "product", product);
        return NULL;
    }
    scrape_elements links = scrape_select(root, ".card a[href]");
    for (size_t index = 0; index < links.count; index++) {
        scrape_record *place = scrape_record_new();
        scrape_set_text(place, "category", heading);
        scrape_set_number(place, "position", (double)index + 1);
        scrape_request *request = scrape_request_new(scrape_attr(links.items[index], "href"));
        scrape_set_context(request, scrape_to_json(place));
        scrape_follow(out, request);
    }
    scrape_follow(out, scrape_request_new(scrape_attr(scrape_select_first(root, "a[rel=next]"), "href")));
    return NULL;
}
