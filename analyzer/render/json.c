// Keys, once released, stay. docs/commands.md lists them.
#include <jansson.h>

#include "analyzer/render/render.h"
#include "analyzer/support/containers.h"
#include "analyzer/support/escape.h"

#define MAX_SITES 20

static const char *const VERDICTS[] = {[VERDICT_INCONCLUSIVE] = "inconclusive",
                                       [VERDICT_STABLE] = "stable",
                                       [VERDICT_GROWING] = "growing",
                                       [VERDICT_OOM] = "oom"};

static json_t *text(const char *value) {
    if (!value || !*value)
        return json_null();
    AUTO_FREE char *valid = escape_invalid_utf8(value);
    return json_string(valid);
}

static json_t *number(int64_t value) {
    return value == UNKNOWN ? json_null() : json_integer(value);
}

static json_t *real(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

// A rate under a byte is not rounded down to none.
static json_t *rounded(double value) {
    return fabs(value) < 0x1p62 && (fabs(value) >= 1 || value == 0) ? json_integer(llround(value))
                                                                    : real(value);
}

struct member {
    const char *key;
    json_t *value;
};

static json_t *object_of(const struct member *members) {
    json_t *object = json_object();
    for (; members->key; members++)
        json_object_set_new(object, members->key, members->value);
    return object;
}
#define OBJECT(...) object_of((const struct member[]){__VA_ARGS__, {0}})

static json_t *texts(const char *const *values) {
    json_t *array = json_array();
    FOR_EACH (value, values)
        json_array_append_new(array, text(*value));
    return array;
}

static json_t *place(const struct place *value) {
    return OBJECT({"file", text(value->file)}, {"line", number(value->line ?: (int64_t)UNKNOWN)},
                  {"function", text(value->function)}, {"source", text(value->source)},
                  {"module", text(value->module)});
}

static json_t *sites(const struct share *shares) {
    json_t *array = json_array();
    for (const struct share *share = shares; share < shares + MIN(arrlen(shares), MAX_SITES);
         share++) {
        json_t *site = place(&share->place);
        json_object_update_new(
            site,
            OBJECT({"caller", share->has_caller ? place(&share->caller) : json_null()},
                   {"borrowed", json_boolean(share->is_borrowed)}, {"bytes", number(share->bytes)},
                   {"bytes_per_step", rounded(share->rate.per_step)}));
        json_array_append_new(array, site);
    }
    return array;
}

static json_t *recompile(const struct recompile_facts *facts) {
    if (!facts->engine)
        return json_null();
    return OBJECT({"engine", text(facts->engine)}, {"name", text(facts->name)},
                  {"count", number(facts->count)}, {"still_coming", json_boolean(facts->is_coming)},
                  {"seconds", real(facts->seconds)},
                  {"bytes_per_compile", rounded(facts->bytes_per_compile)},
                  {"host_bytes_per_compile", rounded(facts->host_bytes_per_compile)},
                  {"cause", text(facts->cause)}, {"reason", text(facts->reason)});
}

static json_t *stairs(const struct stairs_facts *facts) {
    if (!facts->bytes)
        return json_null();
    return OBJECT({"bytes", number(facts->bytes)}, {"count", number(facts->count)},
                  {"steps_between", real(facts->steps_between)},
                  {"compiles_between", real(facts->compiles_between)});
}

static json_t *compiles(const struct report *report) {
    json_t *engines = json_object();
    FOR_EACH (each, report->compiles.engines)
        json_object_set_new(
            engines, each->engine,
            OBJECT({"count", number(each->count)}, {"seconds", real(each->seconds)}));
    return OBJECT({"count", number(report->compiles.count)},
                  {"graph_ids", number(report->compiles.graph_ids)},
                  {"seconds", real(report->compiles.seconds)}, {"engines", engines});
}

static json_t *findings(const struct report *report) {
    json_t *array = json_array();
    FOR_EACH (finding, report->findings) {
        json_array_append_new(
            array,
            OBJECT({"kind", text(finding->kind)}, {"bytes", number(finding->bytes)},
                   {"bytes_per_step", rounded(finding->rate.per_step)},
                   {"bytes_per_second", rounded(finding->rate.per_second)},
                   {"since_step", number(finding->since_step)}, {"device", number(finding->device)},
                   {"site", place(&finding->shares[0].place)}, {"sites", sites(finding->shares)},
                   {"kernels", texts(finding->kernels)}, {"holder", json_null()},
                   {"confidence", text(finding->confidence)}, {"summary", text(finding->summary)},
                   {"evidence", text(finding->evidence)},
                   {"kernel_evidence", text(finding->kernel_evidence)},
                   {"share_of_growth", real(finding->share_of_growth)},
                   {"compiles", recompile(&finding->recompile)},
                   {"stairs", stairs(&finding->stairs)}, {"fix", text(finding->fix)}));
    }
    return array;
}

static json_t *devices(const struct report *report) {
    json_t *array = json_array();
    FOR_EACH (device, report->devices) {
        json_array_append_new(array,
                              OBJECT({"id", number(device->id)}, {"name", text(device->name)},
                                     {"capacity", number(device->capacity)},
                                     {"peak_allocated", number(device->peak_allocated)},
                                     {"peak_reserved", number(device->peak_reserved)},
                                     {"outside", number(device->outside)}));
    }
    return array;
}

static json_t *oom(const struct oom *value) {
    return OBJECT({"device", number(value->device)},
                  {"requested", number((int64_t)MIN(value->requested, INT64_MAX))},
                  {"site", place(&value->place)}, {"capacity", number(value->capacity)},
                  {"allocated", number(value->allocated)}, {"cached", number(value->cached)},
                  {"outside", number(value->outside)});
}

void render_json(const struct report *report, FILE *out) {
#define FIGURE(group, name) {#name, number(report->group.name)}
    json_t *events =
        OBJECT(FIGURE(events, allocations), FIGURE(events, frees), FIGURE(events, kernels),
               FIGURE(events, kernel_times), FIGURE(events, copies), FIGURE(events, memsets),
               FIGURE(events, ranges), FIGURE(events, graph_launches),
               FIGURE(events, graph_updates), FIGURE(events, dropped));
    json_t *memory = OBJECT(FIGURE(memory, peak_allocated), FIGURE(memory, final_allocated),
                            FIGURE(memory, peak_reserved), FIGURE(memory, final_reserved),
                            FIGURE(memory, peak_framework_library), FIGURE(memory, peak_pinned),
                            FIGURE(memory, final_host));
#undef FIGURE
    json_t *growth = OBJECT({"bytes_per_step", rounded(report->growth.per_step)},
                            {"bytes_per_second", rounded(report->growth.per_second)},
                            {"steps_until_full", rounded(report->steps_until_full)},
                            {"seconds_until_full", rounded(report->seconds_until_full)});
    json_t *run = OBJECT({"trace", text(report->path)}, {"command", text(report->command)},
                         {"seconds", real(report->seconds)},
                         {"simulated", json_boolean(report->is_simulated)},
                         {"finished", json_boolean(report->is_finished)});
    json_t *root = OBJECT(
        {"verdict", text(VERDICTS[report->verdict])}, {"summary", text(report->headline)},
        {"steps", number(report->steps)}, {"step_source", text(report->step_source)},
        {"events", events}, {"memory", memory}, {"compiles", compiles(report)}, {"growth", growth},
        {"oom", report->has_oom ? oom(&report->oom) : json_null()}, {"findings", findings(report)},
        {"devices", devices(report)}, {"notices", texts(report->notices)}, {"run", run});
    // ASCII, so that nothing from the trace can act on a terminal.
    json_dumpf(root, out, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    fputc('\n', out);
    json_decref(root);
}
