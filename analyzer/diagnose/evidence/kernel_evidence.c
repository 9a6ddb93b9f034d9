#include "analyzer/diagnose/evidence/kernel_evidence.h"

#include "analyzer/base/containers.h"
#include "analyzer/report/places.h"

#define KERNELS_NAMED 3
#define KERNELS_LISTED 8
// A kernel seen with fewer of a site's blocks than this is probably stale bytes in an argument.
#define LEAST_SHARE 0.1

struct weighted {
    const char *name;
    double bytes;
};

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
    const struct loop *loop = group->loop;
    struct weighted *list = NULL;
    FOR_EACH (rise, group->rises) {
        const struct survivors *survivors = &rising_site(loop, rise)->survivors;
        FOR_EACH (tally, survivors->uses) {
            double share = (double)(first ? tally->first : tally->last) / (double)survivors->count;
            if (rise->amount && share >= LEAST_SHARE)
                add_weight(&list, use_name(loop->run->trace, tally->use, texts),
                           share * (double)rise->amount);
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
    struct survivors total = {0};
    FOR_EACH (rise, group->rises) {
        const struct survivors *own = &rising_site(group->loop, rise)->survivors;
        total.count += own->count;
        total.used_later += own->used_later;
        total.with_other_uses += own->with_other_uses;
    }
    return total;
}

bool kernel_evidence_add(const struct group *group, struct finding *finding, struct texts *texts) {
    struct survivors survivors = add_survivors(group);
    // No other tool records what a kernel was given.
    if (!trace_run_value(group->loop->run->trace, RUN_DRIVER_CALLS) ||
        trace_run_value(group->loop->run->trace, RUN_SOURCE) ||
        trace_lacks(group->loop->run->trace, LACK_KERNELS) || !survivors.count)
        return false;
    struct weighted *writers = rank_kernels(group, true, texts);
    struct weighted *last_users = rank_kernels(group, false, texts);
    list_in_finding(writers, finding);
    list_in_finding(last_users, finding);
    bool has_steps = loop_has_steps(group->loop);
    bool is_in_use = has_steps && survivors.used_later * 2 > survivors.count;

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
