#include "analyzer/diagnose/compare/diff.h"

#include "analyzer/base/containers.h"
#include "analyzer/base/symbol_names.h"
#include "analyzer/diagnose/explain.h"
#include "analyzer/report/places.h"

// Figures this close are the same: a run of another length has the same set-up over other steps.
#define SAME_SHARE 0.02

#define FORMAT(...) text_format(&diff->texts, __VA_ARGS__)

struct index {
    char *key;
    size_t value;
};

struct comparison {
    struct diff *diff;
    struct index *sites;
    struct index *kernels;
    struct index *compiles;
};

// The place of `key` in an array that has `count` items so far: `count` itself if it is new.
static size_t place_in(struct index **index, const char *key, size_t count) {
    if (shgeti(*index, key) < 0)
        shput(*index, key, count);
    return shget(*index, key);
}

// By its text where that is known, since a fix moves the lines below it.
static struct site_difference *site_at(struct comparison *comparison, struct place place) {
    struct diff *diff = comparison->diff;
    const char *key =
        FORMAT("%s\n%s\n%s", basename(place.file), place.function,
               *place.source ? place.source
                             : FORMAT("%u %llu", place.line, (unsigned long long)place.offset));
    size_t at = place_in(&comparison->sites, key, arrlenu(diff->sites));
    if (at == arrlenu(diff->sites))
        arrput(diff->sites, (struct site_difference){.place = place});
    return &diff->sites[at];
}

static void add_sites(struct comparison *comparison, const struct summary *run, enum moment moment,
                      int side) {
    struct contribution *parts = NULL;
    for (uint32_t device = 0; device < TRACE_MAX_DEVICES; device++) {
        const struct snapshot *snapshot = snapshot_at(run, device, moment);
        const struct block *blocks = snapshot ? snapshot->blocks : NULL;
        FOR_EACH (block, blocks)
            if (counts_as_allocated(block->account) || block->account == ACCOUNT_FRAMEWORK_LIBRARY)
                arrput(parts, ((struct contribution){
                                  &run->sites[block->site], (int64_t)block->bytes, {NAN, NAN}}));
    }
    struct share *shares = shares_of(run, parts, false, &comparison->diff->texts);
    FOR_EACH (share, shares) {
        struct site_difference *site = site_at(comparison, share->place);
        (moment == MOMENT_PEAK ? site->at_peak : site->at_end)[side] += (double)share->bytes;
    }
    arrfree(shares);
    arrfree(parts);
}

static void add_growth(struct comparison *comparison, const struct report *report, int side) {
    FOR_EACH (finding, report->findings)
        FOR_EACH (share, finding->shares)
            if (finding->is_growth && share->rate.per_step > 0)
                site_at(comparison, share->place)->bytes_per_step[side] += share->rate.per_step;
}

static void add_count(struct count_difference **all, struct index **index, const char *key,
                      struct count_difference fresh, int side, uint64_t count) {
    size_t at = place_in(index, key, arrlenu(*all));
    if (at >= arrlenu(*all))
        arrput(*all, fresh);
    (*all)[at].count[side] += (double)count;
}

static void add_counts(struct comparison *comparison, const struct summary *run, int side) {
    struct diff *diff = comparison->diff;
    const struct trace *trace = run->trace;
    for (size_t i = 1; i < trace->string_count; i++) {
        const char *name =
            run->launches[i] ? FORMAT("%s", kernel_name(&diff->texts, trace->strings[i])) : NULL;
        if (name)
            add_count(&diff->kernels, &comparison->kernels, name,
                      (struct count_difference){.name = name}, side, run->launches[i]);
    }
    for (ptrdiff_t i = 0; i < arrlen(run->compiles.groups); i++) {
        const struct compile_group *compiles = &run->compiles.groups[i];
        struct count_difference fresh = {
            .name = FORMAT("%s", kernel_name(&diff->texts, trace->strings[compiles->name])),
            .engine = framework_of(compiles->key.engine)->key,
            .place = place_of(run, compiles->stack, &diff->texts)};
        if (compiles->key.engine != ENGINE_MODULE)
            add_count(
                &diff->compiles, &comparison->compiles,
                FORMAT("%s %llu", fresh.engine, (unsigned long long)compiles->key.name_family),
                fresh, side, compiles->last.count);
    }
}

static void add_lines(const struct report *report, double *lines) {
    for (enum ledger_line line = 0; line < LINE_LIMIT; line++) {
        lines[line] = NAN;
        FOR_EACH (ledger, report->ledgers)
            if (strcmp(ledger->moment, "end") == 0 && !isnan(ledger->lines[line]))
                lines[line] = (isnan(lines[line]) ? 0 : lines[line]) + ledger->lines[line];
    }
}

static double gap(const double *pair) {
    double difference = fabs(pair[0] - pair[1]);
    return difference > SAME_SHARE * fmax(pair[0], pair[1]) ? difference : 0;
}

static double site_gap(const struct site_difference *site) {
    return fmax(fmax(gap(site->at_end), gap(site->at_peak)), gap(site->bytes_per_step));
}

// A count differs only if it does so both in all and by the step.
static double count_gap(const struct count_difference *row) {
    if (isnan(row->per_step[0] + row->per_step[1]) || !gap(row->count))
        return gap(row->count);
    return row->engine ? gap(row->count) : gap(row->per_step);
}

static int by_site_gap(const void *left, const void *right) {
    const struct site_difference *a = left;
    const struct site_difference *b = right;
    return ORDER(site_gap(b), site_gap(a)) ?: ORDER(a->place.line, b->place.line);
}

static int by_count_gap(const void *left, const void *right) {
    const struct count_difference *a = left;
    const struct count_difference *b = right;
    return ORDER(count_gap(b), count_gap(a)) ?: strcmp(a->name, b->name);
}

static void rank_counts(struct count_difference *rows, const struct report *reports) {
    FOR_EACH (row, rows)
        for (int side = 0; side < SIDES; side++)
            row->per_step[side] =
                reports[side].steps > 0 ? row->count[side] / (double)reports[side].steps : NAN;
    SORT(rows, by_count_gap);
    while (arrlen(rows) && !count_gap(&arrlast(rows)))
        (void)arrpop(rows);
}

static const char *state_of(struct diff *diff, const struct report *report) {
    const char *state = report->verdict == VERDICT_OOM      ? "ran out of memory"
                        : report->verdict == VERDICT_STABLE ? "is stable"
                        : report->verdict == VERDICT_GROWING
                            ? FORMAT("grows %s", rate_text(report->growth, &diff->texts))
                            : "is inconclusive";
    if (report->compiles.count > 0)
        state =
            FORMAT("%s, with %s compile%s", state, as_count((uint64_t)report->compiles.count).text,
                   plural((uint64_t)report->compiles.count));
    return FORMAT("%s %s", report->path, state);
}

static bool is_same_kind(const struct tensor_group *a, const struct tensor_group *b) {
    return a->part == b->part && strcmp(a->shape.dtype, b->shape.dtype) == 0 &&
           a->shape.dimensions == b->shape.dimensions &&
           memcmp(a->shape.sizes, b->shape.sizes, sizeof a->shape.sizes) == 0;
}

static int by_tensor_gap(const void *left, const void *right) {
    const struct tensor_difference *a = left;
    const struct tensor_difference *b = right;
    return ORDER(fabs(b->bytes[0] - b->bytes[1]), fabs(a->bytes[0] - a->bytes[1]))
               ?: ORDER(b->bytes[0], a->bytes[0]);
}

static void compare_tensors(struct diff *diff) {
    bool has_shapes[SIDES] = {false};
    for (int side = 0; side < SIDES; side++) {
        FOR_EACH (group, diff->reports[side].tensors) {
            if (!*group->shape.dtype)
                continue;
            has_shapes[side] = true;
            ptrdiff_t at = 0;
            while (at < arrlen(diff->tensors) && !is_same_kind(&diff->tensors[at].group, group))
                at++;
            if (at == arrlen(diff->tensors))
                arrput(diff->tensors, (struct tensor_difference){.group = *group});
            diff->tensors[at].bytes[side] += (double)group->bytes;
            diff->tensors[at].count[side] += (double)group->count;
        }
    }
    SORT(diff->tensors, by_tensor_gap);
    while (arrlen(diff->tensors) &&
           (!has_shapes[0] || !has_shapes[1] ||
            arrlast(diff->tensors).count[0] == arrlast(diff->tensors).count[1]))
        (void)arrpop(diff->tensors);
}

static const char *headline_of(struct diff *diff) {
    const char *text =
        FORMAT("%s; %s.", state_of(diff, &diff->reports[0]), state_of(diff, &diff->reports[1]));
    for (int side = 0; side < SIDES; side++) {
        const struct finding *first = diff->reports[side].findings;
        const struct finding *other = diff->reports[!side].findings;
        if (first && (!other || strcmp(first->kind, other->kind) != 0))
            text = FORMAT(
                "%s Only in %s: %s%s%s.", text, diff->reports[side].path, first->summary,
                first->shares->place.line ? ", at " : "",
                first->shares->place.line ? place_label(first->shares->place, &diff->texts) : "");
    }
    bool is_same = !arrlen(diff->sites) && !arrlen(diff->kernels) && !arrlen(diff->compiles);
    return is_same ? FORMAT("%s No site, kernel or compile differs.", text) : text;
}

void diff_answer(const struct summary *const runs[SIDES], struct diff *diff) {
    *diff = (struct diff){0};
    struct comparison comparison = {.diff = diff};
    bool have_memory = true;
    bool have_kernels = true;
    for (int side = 0; side < SIDES; side++) {
        const struct report *report = &diff->reports[side];
        explain(runs[side], &diff->reports[side]);
        add_sites(&comparison, runs[side], MOMENT_PEAK, side);
        add_sites(&comparison, runs[side], MOMENT_END, side);
        add_growth(&comparison, report, side);
        add_counts(&comparison, runs[side], side);
        add_lines(report, diff->lines[side]);
        have_memory &= report->memory.peak_allocated != UNKNOWN;
        have_kernels &= report->events.kernels != UNKNOWN;
    }
    shfree(comparison.sites);
    shfree(comparison.kernels);
    shfree(comparison.compiles);
    if (!have_memory)
        arrfree(diff->sites);
    if (!have_kernels) {
        arrfree(diff->kernels);
        arrput(diff->notices,
               have_memory ? "Kernels were not recorded in both, so they are not compared."
                           : "Memory was not recorded in both, so only compiles are compared.");
    }
    SORT(diff->sites, by_site_gap);
    while (arrlen(diff->sites) && !site_gap(&arrlast(diff->sites)))
        (void)arrpop(diff->sites);
    rank_counts(diff->kernels, diff->reports);
    rank_counts(diff->compiles, diff->reports);
    compare_tensors(diff);
    diff->headline = headline_of(diff);
}

void diff_deinit(struct diff *diff) {
    for (int side = 0; side < SIDES; side++)
        report_deinit(&diff->reports[side]);
    arrfree(diff->sites);
    arrfree(diff->tensors);
    arrfree(diff->kernels);
    arrfree(diff->compiles);
    arrfree(diff->notices);
    texts_deinit(&diff->texts);
}
