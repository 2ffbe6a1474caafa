/* Pages through a shop's category, and emits each product with its category and its position in the listing. */

#include "scrape.h"

/* Emits a product's record, which starts with the fields that the listing sent as the context. */
static void emit_product(scrape_element *root, const char *heading, const char *context, scrape_output *out) {
    scrape_record *product = scrape_record_from(context);
    scrape_set_text(product, "name", heading);
    scrape_set_number(product, "price", scrape_parse_price(scrape_text_of(root, ".price"), NULL));
    scrape_emit(out, "product", product);
}

/* Requests each product's page, and then the listing's next page. */
static void follow_listing(scrape_element *root, const char *heading, scrape_output *out) {
    scrape_elements links = scrape_select(root, ".card a[href]");
    for (size_t index = 0; index < links.count; index++) {
        scrape_record *context = scrape_record_new();
        scrape_set_text(context, "category", heading);
        scrape_set_number(context, "position", (double)index + 1);

        scrape_request *request = scrape_request_new(scrape_attr(links.items[index], "href"));
        scrape_set_context(request, scrape_to_json(context));
        scrape_follow(out, request);
    }

    /* On the last page the URL is NULL, and a request for a NULL URL does nothing. */
    const char *next_url = scrape_attr(scrape_select_first(root, "a[rel=next]"), "href");
    scrape_follow(out, scrape_request_new(next_url));
}

/* The engine calls this for each page. It returns NULL on success. */
const char *extract(scrape_page *page, scrape_output *out) {
    scrape_element *root = scrape_root(page);
    const char *heading = scrape_text_of(root, "h1");

    /* Only a product's page has a context. */
    const char *context = scrape_context(page);
    if (context) {
        emit_product(root, heading, context, out);
    } else {
        follow_listing(root, heading, out);
    }
    return NULL;
}

/* Keeps a product whose own page is lost, with what the listing said of it. */
const char *scrape_hook_failed(const scrape_failure *failure, scrape_output *out) {
    /* With no page, the name and the price are null. */
    if (failure->context) emit_product(NULL, NULL, failure->context, out);
    return NULL;
}
