#include "analyzer/diagnose/compare/rank_names.h"

#include <inttypes.h>

#include "analyzer/base/containers.h"

#define PARTS_NAMED 6

static bool shares_number(const struct report *reports, const struct report *report) {
    return (report > reports && report[-1].rank == report->rank) ||
           (report < &arrlast(reports) && report[1].rank == report->rank);
}

struct rank *ranks_of(const struct report *reports, struct texts *texts) {
    struct rank *ranks = NULL;
    FOR_EACH (report, reports) {
        bool is_numbered = report->rank != UNKNOWN && !shares_number(reports, report);
        const char *name =
            report->rank == UNKNOWN ? report->path
            : is_numbered           ? text_format(texts, "rank %" PRId64, report->rank)
                          : text_format(texts, "rank %" PRId64 " (%s)", report->rank, report->path);
        arrput(ranks, ((struct rank){.name = name,
                                     .number = report->rank,
                                     .is_numbered = is_numbered,
                                     .path = report->path,
                                     .host = report->host,
                                     .verdict = report->verdict,
                                     .headline = report->headline,
                                     .steps = report->steps,
                                     .peak_allocated = report->memory.peak_allocated,
                                     .growth = report->growth}));
    }
    return ranks;
}

const char *ranks_text(const struct rank *ranks, const size_t *indices, struct texts *texts) {
    size_t count = arrlenu(indices);
    bool are_numbered = true;
    FOR_EACH (index, indices)
        are_numbered &= ranks[*index].is_numbered;
    if (count == 1)
        return ranks[*indices].name;
    if (count == arrlenu(ranks))
        return text_format(texts, "all %s %s", as_count(count).text,
                           are_numbered ? "ranks" : "processes");
    const char *text = are_numbered ? "ranks " : "";
    for (size_t first = 0, parts = 0, end; first < count; first = end, parts++) {
        if (parts == PARTS_NAMED)
            return text_format(texts, "%s and %s more", text, as_count(count - first).text);
        const struct rank *rank = &ranks[indices[first]];
        for (end = first + 1; are_numbered && end < count &&
                              ranks[indices[end]].number == ranks[indices[end - 1]].number + 1;)
            end++;
        const char *last =
            end > first + 1 ? text_format(texts, "-%" PRId64, ranks[indices[end - 1]].number) : "";
        text = text_format(texts, "%s%s%s%s", text,
                           !first         ? ""
                           : end == count ? " and "
                                          : ", ",
                           rank->name + (are_numbered ? strlen("rank ") : 0), last);
    }
    return text;
}
