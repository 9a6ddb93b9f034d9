#include "analyzer/render/page.h"

#include "analyzer/support/containers.h"
#include "analyzer/support/escape.h"

#define WIDTH 100
#define SOURCE_SHOWN 100

void page_print(struct page *page, const char *label, const char *text, bool wraps) {
    AUTO_FREE char *safe = escape_for_terminal(text);
    size_t indent = strlen(label);
    fputs(label, page->out);
    const char *rest = safe;
    while (wraps && strlen(rest) > WIDTH - indent) {
        const char *space = memrchr(rest, ' ', WIDTH - indent + 1) ?: strchr(rest, ' ');
        if (!space)
            break;
        fprintf(page->out, "%.*s\n%*s", (int)(space - rest), rest, (int)indent, "");
        rest = space + 1;
    }
    fprintf(page->out, "%s\n", rest);
}

void page_row(struct page *page, const char *label, const char *text, bool wraps) {
    if (text)
        page_print(page, FORMAT("   %-10s", label), text, wraps);
}

const char *page_place(struct page *page, struct place place) {
    const char *label = place_label(place, &page->texts);
    if (!place.line && *place.function)
        return FORMAT("%s   (build with -g for the line)", label);
    size_t size = strnlen(place.source, SOURCE_SHOWN);
    while (size && (place.source[size] & 0xc0) == 0x80)
        size--;
    return size ? FORMAT("%s   %.*s%s", label, (int)size, place.source,
                         place.source[size] ? "..." : "")
                : label;
}

const char *page_cell(struct page *page, double bytes) {
    return FORMAT("%12s", isnan(bytes) ? "-" : BYTES(bytes));
}

void page_notes(struct page *page, const char *label, const char *const *notices,
                bool is_simulated) {
    if (is_simulated)
        page_print(page, "Note     ", "These figures are from the simulated device.", true);
    FOR_EACH (notice, notices)
        page_print(page, label, *notice, true);
}
