#include "analyzer/diagnose/compare/check.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/evidence/ending.h"
#include "analyzer/diagnose/explain.h"

// Unless the user says otherwise, this share of the steps is warm-up.
#define WARMUP_SHARE 0.2

#define FORMAT(...) text_format(&report->texts, __VA_ARGS__)

const char *result_name(enum result result) {
    return result == RESULT_PASS ? "pass" : result == RESULT_FAIL ? "fail" : "unknown";
}

static const char *where(struct report *report, const struct finding *finding) {
    if (!finding || !finding->shares->place.line)
        return "";
    return FORMAT(", from %s%s%s", place_label(finding->shares->place, &report->texts),
                  finding->holders ? ", held by " : "",
                  finding->holders ? finding->holders->text : "");
}

static struct gate failure_gate(struct report *report) {
    if (!report->has_oom)
        return (struct gate){"failure", RESULT_PASS, NAN, NAN, "no allocation failed for good"};
    return (struct gate){"failure", RESULT_FAIL, (double)report->oom.requested, NAN,
                         oom_text(&report->oom, &report->texts)};
}

static struct gate growth_gate(struct report *report, double limit) {
    struct gate gate = {"growth", RESULT_PASS, 0, limit, "none"};
    double rate =
        isnan(report->growth.per_step) ? report->growth.per_second : report->growth.per_step;
    if (report->verdict == VERDICT_INCONCLUSIVE)
        return (struct gate){"growth", RESULT_UNKNOWN, NAN, limit, report->headline};
    if (report->verdict != VERDICT_GROWING && !(rate > 0))
        return gate;
    const struct finding *first = NULL;
    FOR_EACH (finding, report->findings)
        first = first ?: finding->is_growth ? finding : NULL;
    gate.value = rate;
    gate.result = rate <= limit ? RESULT_PASS : RESULT_FAIL;
    gate.text = isnan(rate)
                    ? report->headline
                    : FORMAT("%s%s; the limit is %s", rate_text(report->growth, &report->texts),
                             where(report, first), as_bytes(limit).text);
    return gate;
}

// A figure is held to the lower of its own limit and the baseline's figure, with the tolerance.
static void add_size_gate(struct check *check, const char *name, const char *words, int64_t bytes,
                          double limit, double baseline, double tolerance) {
    struct report *report = &check->report;
    double allowed = fmin(limit, baseline < 0 ? NAN : baseline * (1 + tolerance));
    if (isnan(limit) && isnan(baseline))
        return;
    struct gate gate = {name, RESULT_UNKNOWN, NAN, allowed,
                        bytes == UNKNOWN ? "it was not recorded" : "the baseline does not have it"};
    if (bytes != UNKNOWN && !isnan(allowed)) {
        gate.value = (double)bytes;
        gate.result = gate.value <= allowed ? RESULT_PASS : RESULT_FAIL;
        gate.text = FORMAT("%s %s; the limit is %s%s", as_bytes(gate.value).text, words,
                           as_bytes(allowed).text,
                           allowed == limit ? ""
                                            : FORMAT(", the baseline's %s and %g%%",
                                                     as_bytes(baseline).text, 100 * tolerance));
    }
    arrput(check->gates, gate);
}

static void add_size_gates(struct check *check, struct limits limits) {
    const struct report *report = &check->report;
    const struct report *base = limits.baseline;
    add_size_gate(check, "peak", "allocated", report->memory.peak_allocated, limits.peak_bytes,
                  base ? (double)base->memory.peak_allocated : NAN, limits.tolerance);
    add_size_gate(check, "reserved", "reserved", report->memory.peak_reserved,
                  limits.reserved_bytes, base ? (double)base->memory.peak_reserved : NAN,
                  limits.tolerance);
    add_size_gate(check, "total", "of the card", report->need.total, limits.total_bytes,
                  base ? (double)base->need.total : NAN, limits.tolerance);
}

static const struct finding *first_recompilation(const struct report *report) {
    FOR_EACH (finding, report->findings)
        if (finding->recompile.engine)
            return finding;
    return NULL;
}

static struct gate recompilation_gate(struct report *report) {
    const struct finding *recompilation = first_recompilation(report);
    if (report->compiles.count == UNKNOWN)
        return (struct gate){"compiles", RESULT_UNKNOWN, NAN, NAN, "compiles were not recorded"};
    if (!recompilation)
        return (struct gate){"compiles", RESULT_PASS, 0, NAN,
                             "no graph is compiled again and again"};
    return (struct gate){"compiles", RESULT_FAIL, (double)recompilation->recompile.count, NAN,
                         FORMAT("%s%s", recompilation->summary, where(report, recompilation))};
}

// With no steps there is no telling where warm-up ends, so every compile counts.
static struct gate compiles_gate(const struct summary *run, struct report *report,
                                 struct limits limits) {
    bool has_steps = loop_has_steps(run->loops);
    double warmup = isnan(limits.warmup_steps) ? ceil(WARMUP_SHARE * (double)run->loops->steps)
                                               : limits.warmup_steps;
    double limit = fmax(limits.compiles, 0);
    uint64_t count = 0;
    FOR_EACH (tick, run->compiles.ticks)
        count += !has_steps || (double)loop_step_at(run->loops, *tick) > warmup;
    return (struct gate){
        "compiles", (double)count <= limit ? RESULT_PASS : RESULT_FAIL, (double)count, limit,
        FORMAT("%s %s%s; the limit is %.0f", as_count(count).text,
               has_steps ? FORMAT("after step %.0f", warmup) : "in all, as the run has no steps",
               where(report, first_recompilation(report)), limit)};
}

bool check_answer(const struct summary *run, struct limits limits, struct check *check,
                  struct error *error) {
    *check = (struct check){.has_passed = true};
    struct report *report = &check->report;
    explain(run, report);
    bool counts_compiles = !isnan(limits.compiles) || !isnan(limits.warmup_steps);
    if ((!isnan(limits.peak_bytes) || !isnan(limits.growth_bytes)) &&
        report->memory.peak_allocated == UNKNOWN)
        return fail(error, "%s has no memory in it to hold to a limit", report->path);
    if (!isnan(limits.reserved_bytes) && report->memory.peak_reserved == UNKNOWN)
        return fail(error, "%s does not say what was reserved", report->path);
    if (!isnan(limits.total_bytes) && report->need.total == UNKNOWN)
        return fail(error, "%s does not say what the job took of the card: that needs NVML",
                    report->path);
    if (limits.baseline && limits.baseline->has_oom)
        return fail(error, "the baseline, %s, ran out of memory, so it shows no peak",
                    limits.baseline->path);
    if (counts_compiles && report->compiles.count == UNKNOWN)
        return fail(error, "compiles were not recorded in %s", report->path);
    arrput(check->gates, failure_gate(report));
    arrput(check->gates, growth_gate(report, fmax(limits.growth_bytes, 0)));
    add_size_gates(check, limits);
    arrput(check->gates,
           counts_compiles ? compiles_gate(run, report, limits) : recompilation_gate(report));
    const char *gap = why_not_whole(run);
    if (gap)
        arrput(check->gates, ((struct gate){"recording", RESULT_FAIL, NAN, NAN,
                                            FORMAT("%s, so a fault may have been missed", gap)}));
    FOR_EACH (gate, check->gates) {
        check->has_passed &=
            gate->result == RESULT_PASS || (gate->result == RESULT_UNKNOWN && !limits.is_strict);
        if (gate->result == RESULT_UNKNOWN)
            check->unjudged =
                check->unjudged ? FORMAT("%s, %s", check->unjudged, gate->name) : gate->name;
    }
    return true;
}

void check_deinit(struct check *check) {
    arrfree(check->gates);
    report_deinit(&check->report);
}
