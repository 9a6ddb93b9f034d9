#include "analyzer/diagnose/compare/merge_ranks.h"

#include <ctype.h>
#include <inttypes.h>

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/compare/rank_names.h"

// Ranks' batches differ a little, and rank 0 often keeps a little more.
#define PEAK_THAT_DIFFERS 1.25
#define LEAST_PEAK_DIFFERENCE (16 * MIB)
#define RATE_THAT_DIFFERS 2
#define NOTICES_KEPT 12

// What some ranks have in common: a finding, or a notice.
struct common {
    char *key;
    size_t *ranks;
    struct finding *largest;
    double *rates;
};

struct merger {
    struct report *reports;
    struct report *merged;
    size_t *peers; // the ranks that are compared: not a launcher that never used a device
    struct common *findings;
};

static int in_order_of_rank(const void *left, const void *right) {
    const struct report *a = left;
    const struct report *b = right;
    return ORDER((uint64_t)a->rank, (uint64_t)b->rank) ?: strverscmp(a->path, b->path);
}

static int ascending(const void *a, const void *b) {
    return ORDER(*(const double *)a, *(const double *)b);
}

// The lower of the middle two, so that of two ranks the higher stands out.
static double median(const double *values) {
    double *sorted = NULL;
    FOR_EACH (value, values)
        arrput(sorted, *value);
    SORT(sorted, ascending);
    double middle = sorted ? sorted[(arrlen(sorted) - 1) / 2] : 0;
    arrfree(sorted);
    return middle;
}

// NULL if the rank is in it already.
static struct common *join(struct common **table, const char *key, size_t rank) {
    if (shgeti(*table, key) < 0)
        shputs(*table, (struct common){.key = (char *)key});
    struct common *common = shgetp(*table, key);
    if (common->ranks && arrlast(common->ranks) == rank)
        return NULL;
    arrput(common->ranks, rank);
    return common;
}

static void commons_destroy(struct common *table) {
    for (ptrdiff_t i = 0; i < shlen(table); i++) {
        arrfree(table[i].ranks);
        arrfree(table[i].rates);
    }
    shfree(table);
}

// Nodes may keep the same script in different folders.
static void group_findings(struct merger *merger, size_t rank) {
    FOR_EACH (finding, merger->reports[rank].findings) {
        struct place place = finding->shares->place;
        const char *key = text_format(&merger->merged->texts, "%s %s:%u %s %s", finding->kind,
                                      basename(place.file), place.line, place.function,
                                      finding->recompile.name ?: "");
        struct common *common = join(&merger->findings, key, rank);
        if (!common)
            continue;
        if (!common->largest || finding->bytes > common->largest->bytes)
            common->largest = finding;
        arrput(common->rates, fmax(finding->rate.per_step, 0));
    }
}

static void set_apart(struct merger *merger, size_t rank, const char *difference) {
    struct rank *ranks = merger->merged->ranks;
    ranks[rank].difference = ranks[rank].difference ?: difference;
}

static void compare_finding(struct merger *merger, const struct common *common) {
    struct texts *texts = &merger->merged->texts;
    size_t count = arrlenu(common->ranks);
    bool is_rare = 2 * count <= arrlenu(merger->peers) && arrlen(merger->peers) > 1;
    const char *kind = common->largest->kind;
    double usual = median(common->rates);
    for (size_t i = 0; i < count; i++) {
        if (is_rare)
            set_apart(merger, common->ranks[i],
                      text_format(texts, "has a finding of its own (%s)", kind));
        else if (usual > 0 && common->rates[i] >= RATE_THAT_DIFFERS * usual)
            set_apart(merger, common->ranks[i],
                      text_format(texts, "grows %.1f times as fast", common->rates[i] / usual));
    }
    for (size_t peer = 0, i = 0; !is_rare && peer < arrlenu(merger->peers); peer++) {
        if (i < count && common->ranks[i] == merger->peers[peer])
            i++;
        else
            set_apart(merger, merger->peers[peer],
                      text_format(texts, "lacks the others' finding (%s)", kind));
    }
}

static int severity(const struct report *report) {
    static const int SEVERITIES[] = {
        [VERDICT_STABLE] = 0, [VERDICT_INCONCLUSIVE] = 1, [VERDICT_GROWING] = 2, [VERDICT_OOM] = 3};
    return SEVERITIES[report->verdict];
}

static void compare_figures(struct merger *merger) {
    struct texts *texts = &merger->merged->texts;
    double *peaks = NULL;
    double *severities = NULL;
    FOR_EACH (peer, merger->peers) {
        arrput(peaks, (double)merger->reports[*peer].memory.peak_allocated);
        arrput(severities, severity(&merger->reports[*peer]));
    }
    double usual_peak = median(peaks);
    double usual_severity = median(severities);
    FOR_EACH (peer, merger->peers) {
        size_t rank = *peer;
        double peak = (double)merger->reports[rank].memory.peak_allocated;
        if (severity(&merger->reports[rank]) != usual_severity)
            set_apart(merger, rank,
                      text_format(texts, "is %s", verdict_name(merger->reports[rank].verdict)));
        if (usual_peak > 0 &&
            peak > fmax(PEAK_THAT_DIFFERS * usual_peak, usual_peak + LEAST_PEAK_DIFFERENCE))
            set_apart(merger, rank,
                      text_format(texts, "peaks %s higher", as_bytes(peak - usual_peak).text));
    }
    arrfree(peaks);
    arrfree(severities);
}

static size_t worst_off(const struct merger *merger) {
    const struct rank *ranks = merger->merged->ranks;
    size_t worst = merger->peers ? *merger->peers : 0;
    FOR_EACH (peer, merger->peers) {
        const struct report *a = &merger->reports[*peer];
        const struct report *b = &merger->reports[worst];
        int order = ORDER(severity(a), severity(b))
                        ?: ORDER(fmax(a->growth.per_step, 0), fmax(b->growth.per_step, 0))
                           ?: ORDER(!!ranks[*peer].difference, !!ranks[worst].difference)
                              ?: ORDER(a->memory.peak_allocated, b->memory.peak_allocated);
        worst = order > 0 ? *peer : worst;
    }
    return worst;
}

static const char *capitalized(const char *text, struct texts *texts) {
    bool is_ours = starts_with(text, "rank") || starts_with(text, "all ");
    return is_ours ? text_format(texts, "%c%s", toupper(*text), text + 1) : text;
}

static const char *headline(struct merger *merger, size_t worst) {
    struct texts *texts = &merger->merged->texts;
    const struct rank *ranks = merger->merged->ranks;
    size_t *differing = NULL;
    FOR_EACH (peer, merger->peers)
        if (ranks[*peer].difference)
            arrput(differing, *peer);
    size_t count = arrlenu(differing);
    size_t others = arrlenu(merger->peers) - count;
    const char *who =
        capitalized(ranks_text(ranks, count ? differing : merger->peers, texts), texts);
    arrfree(differing);
    const char *own = text_format(texts, "On %s: %s", ranks[worst].name, ranks[worst].headline);
    if (arrlen(merger->peers) == 1)
        return own;
    if (!count)
        return text_format(texts, "%s are alike. %s", who, own);
    const char *rest = others > 1 ? text_format(texts, "the other %s", as_count(others).text)
                       : others   ? "the other"
                                  : "each other";
    return text_format(texts, "%s differ%s from %s. %s", who, count == 1 ? "s" : "", rest, own);
}

static int by_weight(const void *left, const void *right) {
    const struct finding *a = left;
    const struct finding *b = right;
    return ORDER(b->is_cause, a->is_cause) ?: ORDER(b->bytes, a->bytes) ?: ORDER(*a->ranks, *b->ranks);
}

// The worst rank's first finding is what the headline is about, so it comes first.
static void take_findings(struct merger *merger, size_t worst) {
    struct report *merged = merger->merged;
    struct finding *lead = merger->reports[worst].findings;
    for (ptrdiff_t i = 0; i < shlen(merger->findings); i++) {
        struct common *common = &merger->findings[i];
        struct finding finding = *common->largest;
        finding.is_cause = lead && strcmp(lead->kind, finding.kind) == 0 && lead->shares &&
                           is_same_place(lead->shares->place, finding.shares->place);
        finding.ranks = common->ranks;
        finding.ranks_text = ranks_text(merged->ranks, common->ranks, &merged->texts);
        common->ranks = NULL;
        arrput(merged->findings, finding);
    }
    for (ptrdiff_t i = 0; i < shlen(merger->findings); i++)
        *merger->findings[i].largest = (struct finding){0};
    SORT(merged->findings, by_weight);
}

static void merge_notices(struct merger *merger) {
    struct report *merged = merger->merged;
    const struct report *reports = merger->reports;
    struct common *notices = NULL;
    int64_t missing = 0;
    int64_t first_missing = 0;
    for (size_t rank = 0; rank < arrlenu(reports); rank++) {
        FOR_EACH (notice, reports[rank].notices)
            join(&notices, *notice, rank);
        int64_t expected = rank ? reports[rank - 1].rank + 1 : 0;
        first_missing = missing ? first_missing : expected;
        missing += MAX(reports[rank].rank - expected, 0);
    }
    if (missing)
        arrput(
            merged->notices,
            text_format(&merged->texts, "There is no trace of rank %" PRId64 "%s.", first_missing,
                        missing > 1
                            ? text_format(&merged->texts, ", or of %" PRId64 " more", missing - 1)
                            : ""));
    for (ptrdiff_t i = 0; i < MIN(shlen(notices), NOTICES_KEPT); i++)
        arrput(merged->notices,
               text_format(&merged->texts, "On %s: %s",
                           ranks_text(merged->ranks, notices[i].ranks, &merged->texts),
                           notices[i].key));
    if (shlen(notices) > NOTICES_KEPT)
        arrput(merged->notices, "The ranks' own reports have more notes.");
    commons_destroy(notices);
}

static void add_figure(int64_t *sum, int64_t figure) {
    *sum = figure == UNKNOWN ? *sum : (int64_t)((uint64_t)MAX(*sum, 0) + (uint64_t)figure);
}

static void add_engine(struct report *merged, struct engine_summary engine) {
    FOR_EACH (known, merged->compiles.engines) {
        if (strcmp(known->engine, engine.engine) == 0) {
            add_figure(&known->count, engine.count);
            known->seconds += engine.seconds;
            return;
        }
    }
    arrput(merged->compiles.engines, engine);
}

static void add_rank(struct report *merged, const struct report *report) {
#define X(group, name) add_figure(&merged->group.name, report->group.name);
    REPORT_EVENTS(X)
    REPORT_MEMORY(X)
    X(compiles, count)
    X(compiles, graph_ids)
#undef X
    merged->compiles.seconds += report->compiles.seconds;
    FOR_EACH (engine, report->compiles.engines)
        add_engine(merged, *engine);
    merged->is_simulated |= report->is_simulated;
    merged->is_finished &= report->is_finished;
}

// The merged report starts as the worst rank's, and takes over the arrays that it keeps.
static void start_from(struct report *merged, struct report *worst) {
    struct report start = *worst;
    start.findings = merged->findings;
    start.notices = merged->notices;
    start.ranks = merged->ranks;
    start.texts = merged->texts;
    worst->ledgers = NULL;
    worst->changes = NULL;
    worst->tensors = NULL;
    worst->idle_pools = NULL;
    worst->job = (struct job_facts){0};
    worst->devices = NULL;
    worst->pools = NULL;
    worst->oom.pins = NULL;
    worst->compiles.engines = NULL;
    *merged = start;
}

void merge_reports(struct report *reports, struct report *merged) {
    *merged = (struct report){0};
    if (!reports)
        return;
    SORT(reports, in_order_of_rank);
    merged->ranks = ranks_of(reports, &merged->texts);
    struct merger merger = {.reports = reports, .merged = merged};
    for (size_t rank = 0; rank < arrlenu(reports); rank++) {
        if (reports[rank].memory.peak_reserved > 0 || reports[rank].findings ||
            reports[rank].has_oom)
            arrput(merger.peers, rank);
        group_findings(&merger, rank);
    }
    for (size_t rank = 0, count = merger.peers ? 0 : arrlenu(reports); rank < count; rank++)
        arrput(merger.peers, rank);
    for (ptrdiff_t i = 0; i < shlen(merger.findings); i++)
        compare_finding(&merger, &merger.findings[i]);
    compare_figures(&merger);
    size_t worst = worst_off(&merger);
    const char *text = headline(&merger, worst);
    take_findings(&merger, worst);
    merge_notices(&merger);
    start_from(merged, &reports[worst]);
    merged->headline = text;
    merged->shown_rank = worst;
    FOR_EACH (report, reports)
        if (report != &reports[worst])
            add_rank(merged, report);
    commons_destroy(merger.findings);
    arrfree(merger.peers);
}
