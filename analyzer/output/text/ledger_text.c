#include "analyzer/output/text/ledger_text.h"

#include "analyzer/base/containers.h"

#define LABEL "%-29s"
// Most frameworks pin a little for their own transfers.
#define LEAST_OFF_CARD_BYTES (8 * MIB)
#define LAYERS_SHOWN 5
#define LAYER_PARTS_SHOWN 2

// A row of zeros is left out, unless it is one that a reader looks for.
static void print_figures(struct page *page, const char *label, const struct ledger *ledgers,
                          size_t count, bool is_part, size_t index) {
    bool is_wanted = !is_part && index >= LINE_OTHER_PROCESSES && index != LINE_DRIVER;
    bool is_shown = false;
    const char *cells = "";
    for (const struct ledger *ledger = ledgers; ledger < ledgers + count; ledger++) {
        double bytes = !is_part            ? ledger->lines[index]
                       : ledger->has_parts ? ledger->parts[index]
                                           : NAN;
        is_shown |= !isnan(bytes) && (bytes != 0 || is_wanted);
        cells = FORMAT("%s%s", cells, page_cell(page, bytes));
    }
    if (is_shown)
        page_print(page, FORMAT(LABEL, FORMAT("%*s%s", is_part ? 5 : 3, "", label)), cells, false);
}

static double item_in(const struct ledger *ledger, const struct ledger_item *wanted) {
    FOR_EACH (item, ledger->items)
        if (item->line == wanted->line && strcmp(item->name, wanted->name) == 0)
            return item->bytes;
    return 0;
}

static void print_items(struct page *page, const struct ledger *ledgers, size_t count,
                        enum ledger_line line) {
    for (const struct ledger *owner = ledgers; owner < ledgers + count; owner++) {
        FOR_EACH (item, owner->items) {
            bool is_new = item->line == line;
            const char *cells = "";
            for (const struct ledger *ledger = ledgers; ledger < ledgers + count; ledger++) {
                is_new &= ledger >= owner || !item_in(ledger, item);
                cells = FORMAT("%s%s", cells, page_cell(page, item_in(ledger, item)));
            }
            if (is_new)
                page_print(
                    page, "     ",
                    FORMAT("%-24s%s",
                           FORMAT("%s%s", line == LINE_LIBRARIES ? "" : "in pool ", item->name),
                           cells),
                    false);
        }
    }
}

static void print_off_card(struct page *page, const struct ledger *ledgers, size_t count,
                           bool is_pinned) {
    bool is_shown = false;
    const char *cells = "";
    for (const struct ledger *ledger = ledgers; ledger < ledgers + count; ledger++) {
        double bytes = is_pinned ? ledger->pinned : ledger->sleeping;
        is_shown |= bytes >= LEAST_OFF_CARD_BYTES;
        cells = FORMAT("%s%s", cells, page_cell(page, bytes));
    }
    if (is_shown)
        page_print(page,
                   FORMAT(LABEL, is_pinned ? "   pinned, on the host" : "   asleep, off the card"),
                   cells, false);
}

static const char *largest_parts(struct page *page, struct layer_total layer) {
    const char *text = "";
    for (int shown = 0; shown < LAYER_PARTS_SHOWN; shown++) {
        enum ledger_part most = 0;
        for (enum ledger_part part = 0; part < PART_LIMIT; part++)
            most = layer.parts[part] > layer.parts[most] ? part : most;
        if (layer.parts[most] > 0)
            text = FORMAT("%s%s%s %s", text, shown ? ", " : "", PART_NAMES[most].label,
                          BYTES(layer.parts[most]));
        layer.parts[most] = 0;
    }
    return text;
}

static void print_layers(struct page *page, const struct ledger *ledger) {
    int shown = 0;
    FOR_EACH (layer, ledger->layers) {
        if (!layer->is_telling || shown == LAYERS_SHOWN)
            continue;
        if (!shown++)
            page_print(page, "   ",
                       FORMAT("layers, at %s%s", strcmp(ledger->moment, "at") ? "the " : "",
                              ledger->title),
                       false);
        page_print(page, "     ",
                   FORMAT("%-24s%s   %s", layer->path, page_cell(page, layer->bytes),
                          largest_parts(page, *layer)),
                   false);
    }
}

static void print_table(struct page *page, const struct device_summary *device,
                        const struct ledger *ledgers, size_t count) {
    const struct ledger *detailed = ledgers;
    const char *titles = "";
    for (const struct ledger *ledger = ledgers; ledger < ledgers + count; ledger++) {
        titles = FORMAT("%s%12s", titles, ledger->title);
        detailed = strcmp(ledger->moment, "end") ? ledger : detailed;
    }
    fputc('\n', page->out);
    page_print(page, "",
               FORMAT(LABEL "%s",
                      FORMAT("GPU %u%s%s", device->id, *device->name ? ", " : "", device->name),
                      titles),
               false);
    for (enum ledger_line line = 0; line < LINE_LIMIT; line++) {
        print_figures(page, LINE_NAMES[line].label, ledgers, count, false, line);
        for (enum ledger_part part = 0; line == LINE_POOL_IN_USE && part < PART_LIMIT; part++)
            print_figures(page, PART_NAMES[part].label, ledgers, count, true, part);
        print_items(page, ledgers, count, line);
    }
    print_off_card(page, ledgers, count, false);
    print_off_card(page, ledgers, count, true);
    print_layers(page, detailed);
}

static bool has_figures(const struct ledger *ledger) {
    for (enum ledger_line line = 0; line < LINE_LIMIT; line++)
        if (!isnan(ledger->lines[line]))
            return true;
    return false;
}

void print_ledgers(struct page *page, const struct report *report) {
    size_t first = 0;
    FOR_EACH (device, report->devices) {
        size_t end = first;
        while (end < arrlenu(report->ledgers) && report->ledgers[end].device == device->id)
            end++;
        if (end > first && !report->is_on_cpu && has_figures(&report->ledgers[first]))
            print_table(page, device, &report->ledgers[first], end - first);
        first = end;
    }
}
