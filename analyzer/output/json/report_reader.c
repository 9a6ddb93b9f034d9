#include "analyzer/output/json/report_reader.h"

#include "analyzer/base/containers.h"
#include "schema/tables.h"

#define EACH_MEMBER(item, object, key) \
    for (size_t item##_at = 0; find_item(object, key, item##_at, &item); item##_at++)

struct reader {
    struct texts *texts;
    const char *wrong_key; // the first whose value is of another type
};

// A value under the key that led to it. `json` is NULL for one that is missing.
struct node {
    yajl_val json;
    const char *key;
    struct reader *reader;
};

static yajl_type plain_type(yajl_val json) {
    return YAJL_IS_FALSE(json) ? yajl_t_true : json->type;
}

static yajl_val as(struct node node, yajl_type type) {
    if (!node.json || YAJL_IS_NULL(node.json))
        return NULL;
    if (plain_type(node.json) == type)
        return node.json;
    node.reader->wrong_key = node.reader->wrong_key ?: node.key;
    return NULL;
}

static struct node get(struct node object, const char *key) {
    return (struct node){json_get(as(object, yajl_t_object), key), key, object.reader};
}

static bool find_item(struct node object, const char *key, size_t index, struct node *item) {
    yajl_val array = as(get(object, key), yajl_t_array);
    *item = (struct node){json_item(array, index), key, object.reader};
    return item->json;
}

static bool has_object(struct node object, const char *key) {
    return as(get(object, key), yajl_t_object);
}

static bool flag(struct node object, const char *key) {
    return YAJL_IS_TRUE(as(get(object, key), yajl_t_true));
}

static const char *optional_text(struct node node) {
    const char *string = YAJL_GET_STRING(as(node, yajl_t_string));
    return string ? text_format(node.reader->texts, "%s", string) : NULL;
}

static const char *text(struct node object, const char *key) {
    return optional_text(get(object, key)) ?: "";
}

static double real(struct node object, const char *key) {
    yajl_val json = as(get(object, key), yajl_t_number);
    return json ? YAJL_GET_DOUBLE(json) : NAN;
}

static int64_t number(struct node object, const char *key) {
    if (YAJL_IS_INTEGER(get(object, key).json))
        return YAJL_GET_INTEGER(get(object, key).json);
    return fabs(real(object, key)) < 0x1p63 ? (int64_t)real(object, key) : UNKNOWN;
}

static struct rate rate(struct node object) {
    return (struct rate){real(object, "bytes_per_step"), real(object, "bytes_per_second")};
}

static struct place place(struct node site) {
    return (struct place){text(site, "file"),     (uint32_t)MAX(number(site, "line"), 0),
                          text(site, "function"), text(site, "source"),
                          text(site, "module"),   (uint64_t)MAX(number(site, "offset"), 0)};
}

static struct share *shares(struct node object, const char *key) {
    struct share *all = NULL;
    struct node site;
    EACH_MEMBER (site, object, key) {
        struct share share = {place(site),
                              place(get(site, "caller")),
                              has_object(site, "caller"),
                              flag(site, "borrowed"),
                              number(site, "bytes"),
                              .rate = rate(site)};
        struct node line;
        for (size_t i = 0; i < LIBRARY_LINES && find_item(site, "library_sites", i, &line); i++)
            share.library[i] = (struct library_share){place(line), number(line, "bytes")};
        arrput(all, share);
    }
    return all;
}

static struct whereabouts whereabouts(struct node value) {
    return (struct whereabouts){
        optional_text(get(value, "phase")), optional_text(get(value, "layer")),
        place(get(value, "library_site")), optional_text(get(value, "operation"))};
}

static struct need need(struct node value) {
    return (struct need){.peak_allocated = number(value, "peak_allocated"),
                         .peak_reserved = number(value, "peak_reserved"),
                         .total = number(value, "total"),
                         .overhead = UNKNOWN,
                         .least = number(value, "least"),
                         .low = number(value, "low"),
                         .high = number(value, "high"),
                         .room = number(value, "room"),
                         .is_at_least = flag(value, "at_least"),
                         .fits = flag(value, "fits"),
                         .text = optional_text(get(value, "text")),
                         .command = optional_text(get(value, "command"))};
}

static struct recompile_facts recompile(struct node facts) {
    return (struct recompile_facts){optional_text(get(facts, "engine")),
                                    text(facts, "name"),
                                    number(facts, "count"),
                                    flag(facts, "still_coming"),
                                    real(facts, "seconds"),
                                    real(facts, "bytes_per_compile"),
                                    real(facts, "host_bytes_per_compile"),
                                    text(facts, "cause"),
                                    optional_text(get(facts, "reason"))};
}

static bool is_on_host(struct node value) {
    return strcmp(text(value, "location"), "host") == 0;
}

static struct finding finding(struct node value) {
    struct node segments = get(value, "stairs");
    struct finding found = {
        .kind = text(value, "kind"),
        .summary = text(value, "summary"),
        .evidence = text(value, "evidence"),
        .confidence = text(value, "confidence"),
        .fix = optional_text(get(value, "fix")),
        .device = (uint32_t)number(value, "device"),
        .is_on_host = is_on_host(value),
        .bytes = number(value, "bytes"),
        .rate = rate(value),
        .since_step = number(value, "since_step"),
        .share_of_growth = real(value, "share_of_growth"),
        .is_growth = flag(value, "grows"),
        .site_label = optional_text(get(value, "site_label")),
        .recompile = recompile(get(value, "compiles")),
        .segments = {MAX(number(segments, "bytes"), 0), number(segments, "count"),
                     real(segments, "steps_between"), real(segments, "compiles_between")},
        .shares = shares(value, "sites"),
        .where = whereabouts(value),
        .kernel_evidence = optional_text(get(value, "kernel_evidence")),
    };
    // A label is printed as ours, unescaped.
    if (found.site_label &&
        found.site_label[strspn(found.site_label, "abcdefghijklmnopqrstuvwxyz ")])
        found.site_label = NULL;
    struct node nowhere = {.reader = value.reader};
    if (!found.shares)
        arrput(found.shares, ((struct share){.place = place(nowhere), .bytes = UNKNOWN}));
    struct node item;
    EACH_MEMBER (item, value, "kernels")
        arrput(found.kernels, optional_text(item) ?: "");
    EACH_MEMBER (item, value, "holders")
        arrput(found.holders, ((struct held_by){text(item, "text"), text(item, "path"),
                                                text(item, "scope"), number(item, "bytes"),
                                                number(item, "blocks"), number(item, "step")}));
    EACH_MEMBER (item, value, "settings")
        arrput(found.settings,
               ((struct setting_outcome){text(item, "setting"), number(item, "peak_reserved"),
                                         flag(item, "fits"), flag(item, "advised")}));
    return found;
}

static struct shape shape(struct node value) {
    struct shape read = {0};
    snprintf(read.dtype, sizeof read.dtype, "%s", text(value, "dtype"));
    struct node size;
    EACH_MEMBER (size, value, "shape")
        if (read.dimensions < MAX_SHAPE_DIMENSIONS && YAJL_IS_INTEGER(size.json))
            read.sizes[read.dimensions++] = YAJL_GET_INTEGER(size.json);
    return read;
}

// So that a sum of them cannot overflow.
static int64_t amount(struct node object, const char *key) {
    return MIN(MAX(number(object, key), 0), (int64_t)TRACE_MAX_BYTES);
}

static struct tensor_group tensor_group(struct node value) {
    enum ledger_part part = 0;
    while (part < PART_LIMIT && strcmp(text(value, "role"), PART_NAMES[part].key) != 0)
        part++;
    enum age age = 0;
    while (age < AGE_LIMIT && strcmp(text(value, "age"), AGE_NAMES[age].key) != 0)
        age++;
    return (struct tensor_group){amount(value, "bytes"),
                                 amount(value, "count"),
                                 shape(value),
                                 part,
                                 number(value, "since_step"),
                                 age,
                                 place(get(value, "site")),
                                 place(get(value, "library_site")),
                                 optional_text(get(value, "holder")),
                                 optional_text(get(value, "operator")),
                                 optional_text(get(value, "copy_of")),
                                 NULL};
}

static int64_t truth(struct node object, const char *key) {
    yajl_val value = get(object, key).json;
    return !value || YAJL_IS_NULL(value) ? UNKNOWN : flag(object, key);
}

static struct job_facts job(struct node value) {
    struct job_facts facts = {.model = text(value, "model"),
                              .is_training = truth(value, "training"),
                              .has_gradients = truth(value, "gradients"),
                              .has_autocast = truth(value, "autocast"),
                              .has_checkpointing = truth(value, "checkpointing"),
                              .optimizer = optional_text(get(value, "optimizer")),
                              .settings = optional_text(get(value, "settings")),
                              .conflict = optional_text(get(value, "conflict"))};
    struct node item;
    EACH_MEMBER (item, value, "inputs")
        arrput(facts.inputs, shape(item));
    EACH_MEMBER (item, value, "state")
        arrput(facts.state, ((struct typed_bytes){text(item, "dtype"), text(item, "role"),
                                                  amount(item, "bytes")}));
    EACH_MEMBER (item, value, "lines")
        arrput(facts.lines, optional_text(item) ?: "");
    return facts;
}

static struct change_advice change(struct node value) {
    return (struct change_advice){text(value, "change"),
                                  text(value, "text"),
                                  number(value, "acts_on"),
                                  optional_text(get(value, "phase")),
                                  number(value, "peak_allocated"),
                                  truth(value, "fits"),
                                  number(value, "total"),
                                  optional_text(get(value, "cost")),
                                  optional_text(get(value, "untried")),
                                  NULL};
}

static struct oom oom(struct node value) {
    return (struct oom){(uint32_t)number(value, "device"),
                        (uint64_t)MAX(number(value, "requested"), 0),
                        place(get(value, "site")),
                        number(value, "capacity"),
                        number(value, "allocated"),
                        number(value, "cached"),
                        number(value, "outside"),
                        number(value, "free"),
                        number(value, "largest_free_piece"),
                        .pins = shares(value, "pins"),
                        optional_text(get(value, "cause")),
                        optional_text(get(value, "explanation")),
                        whereabouts(value),
                        optional_text(get(value, "call")),
                        .is_on_host = is_on_host(value),
                        .shape = shape(value),
                        .operator_name = optional_text(get(value, "operator"))};
}

static struct ledger ledger(struct node value) {
    struct ledger read = {.device = (uint32_t)number(value, "device"),
                          .moment = text(value, "moment"),
                          .title = text(value, "title"),
                          .seconds = real(value, "seconds"),
                          .step = number(value, "step"),
                          .sleeping = real(value, "sleeping"),
                          .pinned = real(value, "pinned"),
                          .has_parts = has_object(value, "tensors")};
    for (enum ledger_line line = 0; line < LINE_LIMIT; line++)
        read.lines[line] = real(value, LINE_NAMES[line].key);
    for (enum ledger_part part = 0; part < PART_LIMIT; part++)
        read.parts[part] = real(get(value, "tensors"), PART_NAMES[part].key);
    struct node item;
    EACH_MEMBER (item, value, "items")
        for (enum ledger_line line = 0; line < LINE_LIMIT; line++)
            if (strcmp(text(item, "line"), LINE_NAMES[line].key) == 0)
                arrput(read.items,
                       ((struct ledger_item){line, text(item, "name"), real(item, "bytes")}));
    EACH_MEMBER (item, value, "layers") {
        struct layer_total layer = {text(item, "path"), real(item, "bytes"), .is_telling = true};
        for (enum ledger_part part = 0; part < PART_LIMIT; part++)
            layer.parts[part] = real(item, PART_NAMES[part].key);
        arrput(read.layers, layer);
    }
    return read;
}

static void read_figures(struct node value, struct report *report) {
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
    struct node engines = get(get(value, "compiles"), "engines");
    yajl_val named = as(engines, yajl_t_object);
    for (size_t i = 0; named && i < named->u.object.len; i++) {
        struct node engine = {named->u.object.values[i], engines.key, value.reader};
        arrput(report->compiles.engines,
               ((struct engine_summary){text_format(&report->texts, "%s", named->u.object.keys[i]),
                                        number(engine, "count"), real(engine, "seconds")}));
    }
}

static void read_run(struct node run, struct report *report) {
    report->path = text(run, "trace");
    report->command = text(run, "command");
    report->host = text(run, "host");
    report->source = optional_text(get(run, "source"));
    report->rank = MIN(MAX(number(run, "rank"), UNKNOWN), INT32_MAX);
    report->seconds = real(run, "seconds");
    report->is_simulated = flag(run, "simulated");
    report->is_on_cpu = flag(run, "on_cpu");
    report->is_finished = flag(run, "finished");
}

static void read_report(struct node value, struct report *report) {
    report->headline = text(value, "summary");
    report->step_source = text(value, "step_source");
    read_figures(value, report);
    read_run(get(value, "run"), report);
    if ((report->has_oom = has_object(value, "oom")))
        report->oom = oom(get(value, "oom"));
    struct node item;
    EACH_MEMBER (item, value, "findings")
        arrput(report->findings, finding(item));
    report->need = need(get(value, "need"));
    EACH_MEMBER (item, value, "tensors")
        if (arrlen(report->tensors) < MAX_TENSOR_GROUPS)
            arrput(report->tensors, tensor_group(item));
    report->unlisted_tensor_bytes = amount(value, "unlisted_tensor_bytes");
    EACH_MEMBER (item, value, "changes")
        arrput(report->changes, change(item));
    EACH_MEMBER (item, value, "idle_pools")
        arrput(report->idle_pools,
               ((struct idle_pool){(uint32_t)number(item, "device"), text(item, "name"),
                                   amount(item, "bytes"), amount(item, "reserved")}));
    if (has_object(value, "job"))
        report->job = job(get(value, "job"));
    EACH_MEMBER (item, value, "notices")
        arrput(report->notices, optional_text(item) ?: "");
    EACH_MEMBER (item, value, "ledgers")
        arrput(report->ledgers, ledger(item));
    EACH_MEMBER (item, value, "pools")
        arrput(report->pools, ((struct pool_summary){
                                  number(item, "id"), text(item, "name"), text(item, "kind"),
                                  text(item, "location"), number(item, "device"),
                                  number(item, "peak_allocated"), number(item, "final_allocated"),
                                  number(item, "peak_reserved"), number(item, "final_reserved")}));
    EACH_MEMBER (item, value, "devices")
        arrput(report->devices,
               ((struct device_summary){(uint32_t)number(item, "id"), text(item, "name"),
                                        number(item, "capacity"), number(item, "peak_allocated"),
                                        number(item, "peak_reserved"), number(item, "outside")}));
}

bool report_from_value(yajl_val value, struct report *report, struct error *error) {
    *report = (struct report){0};
    const char *verdict = YAJL_GET_STRING(json_get(value, "verdict")) ?: "";
    while (strcmp(verdict_name(report->verdict), verdict) != 0)
        if (report->verdict++ == VERDICT_OOM)
            return fail(error, "has no verdict");
    struct reader reader = {.texts = &report->texts};
    read_report((struct node){value, "", &reader}, report);
    if (!reader.wrong_key)
        return true;
    report_deinit(report);
    return fail(error, "has a value of the wrong type under \"%s\"", reader.wrong_key);
}
