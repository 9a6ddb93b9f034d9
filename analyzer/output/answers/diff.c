#include "analyzer/base/containers.h"
#include "analyzer/output/json/json_values.h"
#include "analyzer/output/paragraphs.h"
#include "analyzer/output/render.h"

#define ROWS_SHOWN 8

static double known(int64_t figure) {
    return figure == UNKNOWN ? NAN : (double)figure;
}

static const char *count_cell(struct page *page, double count) {
    if (isnan(count) || count != floor(count))
        return isnan(count) ? page_cell(page, count) : FORMAT("%12.2f", count);
    return FORMAT("%12s", as_count((uint64_t)count).text);
}

static void print_pair(struct page *page, const char *(*cell)(struct page *, double), double a,
                       double b, const char *label) {
    if (!isnan(a) || !isnan(b))
        page_print(page, "", FORMAT("%s%s   %s", cell(page, a), cell(page, b), label), false);
}

static void print_title(struct page *page, const char *title) {
    page_print(page, "\n", FORMAT("%12s%12s   %s", "A", "B", title), false);
}

static void print_rest(struct page *page, ptrdiff_t count) {
    if (count > ROWS_SHOWN)
        page_print(page, "", FORMAT("%27s--json has %td more", "", count - ROWS_SHOWN), false);
}

static void print_totals(struct page *page, const struct diff *diff) {
    const struct report *a = &diff->reports[0];
    const struct report *b = &diff->reports[1];
    print_title(page, FORMAT("A is %s, B is %s", a->path, b->path));
    print_pair(page, count_cell, known(a->steps), known(b->steps), "steps");
    print_pair(page, count_cell, known(a->compiles.count), known(b->compiles.count), "compiles");
    print_pair(page, page_cell, known(a->memory.peak_allocated), known(b->memory.peak_allocated),
               "allocated, at the peak");
    print_pair(page, page_cell, known(a->memory.peak_reserved), known(b->memory.peak_reserved),
               "reserved, at the peak");
    for (enum ledger_line line = 0; line <= LINE_USED; line++)
        if (diff->lines[0][line] != diff->lines[1][line])
            print_pair(page, page_cell, diff->lines[0][line], diff->lines[1][line],
                       FORMAT("%s, at the end", LINE_NAMES[line].label));
}

static void print_sites(struct page *page, const struct site_difference *sites) {
    if (arrlen(sites))
        print_title(page, "held by each line");
    for (ptrdiff_t i = 0; i < MIN(arrlen(sites), ROWS_SHOWN); i++) {
        const struct site_difference *site = &sites[i];
        bool is_at_end = 2 * fabs(site->at_end[0] - site->at_end[1]) >=
                         fabs(site->at_peak[0] - site->at_peak[1]);
        const double *pair = is_at_end ? site->at_end : site->at_peak;
        print_pair(
            page, page_cell, pair[0], pair[1],
            FORMAT("%s   [at the %s]", page_place(page, site->place), is_at_end ? "end" : "peak"));
    }
    print_rest(page, arrlen(sites));
}

static void print_tensor_rows(struct page *page, const struct tensor_difference *rows) {
    if (arrlen(rows))
        print_title(page, "tensors, at the failure or the peak");
    for (const struct tensor_difference *row = rows;
         rows && row < rows + MIN(arrlen(rows), ROWS_SHOWN); row++)
        print_pair(
            page, page_cell, row->bytes[0], row->bytes[1],
            FORMAT("%s   %s   [%.0f and %.0f]", shape_text(&row->group.shape, &page->texts),
                   row->group.part < PART_LIMIT ? PART_NAMES[row->group.part].label : "arrays",
                   row->count[0], row->count[1]));
    print_rest(page, arrlen(rows));
}

static void print_counts(struct page *page, const struct count_difference *rows) {
    if (!arrlen(rows))
        return;
    bool is_by_step = !rows->engine && !isnan(rows->per_step[0] + rows->per_step[1]);
    print_title(page, rows->engine ? "compiles" : is_by_step ? "launches a step" : "launches");
    for (const struct count_difference *row = rows; row < rows + MIN(arrlen(rows), ROWS_SHOWN);
         row++) {
        const double *pair = is_by_step ? row->per_step : row->count;
        print_pair(page, count_cell, pair[0], pair[1],
                   row->engine
                       ? FORMAT("%s%s(%s)   %s", row->name, *row->name ? " " : "", row->engine,
                                row->place.line ? page_place(page, row->place) : "")
                       : row->name);
    }
    print_rest(page, arrlen(rows));
}

void render_diff_text(const struct diff *diff, FILE *out) {
    struct page *page = &(struct page){.out = out};
    bool is_simulated = diff->reports[0].is_simulated || diff->reports[1].is_simulated;
    page_print(page, "", diff->headline, true);
    print_totals(page, diff);
    print_counts(page, diff->compiles);
    print_sites(page, diff->sites);
    print_tensor_rows(page, diff->tensors);
    print_counts(page, diff->kernels);
    if (diff->notices || is_simulated)
        fputc('\n', out);
    page_notes(page, "Note     ", diff->notices, is_simulated);
    texts_deinit(&page->texts);
}

static yajl_val pair_value(yajl_val (*value)(double), const double *pair) {
    return ROW(value(pair[0]), value(pair[1]));
}

static yajl_val site_value(const struct site_difference *site) {
    return OBJECT({"site", place_value(&site->place)},
                  {"at_peak", pair_value(rounded_value, site->at_peak)},
                  {"at_end", pair_value(rounded_value, site->at_end)},
                  {"bytes_per_step", pair_value(rounded_value, site->bytes_per_step)});
}

static yajl_val tensor_value(const struct tensor_difference *row) {
    return OBJECT(
        {"shape", sizes_value(&row->group.shape)}, {"dtype", text_value(row->group.shape.dtype)},
        {"role", text_value(row->group.part < PART_LIMIT ? PART_NAMES[row->group.part].key : NULL)},
        {"bytes", pair_value(rounded_value, row->bytes)},
        {"count", pair_value(rounded_value, row->count)});
}

static yajl_val count_value(const struct count_difference *row) {
    yajl_val value =
        OBJECT({"name", text_value(row->name)}, {"count", pair_value(rounded_value, row->count)},
               {"per_step", pair_value(json_real, row->per_step)});
    if (row->engine)
        json_merge(value,
                   OBJECT({"engine", text_value(row->engine)}, {"site", place_value(&row->place)}));
    return value;
}

void render_diff_json(const struct diff *diff, FILE *out) {
    write_json(
        OBJECT({"summary", text_value(diff->headline)},
               {"sites", ARRAY_OF(site, diff->sites, site_value(site))},
               {"tensors", ARRAY_OF(row, diff->tensors, tensor_value(row))},
               {"kernels", ARRAY_OF(row, diff->kernels, count_value(row))},
               {"compiles", ARRAY_OF(row, diff->compiles, count_value(row))},
               {"notices", text_values(diff->notices)},
               {"reports", ROW(report_value(&diff->reports[0]), report_value(&diff->reports[1]))}),
        out);
}
