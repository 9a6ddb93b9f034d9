#include "analyzer/ranks/report_reader.h"

#include "analyzer/support/containers.h"

#define EACH_MEMBER(item, object, key) \
    for (size_t item##_at = 0; (item = json_array_get(get(object, key), item##_at)); item##_at++)

static const json_t *get(const json_t *object, const char *key) {
    return json_object_get(object, key);
}

static const char *optional_text(const json_t *value, struct texts *texts) {
    return json_is_string(value) ? text_format(texts, "%s", json_string_value(value)) : NULL;
}

static const char *text(const json_t *object, const char *key, struct texts *texts) {
    return optional_text(get(object, key), texts) ?: "";
}

static double real(const json_t *object, const char *key) {
    return json_is_number(get(object, key)) ? json_number_value(get(object, key)) : NAN;
}

static int64_t number(const json_t *object, const char *key) {
    if (json_is_integer(get(object, key)))
        return json_integer_value(get(object, key));
    return fabs(real(object, key)) < 0x1p63 ? (int64_t)real(object, key) : UNKNOWN;
}

static struct rate rate(const json_t *object) {
    return (struct rate){real(object, "bytes_per_step"), real(object, "bytes_per_second")};
}

static struct place place(const json_t *site, struct texts *texts) {
    return (struct place){text(site, "file", texts),     (uint32_t)MAX(number(site, "line"), 0),
                          text(site, "function", texts), text(site, "source", texts),
                          text(site, "module", texts),   (uint64_t)MAX(number(site, "offset"), 0)};
}

static struct share *shares(const json_t *object, const char *key, struct texts *texts) {
    struct share *all = NULL;
    const json_t *site;
    EACH_MEMBER (site, object, key)
        arrput(all, ((struct share){place(site, texts), place(get(site, "caller"), texts),
                                    json_is_object(get(site, "caller")),
                                    json_is_true(get(site, "borrowed")), number(site, "bytes"),
                                    rate(site)}));
    return all;
}

static struct recompile_facts recompile(const json_t *facts, struct texts *texts) {
    return (struct recompile_facts){optional_text(get(facts, "engine"), texts),
                                    text(facts, "name", texts),
                                    number(facts, "count"),
                                    json_is_true(get(facts, "still_coming")),
                                    real(facts, "seconds"),
                                    real(facts, "bytes_per_compile"),
                                    real(facts, "host_bytes_per_compile"),
                                    text(facts, "cause", texts),
                                    optional_text(get(facts, "reason"), texts)};
}

static struct finding finding(const json_t *value, struct texts *texts) {
    const json_t *stairs = get(value, "stairs");
    struct finding found = {
        .kind = text(value, "kind", texts),
        .summary = text(value, "summary", texts),
        .evidence = text(value, "evidence", texts),
        .confidence = text(value, "confidence", texts),
        .fix = text(value, "fix", texts),
        .device = (uint32_t)number(value, "device"),
        .bytes = number(value, "bytes"),
        .rate = rate(value),
        .since_step = number(value, "since_step"),
        .share_of_growth = real(value, "share_of_growth"),
        .site_label = optional_text(get(value, "site_label"), texts),
        .recompile = recompile(get(value, "compiles"), texts),
        .stairs = {MAX(number(stairs, "bytes"), 0), number(stairs, "count"),
                   real(stairs, "steps_between"), real(stairs, "compiles_between")},
        .shares = shares(value, "sites", texts),
        .kernel_evidence = optional_text(get(value, "kernel_evidence"), texts),
    };
    // A label is printed as ours, unescaped.
    if (found.site_label &&
        found.site_label[strspn(found.site_label, "abcdefghijklmnopqrstuvwxyz ")])
        found.site_label = NULL;
    if (!found.shares)
        arrput(found.shares, ((struct share){.place = place(NULL, texts), .bytes = UNKNOWN}));
    const json_t *item;
    EACH_MEMBER (item, value, "kernels")
        arrput(found.kernels, optional_text(item, texts) ?: "");
    EACH_MEMBER (item, value, "holders")
        arrput(found.holders,
               ((struct held_by){text(item, "text", texts), text(item, "path", texts),
                                 text(item, "scope", texts), number(item, "bytes"),
                                 number(item, "blocks"), number(item, "step")}));
    EACH_MEMBER (item, value, "settings")
        arrput(found.settings, ((struct setting_outcome){text(item, "setting", texts),
                                                         number(item, "peak_reserved"),
                                                         json_is_true(get(item, "fits")),
                                                         json_is_true(get(item, "advised"))}));
    return found;
}

static struct oom oom(const json_t *value, struct texts *texts) {
    return (struct oom){(uint32_t)number(value, "device"),
                        (uint64_t)MAX(number(value, "requested"), 0),
                        place(get(value, "site"), texts),
                        number(value, "capacity"),
                        number(value, "allocated"),
                        number(value, "cached"),
                        number(value, "outside"),
                        number(value, "free"),
                        number(value, "largest_free_piece"),
                        .pins = shares(value, "pins", texts),
                        optional_text(get(value, "cause"), texts),
                        optional_text(get(value, "explanation"), texts)};
}

static struct ledger ledger(const json_t *value, struct texts *texts) {
    struct ledger read = {.device = (uint32_t)number(value, "device"),
                          .moment = text(value, "moment", texts),
                          .title = text(value, "title", texts),
                          .seconds = real(value, "seconds"),
                          .step = number(value, "step"),
                          .has_parts = json_is_object(get(value, "tensors"))};
    for (enum ledger_line line = 0; line < LINE_LIMIT; line++)
        read.lines[line] = real(value, LINE_NAMES[line].key);
    for (enum ledger_part part = 0; part < PART_LIMIT; part++)
        read.parts[part] = real(get(value, "tensors"), PART_NAMES[part].key);
    const json_t *item;
    EACH_MEMBER (item, value, "layers") {
        struct layer_total layer = {text(item, "path", texts), real(item, "bytes"),
                                    .is_telling = true};
        for (enum ledger_part part = 0; part < PART_LIMIT; part++)
            layer.parts[part] = real(item, PART_NAMES[part].key);
        arrput(read.layers, layer);
    }
    return read;
}

static void read_figures(const json_t *value, struct report *report) {
#define X(group, name) report->group.name = number(get(value, #group), #name);
    REPORT_EVENTS(X)
    REPORT_MEMORY(X)
    X(compiles, count)
    X(compiles, graph_ids)
#undef X
    report->steps = number(value, "steps");
    report->growth = rate(get(value, "growth"));
    report->steps_until_full = real(get(value, "growth"), "steps_until_full");
    report->seconds_until_full = real(get(value, "growth"), "seconds_until_full");
    report->compiles.seconds = real(get(value, "compiles"), "seconds");
    json_t *engines = json_object_get(get(value, "compiles"), "engines");
    for (void *at = json_object_iter(engines); at; at = json_object_iter_next(engines, at))
        arrput(report->compiles.engines,
               ((struct engine_summary){text_format(&report->texts, "%s", json_object_iter_key(at)),
                                        number(json_object_iter_value(at), "count"),
                                        real(json_object_iter_value(at), "seconds")}));
}

static void read_run(const json_t *run, struct report *report) {
    report->path = text(run, "trace", &report->texts);
    report->command = text(run, "command", &report->texts);
    report->host = text(run, "host", &report->texts);
    report->source = optional_text(get(run, "source"), &report->texts);
    report->rank = MIN(MAX(number(run, "rank"), UNKNOWN), INT32_MAX);
    report->seconds = real(run, "seconds");
    report->is_simulated = json_is_true(get(run, "simulated"));
    report->is_finished = json_is_true(get(run, "finished"));
}

bool report_from_value(const json_t *value, struct report *report) {
    *report = (struct report){0};
    const char *verdict = json_string_value(get(value, "verdict")) ?: "";
    while (strcmp(verdict_name(report->verdict), verdict) != 0)
        if (report->verdict++ == VERDICT_OOM)
            return false;
    struct texts *texts = &report->texts;
    report->headline = text(value, "summary", texts);
    report->step_source = text(value, "step_source", texts);
    read_figures(value, report);
    read_run(get(value, "run"), report);
    if ((report->has_oom = json_is_object(get(value, "oom"))))
        report->oom = oom(get(value, "oom"), texts);
    const json_t *item;
    EACH_MEMBER (item, value, "findings")
        arrput(report->findings, finding(item, texts));
    EACH_MEMBER (item, value, "notices")
        arrput(report->notices, optional_text(item, texts) ?: "");
    EACH_MEMBER (item, value, "ledgers")
        arrput(report->ledgers, ledger(item, texts));
    EACH_MEMBER (item, value, "devices")
        arrput(report->devices,
               ((struct device_summary){(uint32_t)number(item, "id"), text(item, "name", texts),
                                        number(item, "capacity"), number(item, "peak_allocated"),
                                        number(item, "peak_reserved"), number(item, "outside")}));
    return true;
}
