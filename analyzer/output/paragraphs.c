#include "analyzer/output/paragraphs.h"

#include "analyzer/base/containers.h"
#include "analyzer/base/escape.h"
#include "analyzer/output/markdown.h"

#define WIDTH 100
#define SOURCE_SHOWN 100

// Where a line is wider than this, a word is too.
#define LEAST_ROOM 16

size_t page_width(const struct page *page) {
    return page->style.width ?: WIDTH;
}

size_t page_line_size(const char *text, size_t room) {
    if (strnlen(text, room + 1) <= room)
        return strlen(text);
    const char *space = memrchr(text + 1, ' ', room);
    return space ? (size_t)(space - text) : MAX(text_size_within(text, room), 1);
}

// A word is broken only to fit a width that was asked for: a path should stay whole, to be copied.
void page_print(struct page *page, const char *label, const char *text, bool wraps) {
    AUTO_FREE char *safe = (page->style.is_ascii ? escape_for_ascii : escape_for_terminal)(text);
    size_t indent = strlen(label);
    size_t room = MAX(page_width(page), indent + LEAST_ROOM) - indent;
    fputs(label, page->out);
    const char *rest = safe;
    while (wraps) {
        size_t size = page_line_size(rest, room);
        size += page->style.width ? 0 : strcspn(rest + size, " ");
        if (!rest[size])
            break;
        fprintf(page->out, "%.*s\n%*s", (int)size, rest, (int)indent, "");
        rest += size + (rest[size] == ' ');
    }
    fprintf(page->out, "%s\n", rest);
}

void page_title(struct page *page, const char *label, const char *text) {
    if (page->style.is_markdown)
        markdown_title(label, text, page->out);
    else
        page_print(page, label, text, true);
}

void page_row(struct page *page, const char *label, const char *text, bool wraps) {
    if (text && page->style.is_markdown)
        markdown_row(label, text, !wraps, page->out);
    else if (text)
        page_print(page, FORMAT("   %-10s", label), text, wraps);
}

const char *page_device(struct page *page, const struct device_summary *device) {
    return FORMAT("GPU %u%s%s%s", device->id, *device->name ? ", " : "", device->name,
                  device->capacity > 0 ? FORMAT(", of %s", BYTES(device->capacity)) : "");
}

const char *page_place(struct page *page, struct place place) {
    const char *label = place_label(place, &page->texts);
    if (!place.line && *place.function)
        return FORMAT("%s   (build with -g for the line)", label);
    size_t size = text_size_within(place.source, SOURCE_SHOWN);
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
        page_print(page, "Note     ", SIMULATED_NOTE, true);
    FOR_EACH (notice, notices)
        page_print(page, label, *notice, true);
}
