#include "analyzer/diagnose/last_holders.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/evidence/holder_evidence.h"

#define HOLDERS_LISTED 10

static int largest_first(const void *left, const void *right) {
    const struct held_by *a = left;
    const struct held_by *b = right;
    return ORDER(b->bytes, a->bytes) ?: strcmp(a->text, b->text);
}

void last_holders_add(const struct summary *run, struct report *report) {
    AUTO_FREE struct holding *totals = zeroed_array(arrlenu(run->holders) + 1, sizeof *totals);
    FOR_EACH (device, report->devices) {
        const struct snapshot *end = snapshot_at(run, device->id, MOMENT_END);
        FOR_EACH (block, end ? end->blocks : NULL) {
            totals[block->holder].bytes += block->bytes;
            totals[block->holder].blocks++;
        }
    }
    for (size_t i = 0; i < arrlenu(run->holders); i++) {
        struct held_by held = holder_in_words(run, run->holders[i], "", &report->texts);
        held.bytes = (int64_t)totals[i + 1].bytes;
        held.blocks = (int64_t)totals[i + 1].blocks;
        if (held.blocks)
            arrput(report->holders, held);
    }
    SORT(report->holders, largest_first);
    if (arrlen(report->holders) > HOLDERS_LISTED)
        arrsetlen(report->holders, HOLDERS_LISTED);
}
