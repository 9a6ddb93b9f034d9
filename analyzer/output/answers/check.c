#include "analyzer/base/containers.h"
#include "analyzer/output/json/json_values.h"
#include "analyzer/output/paragraphs.h"
#include "analyzer/output/render.h"

void render_check_text(const struct check *check, FILE *out) {
    struct page *page = &(struct page){.out = out};
    page_print(page, "",
               FORMAT("%s: %s%s", check->report.path, check->has_passed ? "passed" : "FAILED",
                      check->unjudged ? FORMAT("; not judged: %s", check->unjudged) : ""),
               false);
    FOR_EACH (gate, check->gates)
        page_print(page, FORMAT("   %-9s%-10s", result_name(gate->result), gate->name), gate->text,
                   true);
    page_notes(page, "", NULL, check->report.is_simulated);
    texts_deinit(&page->texts);
}

static yajl_val gate_value(const struct gate *gate) {
    return OBJECT({"name", text_value(gate->name)},
                  {"result", text_value(result_name(gate->result))},
                  {"value", rounded_value(gate->value)}, {"limit", rounded_value(gate->limit)},
                  {"text", text_value(gate->text)});
}

void render_check_json(const struct check *check, FILE *out) {
    write_json(OBJECT({"passed", json_boolean(check->has_passed)},
                      {"judged_all", json_boolean(!check->unjudged)},
                      {"checks", ARRAY_OF(gate, check->gates, gate_value(gate))},
                      {"report", report_value(&check->report)}),
               out);
}
