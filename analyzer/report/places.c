#include "analyzer/report/places.h"

#include "analyzer/base/containers.h"
#include "analyzer/base/symbol_names.h"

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

struct place place_of(const struct summary *run, uint32_t stack, struct texts *texts) {
    return place_at(run->trace, run->stacks[stack].own, texts);
}

const char *use_name(const struct trace *trace, uint32_t use, struct texts *texts) {
    if (use == USE_COPY || use == USE_MEMSET)
        return use == USE_COPY ? "memcpy" : "memset";
    return text_format(texts, "%s", kernel_name(texts, trace->strings[use]));
}

struct line_total {
    struct line_key {
        uint32_t frame;
        uint32_t caller_frame;
    } key;
    struct share share;
    const struct stack_info *info;
};

static int largest_first(const void *left, const void *right) {
    const struct share *a = left;
    const struct share *b = right;
    return ORDER(b->bytes, a->bytes)
               ?: ORDER(a->place.line, b->place.line) ?: ORDER(a->caller.line, b->caller.line);
}

static struct line_total *add_up(const struct summary *run,
                                 const struct contribution *contributions, bool by_caller) {
    const struct stack *stacks = run->trace->stacks;
    struct line_total *totals = NULL;
    FOR_EACH (part, contributions) {
        const struct stack_info *info = &run->stacks[part->site->key.shown_stack];
        struct line_key key = {stacks[info->own].frame, by_caller ? stacks[info->caller].frame : 0};
        if (hmgeti(totals, key) < 0)
            hmputs(totals, ((struct line_total){key, {.is_borrowed = true}, info}));
        struct share *share = &hmgetp(totals, key)->share;
        share->is_borrowed &= part->site->key.shown_stack != part->site->key.stack;
        share->bytes += part->bytes;
        share->rate.per_step += part->rate.per_step;
        share->rate.per_second += part->rate.per_second;
    }
    return totals;
}

struct share share_at(const struct summary *run, uint32_t stack, struct texts *texts) {
    const struct stack_info *info = &run->stacks[stack];
    struct share share = {
        .place = place_of(run, stack, texts), .bytes = UNKNOWN, .rate = {NAN, NAN}};
    share.has_caller = info->caller && run->stacks[info->own].has_other_callers;
    if (share.has_caller)
        share.caller = place_at(run->trace, info->caller, texts);
    return share;
}

struct share *shares_of(const struct summary *run, const struct contribution *contributions,
                        bool by_caller, struct texts *texts) {
    struct line_total *totals = add_up(run, contributions, false);
    // With many lines, their callers would only be noise.
    by_caller &= hmlen(totals) <= 2;
    if (by_caller) {
        hmfree(totals);
        totals = add_up(run, contributions, true);
    }
    struct share *shares = NULL;
    for (ptrdiff_t i = 0; i < hmlen(totals); i++) {
        struct share share = totals[i].share;
        share.place = place_at(run->trace, totals[i].info->own, texts);
        share.has_caller = by_caller && totals[i].info->caller &&
                           run->stacks[totals[i].info->own].has_other_callers;
        if (share.has_caller)
            share.caller = place_at(run->trace, totals[i].info->caller, texts);
        arrput(shares, share);
    }
    hmfree(totals);
    SORT(shares, largest_first);
    return shares;
}
