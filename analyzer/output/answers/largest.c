#include "analyzer/base/containers.h"
#include "analyzer/output/json/json_values.h"
#include "analyzer/output/render.h"

#define BAR_WIDTH 40

static int by_value(const void *a, const void *b) {
    return ORDER(((const struct search_try *)a)->value, ((const struct search_try *)b)->value);
}

static struct search_try *in_order(const struct search *search) {
    struct search_try *tries = search->tries;
    UNSHARE(tries);
    SORT(tries, by_value);
    return tries;
}

static const char *headline(struct page *page, const struct search *search) {
    const char *name = search->name;
    int64_t largest = search_largest(search);
    const char *value = FORMAT("%s", as_count((uint64_t)largest).text);
    switch (search_outcome(search)) {
    case SEARCH_FOUND:
        return FORMAT("The largest %s that fits is %s%s.", name, value,
                      largest == search->high ? ", which is the upper bound that you gave" : "");
    case SEARCH_NONE_FITS:
        return FORMAT("Does not fit, even with %s = %s. Simulate that by itself for the changes "
                      "that would help.",
                      name, as_count((uint64_t)search->low).text);
    case SEARCH_FLAT:
        return FORMAT("Cannot tell: the peak does not rise with %s, from %s to %s. Check that the "
                      "job uses that argument.",
                      name, as_count((uint64_t)search->low).text, value);
    default:
        return FORMAT("Cannot tell the largest %s: the search did not end. %s fits.", name, value);
    }
}

void render_largest_text(const struct search *search, FILE *out) {
    struct page *page = &(struct page){.out = out};
    struct search_try *tries = in_order(search);
    page_title(page, "", headline(page, search));
    page_print(page, "",
               FORMAT("%13s      needs   of the card's %s", search->name, BYTES(search->offered)),
               false);
    FOR_EACH (each, tries) {
        char bar[BAR_WIDTH + 1] = "";
        double share = fmin((double)each->total / (double)MAX(search->offered, 1), 1);
        memset(bar, '#', (size_t)(BAR_WIDTH * fmax(share, 0)));
        page_print(page, "",
                   FORMAT("%13s  %9s   [%-*s]  %s", as_count((uint64_t)each->value).text,
                          BYTES(each->total), BAR_WIDTH, bar,
                          !each->fits                     ? "does not fit"
                          : each->total > search->offered ? "fits, by emptying its cache"
                                                          : "fits"),
                   false);
    }
    fputc('\n', out);
    const char **notes = NULL;
    if (search_outcome(search) == SEARCH_FOUND)
        arrput(notes, "Each row is a run of the job. A real card differs by a few percent, so take "
                      "a value that leaves some room.");
    page_notes(page, "Note     ", notes, true);
    arrfree(notes);
    arrfree(tries);
    texts_deinit(&page->texts);
}

static yajl_val try_value(const struct search_try *result) {
    return OBJECT({"value", number_value(result->value)}, {"total", number_value(result->total)},
                  {"peak_allocated", number_value(result->peak_allocated)},
                  {"fits", json_boolean(result->fits)});
}

yajl_val largest_value(const struct search *search) {
    struct page *page = &(struct page){0};
    struct search_try *tries = in_order(search);
    bool is_found = search_outcome(search) == SEARCH_FOUND;
    yajl_val value = OBJECT({"name", text_value(search->name)},
                            {"value", number_value(is_found ? search_largest(search) : UNKNOWN)},
                            {"summary", text_value(headline(page, search))},
                            {"tries", ARRAY_OF(each, tries, try_value(each))});
    arrfree(tries);
    texts_deinit(&page->texts);
    return value;
}
