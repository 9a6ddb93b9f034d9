#include "analyzer/diagnoses/places.h"

#include "analyzer/support/containers.h"
#include "analyzer/support/symbol_names.h"

static const char *shortened(const struct trace *trace, const char *path, struct texts *texts) {
    const char *folder = trace_run_value(trace, RUN_DIRECTORY);
    if (folder && *folder && starts_with(path, folder) && path[strlen(folder)] == '/')
        path += strlen(folder) + 1;
    return text_format(texts, "%s", starts_with(path, "./") ? path + 2 : path);
}

struct place place_at(const struct trace *trace, uint32_t stack, struct texts *texts) {
    const struct frame *frame = innermost_frame(trace, stack);
    return (struct place){
        .file = shortened(trace, frame->file, texts),
        .line = frame->line,
        .function = text_format(texts, "%s", function_name(texts, frame->function)),
        .source = text_format(texts, "%s", frame->source + frame_indent(frame)),
        .module = shortened(trace, frame->module, texts),
        .offset = frame->offset,
    };
}

struct place place_of(const struct replay *replay, uint32_t stack, struct texts *texts) {
    return place_at(replay->trace, replay->sites[stack].own, texts);
}

struct line_total {
    struct line_key {
        uint32_t frame;
        uint32_t caller_frame;
    } key;
    struct share share;
    const struct site *site;
};

static int largest_first(const void *left, const void *right) {
    const struct share *a = left;
    const struct share *b = right;
    return ORDER(b->bytes, a->bytes)
               ?: ORDER(a->place.line, b->place.line) ?: ORDER(a->caller.line, b->caller.line);
}

static struct line_total *add_up(const struct replay *replay,
                                 const struct contribution *contributions, bool by_caller) {
    const struct stack *stacks = replay->trace->stacks;
    struct line_total *totals = NULL;
    FOR_EACH (part, contributions) {
        const struct site *site = &replay->sites[part->maker->key.shown_stack];
        struct line_key key = {stacks[site->own].frame, by_caller ? stacks[site->caller].frame : 0};
        if (hmgeti(totals, key) < 0)
            hmputs(totals, ((struct line_total){key, {.is_borrowed = true}, site}));
        struct share *share = &hmgetp(totals, key)->share;
        share->is_borrowed &= part->maker->key.shown_stack != part->maker->key.stack;
        share->bytes += part->bytes;
        share->rate.per_step += part->rate.per_step;
        share->rate.per_second += part->rate.per_second;
    }
    return totals;
}

struct share share_at(const struct replay *replay, uint32_t stack, struct texts *texts) {
    const struct site *site = &replay->sites[stack];
    struct share share = {
        .place = place_of(replay, stack, texts), .bytes = UNKNOWN, .rate = {NAN, NAN}};
    share.has_caller = site->caller && replay->sites[site->own].has_other_callers;
    if (share.has_caller)
        share.caller = place_at(replay->trace, site->caller, texts);
    return share;
}

struct share *shares_of(const struct replay *replay, const struct contribution *contributions,
                        bool by_caller, struct texts *texts) {
    struct line_total *totals = add_up(replay, contributions, false);
    // With many lines, their callers would only be noise.
    by_caller &= hmlen(totals) <= 2;
    if (by_caller) {
        hmfree(totals);
        totals = add_up(replay, contributions, true);
    }
    struct share *shares = NULL;
    for (ptrdiff_t i = 0; i < hmlen(totals); i++) {
        struct share share = totals[i].share;
        share.place = place_at(replay->trace, totals[i].site->own, texts);
        share.has_caller = by_caller && totals[i].site->caller &&
                           replay->sites[totals[i].site->own].has_other_callers;
        if (share.has_caller)
            share.caller = place_at(replay->trace, totals[i].site->caller, texts);
        arrput(shares, share);
    }
    hmfree(totals);
    SORT(shares, largest_first);
    return shares;
}
