#include "analyzer/diagnose/evidence/need.h"

#include "analyzer/diagnose/evidence/post_mortem.h"

#define BYTES(value) as_bytes((double)(value)).text

const struct device_summary *fullest_device(const struct report *facts) {
    const struct device_summary *fullest = NULL;
    FOR_EACH (device, facts->devices)
        if (facts->has_oom ? device->id == facts->oom.device
                           : !fullest || device->peak_reserved > fullest->peak_reserved)
            fullest = device;
    return fullest;
}

static const char *need_text(const struct need *need, struct texts *texts) {
    const char *text = text_format(texts, "at least %s", BYTES(need->peak_allocated));
    if (need->room == UNKNOWN)
        return text_format(texts, "%s.", text);
    return text_format(
        texts, "%s. The card has %s for tensors%s.", text, BYTES(need->room),
        need->peak_allocated <= need->room ? ", and some of that is lost between them" : "");
}

static const char *command_to_measure(const struct report *facts, struct texts *texts) {
    bool is_plain = !strpbrk(facts->path, " \t\n\"'\\$`*?[]{}()<>|&;#~!");
    return text_format(texts, "vramtrace simulate --like %s -- %s",
                       is_plain ? facts->path : "TRACE", facts->command);
}

// A simulated card can give more than it has. The ledger then has nothing free, and the room is
// found from the card's size.
static bool is_overcommitted(const struct device_summary *device, const struct ledger *peak,
                             struct need *need) {
    double others = fmax(peak->lines[LINE_DRIVER], 0) + fmax(peak->lines[LINE_OTHER_PROCESSES], 0);
    int64_t room = device->capacity - llround(others) - need->overhead;
    bool is_over =
        need->overhead != UNKNOWN && device->capacity != UNKNOWN && device->peak_reserved > room;
    need->room = is_over ? MAX(room, 0) : need->room;
    return is_over;
}

// On a card that is too small for its cache, a pool gives some of that back.
static void add_totals(struct need *need, int64_t least_room, bool is_over) {
    int64_t reserved = MAX(need->peak_reserved, need->peak_allocated);
    least_room = least_room ?: reserved;
    need->fits &= !is_over || least_room <= need->room;
    need->low = need->peak_allocated + need->overhead;
    need->least = least_room + need->overhead;
    if (is_over && need->fits)
        need->peak_reserved = need->room;
    need->total = MAX(need->peak_reserved, need->peak_allocated) + need->overhead;
    need->high = need->is_at_least ? UNKNOWN : reserved + need->overhead;
}

struct need need_of(const struct summary *run, const struct report *facts, uint64_t least_room,
                    struct texts *texts) {
    const struct oom *oom = &facts->oom;
    const struct device_summary *device = fullest_device(facts);
    struct need need = {.device = device ? device->id : 0,
                        .peak_allocated = UNKNOWN,
                        .peak_reserved = UNKNOWN,
                        .total = UNKNOWN,
                        .overhead = UNKNOWN,
                        .least = UNKNOWN,
                        .low = UNKNOWN,
                        .high = UNKNOWN,
                        .room = UNKNOWN,
                        .is_at_least = facts->has_oom,
                        .fits = !facts->has_oom};
    const struct ledger *ledger =
        device ? report_ledger(facts, device->id, facts->has_oom ? "failure" : "peak") : NULL;
    if (!ledger || trace_lacks(run->trace, LACK_ALLOCATED) ||
        (!facts->has_oom && trace_lacks(run->trace, LACK_HISTORY)))
        return need;
    const struct snapshot *snapshot =
        snapshot_at(run, device->id, facts->has_oom ? MOMENT_FAILURE : MOMENT_PEAK);
    if (!isnan(ledger->lines[LINE_FREE]))
        need.room = (int64_t)usage_reserved(&snapshot->usage) + llround(ledger->lines[LINE_FREE]);
    const struct ledger *end = report_ledger(facts, device->id, "end");
    if (!isnan(ledger->lines[LINE_USED]))
        need.overhead = llround(fmax(ledger_overhead(ledger), end ? ledger_overhead(end) : 0));
    int64_t unseen = need.overhead == UNKNOWN
                         ? 0
                         : MAX((int64_t)run->contents.least_overhead - need.overhead, 0);
    need.overhead += unseen;
    need.room = need.room == UNKNOWN ? UNKNOWN : MAX(need.room - unseen, 0);
    bool is_over =
        facts->is_simulated && !facts->has_oom && is_overcommitted(device, ledger, &need);
    need.peak_allocated = device->peak_allocated;
    if (facts->has_oom) {
        need.room = failure_is_capped(run, oom) ? oom->allocated + oom->cached : need.room;
        need.peak_allocated =
            MAX(need.peak_allocated, oom->allocated + (int64_t)MIN(oom->requested, INT64_MAX / 2));
        need.text = need_text(&need, texts);
        if (run->has_tensors && !facts->source && *facts->command && !run->contents.is_simulation)
            need.command = command_to_measure(facts, texts);
    }
    need.peak_reserved = trace_lacks(run->trace, LACK_RESERVED)
                             ? UNKNOWN
                             : MAX(device->peak_reserved, need.peak_allocated);
    if (need.overhead != UNKNOWN)
        add_totals(&need, (int64_t)least_room, is_over);
    return need;
}
