#include "analyzer/base/containers.h"
#include "analyzer/output/json/json_values.h"
#include "analyzer/output/paragraphs.h"
#include "analyzer/output/render.h"

#define LINES_SHOWN 5

static const char *const POWERS[MAX_POWER + 1] = {"constant", "linear", "quadratic", "cubic",
                                                  "quartic"};

static const char *about_the_limit(struct page *page, const struct fit *fit) {
    if (!fit->limit)
        return "";
    if (!fit->largest_size || isinf(fit->largest_size))
        return FORMAT(" %s size fits in %s.", fit->largest_size ? "Every" : "No",
                      BYTES(fit->limit));
    const char *text = fit->size == fit->largest_size ? ""
                       : fit->fits                    ? " That fits."
                                                      : " That does not fit.";
    return FORMAT("%s The largest size that fits in %s is %.10g (%.10g to %.10g).", text,
                  BYTES(fit->limit), fit->largest_size, fit->largest_low, fit->largest_high);
}

void render_fit_text(const struct fit *fit, FILE *out) {
    struct page *page = &(struct page){.out = out};
    page_print(page, "",
               FORMAT("At size %.10g the peak is %s allocated (%s to %s).%s", fit->size,
                      BYTES(fit->peak_allocated), BYTES(fit->peak_low), BYTES(fit->peak_high),
                      about_the_limit(page, fit)),
               true);
    if (fit->is_by_blocks)
        fputc('\n', out);
    if (!isnan(fit->peak_reserved + fit->overhead))
        page_row(page, "the card",
                 FORMAT("%s if there is room: %s reserved, and %s for the context, modules, "
                        "libraries and driver",
                        BYTES(fit->peak_reserved + fit->overhead), BYTES(fit->peak_reserved),
                        BYTES(fit->overhead)),
                 true);
    const char *growth = NULL;
    for (int power = 0; power <= MAX_POWER; power++)
        if (fit->bytes_by_power[power] > 0)
            growth = FORMAT("%s%s%s %s", growth ?: "", growth ? ", " : "",
                            BYTES(fit->bytes_by_power[power]), POWERS[power]);
    page_row(page, "growth", growth, true);
    for (ptrdiff_t i = 0; i < MIN(arrlen(fit->shares), LINES_SHOWN); i++)
        page_row(page, i ? "" : "made at",
                 FORMAT("%s   [%s]", page_place(page, fit->shares[i].place),
                        BYTES(fit->shares[i].bytes)),
                 false);
    page_print(page, "\n", FORMAT("%12s%12s%12s", "size", "measured", "modelled"), false);
    FOR_EACH (run, fit->runs)
        page_print(page, "",
                   FORMAT("%12.10g%s%s   %s", run->size, page_cell(page, run->peak_allocated),
                          page_cell(page, run->modelled), run->path),
                   false);
    if (fit->warnings || fit->is_simulated)
        fputc('\n', out);
    page_notes(page, "Warning  ", fit->warnings, fit->is_simulated);
    texts_deinit(&page->texts);
}

static yajl_val size_value(double size) {
    return size == floor(size) ? rounded_value(size) : json_real(size);
}

static yajl_val pair(yajl_val low, yajl_val high) {
    return ROW(low, high);
}

static yajl_val run_value(const struct fit_run *run) {
    return OBJECT({"trace", text_value(run->path)}, {"size", size_value(run->size)},
                  {"peak_allocated", rounded_value(run->peak_allocated)},
                  {"modelled", rounded_value(run->modelled)});
}

void render_fit_json(const struct fit *fit, FILE *out) {
    yajl_val growth = fit->is_by_blocks ? json_object() : json_null();
    for (int power = 0; power <= MAX_POWER && fit->is_by_blocks; power++)
        json_set(growth, POWERS[power], rounded_value(fit->bytes_by_power[power]));
    write_json(OBJECT({"size", size_value(fit->size)},
                      {"peak_allocated", rounded_value(fit->peak_allocated)},
                      {"peak_allocated_range",
                       pair(rounded_value(fit->peak_low), rounded_value(fit->peak_high))},
                      {"peak_reserved", rounded_value(fit->peak_reserved)},
                      {"overhead", rounded_value(fit->overhead)}, {"growth", growth},
                      {"sites", sites_value(fit->shares)},
                      {"limit", fit->limit ? json_integer((int64_t)fit->limit) : json_null()},
                      {"fits", fit->limit ? json_boolean(fit->fits) : json_null()},
                      {"largest_size", size_value(fit->largest_size)},
                      {"largest_size_range", fit->limit ? pair(size_value(fit->largest_low),
                                                               size_value(fit->largest_high))
                                                        : json_null()},
                      {"method", text_value(fit->is_by_blocks ? "blocks" : "peaks")},
                      {"runs", ARRAY_OF(run, fit->runs, run_value(run))},
                      {"warnings", text_values(fit->warnings)},
                      {"simulated", json_boolean(fit->is_simulated)}),
               out);
}
