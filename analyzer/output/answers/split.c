#include "analyzer/base/containers.h"
#include "analyzer/output/json/json_values.h"
#include "analyzer/output/paragraphs.h"
#include "analyzer/output/render.h"

static const char *headline(struct page *page, const struct split *split) {
    FOR_EACH (part, split->parts)
        if (!part->fits)
            return FORMAT("No cut makes %s fit on cards of %s: %s alone needs %s. Use a smaller "
                          "batch, or split that layer itself.",
                          split->model, BYTES(split->limit), part->layers[0],
                          BYTES(part->peak_allocated + fmax(split->overhead, 0)));
    if (arrlen(split->parts) == 1)
        return FORMAT("All of %s fits on one card of %s.", split->model, BYTES(split->limit));
    const char *cuts = "";
    for (ptrdiff_t i = 1; i < arrlen(split->parts); i++)
        cuts = FORMAT("%s%s%s", cuts,
                      i == 1                         ? ""
                      : i + 1 < arrlen(split->parts) ? ", "
                                                     : " and ",
                      split->parts[i].layers[0]);
    return FORMAT("%td cards of %s hold %s. Cut it before %s.", arrlen(split->parts),
                  BYTES(split->limit), split->model, cuts);
}

void render_split_text(const struct split *split, FILE *out) {
    struct page *page = &(struct page){.out = out};
    page_print(page, "", headline(page, split), true);
    page_print(page, "\n",
               FORMAT("%4s%12s%12s%12s%12s%12s   %s", "card", "weights", "peak", "overhead",
                      "in all", "sends on", "layers"),
               false);
    FOR_EACH (part, split->parts)
        page_print(page, "",
                   FORMAT("%4td%s%s%s%s%s   %s%s%s%s", part - split->parts,
                          page_cell(page, part->parameter_bytes),
                          page_cell(page, part->peak_allocated), page_cell(page, split->overhead),
                          page_cell(page, part->peak_allocated + fmax(split->overhead, 0)),
                          page_cell(page, part->output_bytes), part->layers[0],
                          arrlen(part->layers) > 1 ? " to " : "",
                          arrlen(part->layers) > 1 ? arrlast(part->layers) : "",
                          part->fits ? "" : " (too large)"),
                   false);
    if (split->warnings || split->is_simulated)
        fputc('\n', out);
    page_notes(page, "Warning  ", split->warnings, split->is_simulated);
    texts_deinit(&page->texts);
}

static yajl_val part_value(const struct split_part *part) {
    return OBJECT(
        {"layers", text_values(part->layers)}, {"parameters", rounded_value(part->parameter_bytes)},
        {"peak_allocated", rounded_value(part->peak_allocated)},
        {"output", rounded_value(part->output_bytes)}, {"fits", json_boolean(part->fits)});
}

void render_split_json(const struct split *split, FILE *out) {
    write_json(
        OBJECT({"model", text_value(split->model)}, {"limit", json_integer((int64_t)split->limit)},
               {"overhead", rounded_value(split->overhead)}, {"fits", json_boolean(split->fits)},
               {"parts", ARRAY_OF(part, split->parts, part_value(part))},
               {"warnings", text_values(split->warnings)},
               {"simulated", json_boolean(split->is_simulated)}),
        out);
}
