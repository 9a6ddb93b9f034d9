#include "analyzer/output/metrics.h"

#include "analyzer/base/containers.h"
#include "analyzer/base/escape.h"

// A longer label keeps its end, which is the telling part of a path.
#define LONGEST_LABEL 200

// One metric of one job.
struct family {
    const char *name;
    const struct monitored_job *job;
    FILE *out;
};

static void print_label(const char *name, const char *value, FILE *out) {
    AUTO_FREE char *safe =
        escape_for_terminal(value + strlen(value) - MIN(strlen(value), LONGEST_LABEL));
    fprintf(out, "%s=\"", name);
    for (const char *at = safe; *at; at++)
        fprintf(out, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
    fputc('"', out);
}

// `labels` is names and values in turn. A figure that is not known has no sample.
static void print_sample(struct family family, double value, const char *const *labels) {
    const struct report *report = family.job->report;
    if (isnan(value))
        return;
    fprintf(family.out, "vramtrace_%s{", family.name);
    print_label("trace", family.job->path, family.out);
    if (report && *report->host)
        print_label(",host", report->host, family.out);
    if (report && report->rank != UNKNOWN)
        fprintf(family.out, ",rank=\"%lld\"", (long long)report->rank);
    for (; *labels; labels += 2) {
        fputc(',', family.out);
        print_label(labels[0], labels[1], family.out);
    }
    if (isinf(value))
        fputs("} +Inf\n", family.out);
    else
        fprintf(family.out, "} %.15g\n", value);
}

#define SAMPLE(value, ...) print_sample(family, value, (const char *const[]){__VA_ARGS__})

static double known(int64_t figure) {
    return figure == UNKNOWN ? NAN : (double)figure;
}

static double unless_stable(const struct report *report, double figure, double if_stable) {
    return report->verdict == VERDICT_STABLE && isnan(figure) ? if_stable : figure;
}

static void print_verdict(struct family family, const struct report *report) {
    for (enum verdict verdict = 0; verdict <= VERDICT_OOM; verdict++)
        SAMPLE(verdict == report->verdict, "verdict", verdict_name(verdict), NULL);
}

#define FOR_EACH_LAST_LEDGER(ledger) \
    FOR_EACH (ledger, report->ledgers) \
        if (strcmp(ledger->moment, "end") == 0 && !report->is_on_cpu)

static void print_ledgers(struct family family, const struct report *report) {
    FOR_EACH_LAST_LEDGER(ledger)
    for (enum ledger_line line = 0; line < LINE_TOTAL; line++)
        if (line != LINE_USED)
            SAMPLE(ledger->lines[line], "device", as_count(ledger->device).text, "line",
                   LINE_NAMES[line].key, NULL);
}

static void print_cards(struct family family, const struct report *report) {
    FOR_EACH_LAST_LEDGER(ledger)
    SAMPLE(ledger->lines[LINE_TOTAL], "device", as_count(ledger->device).text, NULL);
}

static void print_tensors(struct family family, const struct report *report) {
    FOR_EACH_LAST_LEDGER(ledger)
    for (enum ledger_part part = 0; part < PART_LIMIT && ledger->has_parts; part++)
        SAMPLE(ledger->parts[part], "device", as_count(ledger->device).text, "purpose",
               PART_NAMES[part].key, NULL);
}

static void print_leading_site(struct family family, const struct report *report) {
    const struct finding *first = report->findings;
    struct texts texts = {0};
    if (first)
        SAMPLE((double)MAX(first->bytes, 0), "kind", first->kind, "site",
               place_is_known(first->shares->place) ? place_label(first->shares->place, &texts)
                                                    : "",
               NULL);
    texts_deinit(&texts);
}

// X(name, type, help, its value)
#define PLAIN_METRICS(X) \
    X(running, gauge, "1 while the job is being recorded.", family.job->is_running) \
    X(allocated_bytes, gauge, "What the job holds.", known(report->memory.final_allocated)) \
    X(reserved_bytes, gauge, "What it has taken from the driver.", \
      known(report->memory.final_reserved)) \
    X(peak_allocated_bytes, gauge, "The most that it has held.", \
      known(report->memory.peak_allocated)) \
    X(growth_bytes_per_second, gauge, "Its rate of growth; 0 if it is stable.", \
      unless_stable(report, report->growth.per_second, 0)) \
    X(growth_bytes_per_step, gauge, "The same for each step.", \
      unless_stable(report, report->growth.per_step, report->steps == UNKNOWN ? NAN : 0)) \
    X(time_until_full_seconds, gauge, "Until a card is full at that rate; +Inf if it is stable.", \
      unless_stable(report, report->seconds_until_full, INFINITY)) \
    X(steps, gauge, "Steps so far.", known(report->steps)) \
    X(compiles_total, counter, "Compiles so far.", known(report->compiles.count)) \
    X(compile_seconds_total, counter, "The time that they took.", report->compiles.seconds) \
    X(dropped_events_total, counter, "Events that the tracer could not keep.", \
      known(report->events.dropped))

#define X(name, type, help, value) \
    static void print_##name(struct family family, const struct report *report) { \
        (void)report; \
        SAMPLE(value, NULL); \
    }
PLAIN_METRICS(X)
#undef X

static const struct {
    const char *name;
    const char *type;
    const char *help;
    void (*print)(struct family family, const struct report *report);
} METRICS[] = {
#define X(name, type, help, value) {#name, #type, help, print_##name},
    PLAIN_METRICS(X)
#undef X
        {"verdict", "gauge", "1 for the verdict that holds.", print_verdict},
    {"ledger_bytes", "gauge", "The lines of a card's ledger, which add up to its size.",
     print_ledgers},
    {"card_bytes", "gauge", "A card's size.", print_cards},
    {"tensor_bytes", "gauge", "PyTorch's tensors, by purpose.", print_tensors},
    {"leading_site_bytes", "gauge", "What the first finding explains, with its line.",
     print_leading_site},
};

static void print_heading(const char *name, const char *type, const char *help, FILE *out) {
    fprintf(out, "# HELP vramtrace_%s %s\n# TYPE vramtrace_%s %s\n", name, help, name, type);
}

void render_metrics(const struct monitored_job *jobs, FILE *out) {
    print_heading("trace_read", "gauge", "1 if the trace has been read to its end.", out);
    FOR_EACH (job, jobs) {
        // Its labels must not depend on whether it was.
        struct family family = {"trace_read", &(struct monitored_job){.path = job->path}, out};
        SAMPLE(job->report != NULL, NULL);
    }
    for (size_t i = 0; i < COUNT_OF(METRICS); i++) {
        print_heading(METRICS[i].name, METRICS[i].type, METRICS[i].help, out);
        FOR_EACH (job, jobs)
            if (job->report)
                METRICS[i].print((struct family){METRICS[i].name, job, out}, job->report);
    }
}
