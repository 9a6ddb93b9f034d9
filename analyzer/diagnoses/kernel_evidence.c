#include "analyzer/diagnoses/kernel_evidence.h"

#include "analyzer/support/containers.h"
#include "analyzer/support/symbol_names.h"

#define KERNELS_NAMED 3
#define KERNELS_LISTED 8
// A kernel seen with fewer of a maker's blocks than this is probably stale bytes in an argument.
#define LEAST_SHARE 0.1

struct weighted {
    const char *name;
    double bytes;
};

const char *use_name(const struct trace *trace, uint32_t use, struct texts *texts) {
    if (use == USE_COPY || use == USE_MEMSET)
        return use == USE_COPY ? "memcpy" : "memset";
    return text_format(texts, "%s", kernel_name(texts, trace->strings[use]));
}

static int heaviest_first(const void *left, const void *right) {
    const struct weighted *a = left;
    const struct weighted *b = right;
    return ORDER(b->bytes, a->bytes) ?: strcmp(a->name, b->name);
}

static void add_weight(struct weighted **list, const char *name, double bytes) {
    FOR_EACH (item, *list) {
        if (strcmp(item->name, name) == 0) {
            item->bytes += bytes;
            return;
        }
    }
    arrput(*list, ((struct weighted){name, bytes}));
}

static struct weighted *rank_kernels(const struct group *group, bool first, struct texts *texts) {
    const struct replay *replay = group->replay;
    struct weighted *list = NULL;
    FOR_EACH (grower, group->growers) {
        if (grower->maker >= arrlenu(replay->uses.survivors) || !grower->amount)
            continue;
        const struct survivors *survivors = &replay->uses.survivors[grower->maker];
        for (uint32_t number = survivors->latest_tally; number;) {
            const struct use_tally *tally = &replay->uses.tallies[number - 1];
            double share = (double)(first ? tally->first : tally->last) / (double)survivors->blocks;
            if (share >= LEAST_SHARE)
                add_weight(&list, use_name(replay->trace, tally->key.use, texts),
                           share * (double)grower->amount);
            number = tally->earlier;
        }
    }
    SORT(list, heaviest_first);
    return list;
}

// "a", "a and b", "a, b, c and 2 more".
static const char *listed(const struct weighted *list, struct texts *texts) {
    size_t count = arrlenu(list);
    size_t named = MIN(count, KERNELS_NAMED);
    const char *text = list[0].name;
    for (size_t i = 1; i < named; i++)
        text = text_format(texts, "%s%s%s", text, i + 1 == count ? " and " : ", ", list[i].name);
    return named < count ? text_format(texts, "%s and %zu more", text, count - named) : text;
}

static void list_in_finding(const struct weighted *list, struct finding *finding) {
    FOR_EACH (item, list) {
        bool is_listed = false;
        FOR_EACH (name, finding->kernels)
            is_listed |= strcmp(*name, item->name) == 0;
        if (!is_listed && arrlen(finding->kernels) < KERNELS_LISTED)
            arrput(finding->kernels, item->name);
    }
}

static struct survivors add_survivors(const struct group *group) {
    const struct survivors *by_maker = group->replay->uses.survivors;
    struct survivors total = {0};
    FOR_EACH (grower, group->growers) {
        if (grower->maker >= arrlenu(by_maker))
            continue;
        total.blocks += by_maker[grower->maker].blocks;
        total.used_later += by_maker[grower->maker].used_later;
        total.with_other_uses += by_maker[grower->maker].with_other_uses;
    }
    return total;
}

bool kernel_evidence_add(const struct group *group, struct finding *finding, struct texts *texts) {
    struct survivors survivors = add_survivors(group);
    // No other tool records what a kernel was given.
    if (!trace_run_value(group->replay->trace, RUN_DRIVER_CALLS) ||
        trace_run_value(group->replay->trace, RUN_SOURCE) ||
        trace_lacks(group->replay->trace, LACK_KERNELS) || !survivors.blocks)
        return false;
    struct weighted *writers = rank_kernels(group, true, texts);
    struct weighted *last_users = rank_kernels(group, false, texts);
    list_in_finding(writers, finding);
    list_in_finding(last_users, finding);
    bool has_steps = replay_has_steps(group->replay);
    bool is_in_use = has_steps && survivors.used_later * 2 > survivors.blocks;

    const char *text = "seen in no launch or copy";
    if (writers && last_users) {
        const char *written = listed(writers, texts);
        const char *last = listed(last_users, texts);
        bool has_others = survivors.with_other_uses;
        if (strcmp(written, last) == 0)
            text = text_format(texts, "%s by %s", has_others ? "written" : "touched only", written);
        else
            text = text_format(texts, "written by %s; last used by %s%s", written, last,
                               has_others ? "" : ", and by nothing else");
        if (has_steps)
            text = text_format(texts, "%s; %s", text,
                               is_in_use ? "used again in later steps"
                                         : "seen in no launch since their own step");
    }
    finding->kernel_evidence = text;
    arrfree(writers);
    arrfree(last_users);
    return is_in_use;
}
