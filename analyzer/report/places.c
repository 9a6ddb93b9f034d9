#include "analyzer/report/places.h"

#include "analyzer/base/containers.h"
#include "analyzer/base/secrets.h"
#include "analyzer/base/symbol_names.h"

#define LINES_WITH_CALLERS 3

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
        .source = code_without_secrets(frame->source + frame_indent(frame), texts),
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
    int64_t largest;
    struct library_total {
        uint32_t key; // its frame
        uint32_t stack;
        int64_t bytes;
    } * library; // an stb_ds map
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
            hmputs(totals, ((struct line_total){key, {.is_borrowed = true}, .info = info}));
        struct line_total *total = hmgetp(totals, key);
        struct share *share = &total->share;
        if (part->bytes >= total->largest) {
            total->largest = part->bytes;
            share->stack = part->site->key.shown_stack;
        }
        if (info->library_line) {
            uint32_t frame = stacks[info->library_line].frame;
            struct library_total *line = ROW_OF(total->library, frame);
            line->stack = info->library_line;
            line->bytes += part->bytes;
        }
        share->is_borrowed &= part->site->key.shown_stack != part->site->key.stack;
        share->bytes += part->bytes;
        share->rate.per_step += part->rate.per_step;
        share->rate.per_second += part->rate.per_second;
    }
    return totals;
}

static void totals_destroy(struct line_total *totals) {
    for (ptrdiff_t i = 0; i < hmlen(totals); i++)
        hmfree(totals[i].library);
    hmfree(totals);
}

// From the package's name on, which is the same on every machine.
struct place library_place_at(const struct trace *trace, uint32_t stack, struct texts *texts) {
    struct place place = place_at(trace, stack, texts);
    const char *packages = strstr(place.file, "-packages/");
    place.file = packages ? packages + strlen("-packages/") : place.file;
    return place;
}

// It uses the totals up.
static void add_library_lines(const struct summary *run, struct library_total *lines,
                              struct share *share, struct texts *texts) {
    for (ptrdiff_t rank = 0; rank < MIN(hmlen(lines), LIBRARY_LINES); rank++) {
        struct library_total *largest = lines;
        for (ptrdiff_t i = 0; i < hmlen(lines); i++)
            largest = lines[i].bytes > largest->bytes ? &lines[i] : largest;
        share->library[rank] = (struct library_share){
            library_place_at(run->trace, largest->stack, texts), largest->bytes};
        largest->bytes = -1;
    }
}

struct share share_at(const struct summary *run, uint32_t stack, struct texts *texts) {
    const struct stack_info *info = &run->stacks[stack];
    struct share share = {
        .place = place_of(run, stack, texts), .bytes = UNKNOWN, .rate = {NAN, NAN}, .stack = stack};
    share.has_caller = info->caller && run->stacks[info->own].has_other_callers;
    if (share.has_caller)
        share.caller = place_at(run->trace, info->caller, texts);
    return share;
}

struct share *shares_of(const struct summary *run, const struct contribution *contributions,
                        bool by_caller, struct texts *texts) {
    struct line_total *totals = add_up(run, contributions, false);
    // With many lines, their callers would only be noise.
    by_caller &= hmlen(totals) <= LINES_WITH_CALLERS;
    if (by_caller) {
        totals_destroy(totals);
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
        add_library_lines(run, totals[i].library, &share, texts);
        arrput(shares, share);
    }
    totals_destroy(totals);
    SORT(shares, largest_first);
    return shares;
}

// A model that is called in eval() mode is being evaluated, if the job also trains.
const char *phase_of(const struct summary *run, const struct stack_info *info,
                     const struct layer *root) {
    if (info->in_autograd || info->in_recomputation)
        return "backward";
    if (info->in_optimizer)
        return "optimizer";
    if (info->in_loading || info->in_loader)
        return "loading";
    if (info->in_generation)
        return "generation";
    if (info->in_evaluation || (root && root->is_evaluating && run->has_optimizer))
        return "evaluation";
    return info->module_entry || info->in_loss ? "forward" : NULL;
}
