// Keys, once released, stay. docs/json.md lists them.
#include "analyzer/base/containers.h"
#include "analyzer/output/json/json_values.h"
#include "analyzer/output/render.h"

#define LAYERS_IN_SUMMARY 8

static yajl_val recompile(const struct recompile_facts *facts) {
    if (!facts->engine)
        return json_null();
    return OBJECT({"engine", text_value(facts->engine)}, {"name", text_value(facts->name)},
                  {"count", number_value(facts->count)},
                  {"still_coming", json_boolean(facts->is_coming)},
                  {"seconds", json_real(facts->seconds)},
                  {"bytes_per_compile", rounded_value(facts->bytes_per_compile)},
                  {"host_bytes_per_compile", rounded_value(facts->host_bytes_per_compile)},
                  {"cause", text_value(facts->cause)}, {"reason", text_value(facts->reason)});
}

static yajl_val segments(const struct segment_facts *facts) {
    if (!facts->bytes)
        return json_null();
    return OBJECT({"bytes", number_value(facts->bytes)}, {"count", number_value(facts->count)},
                  {"steps_between", json_real(facts->steps_between)},
                  {"compiles_between", json_real(facts->compiles_between)});
}

static yajl_val compiles(const struct report *report) {
    yajl_val engines = json_object();
    FOR_EACH (each, report->compiles.engines)
        json_set(
            engines, each->engine,
            OBJECT({"count", number_value(each->count)}, {"seconds", json_real(each->seconds)}));
    return OBJECT({"count", number_value(report->compiles.count)},
                  {"graph_ids", number_value(report->compiles.graph_ids)},
                  {"seconds", json_real(report->compiles.seconds)}, {"engines", engines});
}

static yajl_val holder(const struct held_by *held) {
    return OBJECT({"path", text_value(held->path)}, {"scope", text_value(held->scope)},
                  {"bytes", number_value(held->bytes)}, {"blocks", number_value(held->blocks)},
                  {"step", number_value(held->step)}, {"text", text_value(held->text)});
}

static yajl_val setting(const struct setting_outcome *outcome) {
    return OBJECT({"setting", text_value(outcome->setting)},
                  {"peak_reserved", number_value(outcome->peak_reserved)},
                  {"fits", json_boolean(outcome->fits)},
                  {"advised", json_boolean(outcome->is_advised)});
}

static yajl_val rank_label(const struct rank *rank) {
    return rank->is_numbered ? number_value(rank->number) : text_value(rank->name);
}

static yajl_val rank(const struct rank *value) {
    return OBJECT({"rank", number_value(value->number)}, {"name", text_value(value->name)},
                  {"trace", text_value(value->path)}, {"host", text_value(value->host)},
                  {"verdict", text_value(verdict_name(value->verdict))},
                  {"summary", text_value(value->headline)}, {"steps", number_value(value->steps)},
                  {"peak_allocated", number_value(value->peak_allocated)},
                  {"bytes_per_step", rounded_value(value->growth.per_step)},
                  {"difference", text_value(value->difference)});
}

static yajl_val with_whereabouts(yajl_val object, const struct whereabouts *where) {
    json_merge(
        object,
        OBJECT({"phase", text_value(where->phase)}, {"layer", text_value(where->layer)},
               {"operation", text_value(where->operation)},
               {"library_site", where->library.line ? place_value(&where->library) : json_null()}));
    return object;
}

static yajl_val need(const struct need *value) {
    return OBJECT({"peak_allocated", number_value(value->peak_allocated)},
                  {"peak_reserved", number_value(value->peak_reserved)},
                  {"total", number_value(value->total)}, {"low", number_value(value->low)},
                  {"high", number_value(value->high)},
                  {"at_least", json_boolean(value->is_at_least)},
                  {"fits", json_boolean(value->fits)}, {"likely_allocated", json_null()},
                  {"room", number_value(value->room)}, {"least", number_value(value->least)},
                  {"command", text_value(value->command)}, {"text", text_value(value->text)});
}

static yajl_val truth(int64_t value) {
    return value == UNKNOWN ? json_null() : json_boolean(value);
}

static yajl_val change(const struct change_advice *value) {
    return OBJECT({"change", text_value(value->change)}, {"text", text_value(value->text)},
                  {"acts_on", number_value(value->acts_on)}, {"phase", text_value(value->phase)},
                  {"measured", json_boolean(value->total != UNKNOWN)},
                  {"peak_allocated", number_value(value->peak_allocated)},
                  {"total", number_value(value->total)}, {"fits", truth(value->fits)},
                  {"cost", text_value(value->cost)}, {"untried", text_value(value->untried)});
}

static yajl_val location(bool is_on_host) {
    return text_value(is_on_host ? "host" : "device");
}

static yajl_val findings(const struct report *report) {
    yajl_val array = json_array();
    FOR_EACH (finding, report->findings) {
        json_append(
            array,
            OBJECT({"kind", text_value(finding->kind)}, {"bytes", number_value(finding->bytes)},
                   {"bytes_per_step", rounded_value(finding->rate.per_step)},
                   {"bytes_per_second", rounded_value(finding->rate.per_second)},
                   {"since_step", number_value(finding->since_step)},
                   {"device", number_value(finding->device)},
                   {"location", location(finding->is_on_host)},
                   {"site", place_value(&finding->shares[0].place)},
                   {"sites", sites_value(finding->shares)},
                   {"kernels", text_values(finding->kernels)},
                   {"holder", text_value(finding->holders ? finding->holders->text : NULL)},
                   {"holders", ARRAY_OF(each, finding->holders, holder(each))},
                   {"settings", ARRAY_OF(each, finding->settings, setting(each))},
                   {"confidence", text_value(finding->confidence)},
                   {"summary", text_value(finding->summary)},
                   {"evidence", text_value(finding->evidence)},
                   {"kernel_evidence", text_value(finding->kernel_evidence)},
                   {"grows", json_boolean(finding->is_growth)},
                   {"share_of_growth", json_real(finding->share_of_growth)},
                   {"compiles", recompile(&finding->recompile)},
                   {"stairs", segments(&finding->segments)}, {"fix", text_value(finding->fix)},
                   {"site_label", text_value(finding->site_label ?: "made at")},
                   {"ranks", report->ranks
                                 ? ARRAY_OF(each, finding->ranks, rank_label(&report->ranks[*each]))
                                 : json_null()},
                   {"ranks_text", text_value(finding->ranks_text)}));
        with_whereabouts(json_item(array, json_length(array) - 1), &finding->where);
    }
    return array;
}

static yajl_val devices(const struct report *report) {
    yajl_val array = json_array();
    FOR_EACH (device, report->devices) {
        json_append(array,
                    OBJECT({"id", number_value(device->id)}, {"name", text_value(device->name)},
                           {"capacity", number_value(device->capacity)},
                           {"peak_allocated", number_value(device->peak_allocated)},
                           {"peak_reserved", number_value(device->peak_reserved)},
                           {"outside", number_value(device->outside)}));
    }
    return array;
}

static yajl_val pool(const struct pool_summary *value) {
    return OBJECT({"id", number_value(value->id)}, {"name", text_value(value->name)},
                  {"kind", text_value(value->kind)}, {"location", text_value(value->location)},
                  {"device", number_value(value->device)},
                  {"peak_allocated", number_value(value->peak_allocated)},
                  {"final_allocated", number_value(value->final_allocated)},
                  {"peak_reserved", number_value(value->peak_reserved)},
                  {"final_reserved", number_value(value->final_reserved)});
}

static yajl_val process(const struct process_summary *value) {
    return OBJECT({"pid", number_value((int64_t)value->pid)}, {"name", text_value(value->name)},
                  {"device", number_value(value->device)}, {"peak", number_value(value->peak)},
                  {"last", number_value(value->last)},
                  {"verdict", text_value(verdict_name(value->verdict))},
                  {"bytes_per_second", rounded_value(value->bytes_per_second)});
}

static yajl_val tensor_group(const struct tensor_group *group) {
    return OBJECT(
        {"bytes", number_value(group->bytes)}, {"count", number_value(group->count)},
        {"shape", sizes_value(&group->shape)}, {"dtype", text_value(group->shape.dtype)},
        {"role", text_value(group->part < PART_LIMIT ? PART_NAMES[group->part].key : NULL)},
        {"since_step", number_value(group->since_step)},
        {"age", text_value(group->age < AGE_LIMIT ? AGE_NAMES[group->age].key : NULL)},
        {"operator", text_value(group->operator_name)}, {"copy_of", text_value(group->copy_of)},
        {"site", place_value(&group->place)},
        {"library_site", group->library.line ? place_value(&group->library) : json_null()},
        {"holder", text_value(group->holder)});
}

static yajl_val idle_pool(const struct idle_pool *value) {
    return OBJECT({"device", number_value(value->device)}, {"name", text_value(value->name)},
                  {"bytes", number_value(value->bytes)},
                  {"reserved", number_value(value->reserved)});
}

static yajl_val job(const struct job_facts *facts) {
    if (!facts->model)
        return json_null();
    return OBJECT(
        {"model", text_value(facts->model)},
        {"inputs",
         ARRAY_OF(each, facts->inputs,
                  OBJECT({"shape", sizes_value(each)}, {"dtype", text_value(each->dtype)}))},
        {"training", truth(facts->is_training)}, {"gradients", truth(facts->has_gradients)},
        {"autocast", truth(facts->has_autocast)},
        {"checkpointing", truth(facts->has_checkpointing)},
        {"state",
         ARRAY_OF(each, facts->state,
                  OBJECT({"role", text_value(each->role)}, {"dtype", text_value(each->dtype)},
                         {"bytes", number_value(each->bytes)}))},
        {"optimizer", text_value(facts->optimizer)}, {"settings", text_value(facts->settings)},
        {"conflict", text_value(facts->conflict)}, {"lines", text_values(facts->lines)});
}

static yajl_val oom(const struct oom *value) {
    return with_whereabouts(
        OBJECT(
            {"device", number_value(value->device)}, {"location", location(value->is_on_host)},
            {"call", text_value(value->call)},
            {"requested",
             number_value(value->requested ? (int64_t)MIN(value->requested, INT64_MAX) : UNKNOWN)},
            {"shape", sizes_value(&value->shape)}, {"dtype", text_value(value->shape.dtype)},
            {"operator", text_value(value->operator_name)}, {"site", place_value(&value->place)},
            {"capacity", number_value(value->capacity)},
            {"allocated", number_value(value->allocated)}, {"cached", number_value(value->cached)},
            {"outside", number_value(value->outside)}, {"free", number_value(value->free)},
            {"largest_free_piece", number_value(value->largest_piece)},
            {"pins", sites_value(value->pins)}, {"cause", text_value(value->cause)},
            {"explanation", text_value(value->explanation)}),
        &value->where);
}

static yajl_val with_figures(yajl_val object, const struct ledger_name *names, const double *bytes,
                             size_t count) {
    for (size_t i = 0; i < count; i++)
        json_set(object, names[i].key, rounded_value(bytes[i]));
    return object;
}

static yajl_val layer(const struct layer_total *total) {
    return with_figures(
        OBJECT({"path", text_value(total->path)}, {"bytes", rounded_value(total->bytes)}),
        PART_NAMES, total->parts, PART_LIMIT);
}

static yajl_val item(const struct ledger_item *value) {
    return OBJECT({"line", text_value(LINE_NAMES[value->line].key)},
                  {"name", text_value(value->name)}, {"bytes", rounded_value(value->bytes)});
}

static yajl_val ledger(const struct ledger *value, bool has_all_layers) {
    yajl_val layers = json_array();
    FOR_EACH (each, value->layers)
        if (has_all_layers || (each->is_telling && json_length(layers) < LAYERS_IN_SUMMARY))
            json_append(layers, layer(each));
    yajl_val object = with_figures(
        OBJECT({"device", number_value(value->device)}, {"moment", text_value(value->moment)},
               {"title", text_value(value->title)}, {"seconds", json_real(value->seconds)},
               {"step", number_value(value->step)}),
        LINE_NAMES, value->lines, LINE_LIMIT);
    json_merge(object,
               OBJECT({"tensors", value->has_parts ? with_figures(json_object(), PART_NAMES,
                                                                  value->parts, PART_LIMIT)
                                                   : json_null()},
                      {"layers", layers}, {"items", ARRAY_OF(each, value->items, item(each))},
                      {"sleeping", rounded_value(value->sleeping)},
                      {"pinned", rounded_value(value->pinned)}));
    return object;
}

static yajl_val whole_report(const struct report *report, bool has_all_layers) {
#define X(group, name) {#name, number_value(report->group.name)},
    yajl_val events = object_of((const struct member[]) {
        REPORT_EVENTS(X) {
            0
        }
    });
    yajl_val memory = object_of((const struct member[]) {
        REPORT_MEMORY(X) {
            0
        }
    });
#undef X
    yajl_val growth = OBJECT({"bytes_per_step", rounded_value(report->growth.per_step)},
                             {"bytes_per_second", rounded_value(report->growth.per_second)},
                             {"steps_until_full", rounded_value(report->steps_until_full)},
                             {"seconds_until_full", rounded_value(report->seconds_until_full)});
    yajl_val run = OBJECT(
        {"trace", text_value(report->path)}, {"command", text_value(report->command)},
        {"seconds", json_real(report->seconds)}, {"simulated", json_boolean(report->is_simulated)},
        {"finished", json_boolean(report->is_finished)},
        {"on_cpu", json_boolean(report->is_on_cpu)}, {"source", text_value(report->source)},
        {"host", text_value(report->host)}, {"rank", number_value(report->rank)},
        {"rows", number_value(report->rows ?: UNKNOWN)},
        {"rows_not_understood",
         number_value(report->rows ? report->rows_not_understood : UNKNOWN)});
    return OBJECT(
        {"verdict", text_value(verdict_name(report->verdict))},
        {"summary", text_value(report->headline)}, {"steps", number_value(report->steps)},
        {"step_source", text_value(report->step_source)}, {"events", events}, {"memory", memory},
        {"compiles", compiles(report)}, {"growth", growth},
        {"oom", report->has_oom ? oom(&report->oom) : json_null()}, {"need", need(&report->need)},
        {"tensors", ARRAY_OF(each, report->tensors, tensor_group(each))},
        {"unlisted_tensor_bytes", number_value(report->unlisted_tensor_bytes)},
        {"idle_pools", ARRAY_OF(each, report->idle_pools, idle_pool(each))},
        {"job", job(&report->job)}, {"changes", ARRAY_OF(each, report->changes, change(each))},
        {"findings", findings(report)}, {"devices", devices(report)},
        {"pools", ARRAY_OF(each, report->pools, pool(each))},
        {"processes", ARRAY_OF(each, report->processes, process(each))},
        {"holders", ARRAY_OF(each, report->holders, holder(each))},
        {"notices", text_values(report->notices)}, {"run", run},
        {"ledgers", ARRAY_OF(each, report->ledgers, ledger(each, has_all_layers))},
        {"ranks", report->ranks ? ARRAY_OF(each, report->ranks, rank(each)) : json_null()});
}

yajl_val report_value(const struct report *report) {
    return whole_report(report, true);
}

yajl_val report_summary_value(const struct report *report) {
    return whole_report(report, false);
}

void render_json(const struct report *report, FILE *out) {
    write_json(report_value(report), out);
}
