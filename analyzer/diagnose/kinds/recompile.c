// Compiles go on after warm-up. They are blamed only for the memory that is tied to them.
#include "analyzer/base/containers.h"
#include "analyzer/base/symbol_names.h"
#include "analyzer/diagnose/evidence/compile_advice.h"
#include "analyzer/diagnose/evidence/kernel_evidence.h"
#include "analyzer/diagnose/kinds/diagnoses.h"
#include "analyzer/report/places.h"

#define COMPILES_FOR_HIGH_CONFIDENCE 10
// Less than this a compile is within the noise of malloc; or, in a job that keeps the tracer busy,
// may be the tracer's own queue coming into use.
#define LEAST_HOST_BYTES (32.0 * KIB)
#define LEAST_HOST_BYTES_WITH_DEVICE (1.0 * MIB)

// What a recompilation's compiles keep on the device.
struct kept {
    double bytes;
    double per_compile;
    struct rate rate;
    uint64_t objects; // graphs or modules
    bool has_unknown_part;
};

static struct rate compile_rate(const struct recompilation *recompilation) {
    const struct compile_group *compiles = recompilation->compiles;
    // From the middle, as the first compiles can be slow, or packed into one step.
    const struct checkpoint *from = &compiles->checkpoints[(arrlen(compiles->checkpoints) - 1) / 2];
    double count = (double)(compiles->last.count - from->count);
    uint64_t steps = loop_step_at(recompilation->loop, compiles->last.tick) -
                     loop_step_at(recompilation->loop, from->tick);
    bool has_steps = loop_has_steps(recompilation->loop) && steps;
    return (struct rate){has_steps ? count / (double)steps : NAN,
                         count * NS_PER_SECOND / (double)(compiles->last.time_ns - from->time_ns)};
}

static void add_kept(struct kept *kept, const struct recompilation *recompilation,
                     double per_compile) {
    struct rate pace = compile_rate(recompilation);
    kept->bytes += per_compile * (double)recompilation->compiles->last.count;
    kept->per_compile += per_compile;
    kept->rate.per_step += per_compile * pace.per_step;
    kept->rate.per_second += per_compile * pace.per_second;
}

static struct group blocks_of(const struct recompilation *recompilation) {
    struct group group = {.loop = recompilation->loop};
    FOR_EACH (rise, recompilation->rises)
        if (rising_site(recompilation->loop, rise)->key.makes == MAKES_BLOCKS)
            arrput(group.rises, *rise);
    return group;
}

// PyTorch gives each graph a private pool, whose segments are lost to the job however little of
// them is in use.
static void add_blocks(struct kept *kept, const struct recompilation *recompilation,
                       const struct group *blocks) {
    const struct compile_group *compiles = recompilation->compiles;
    double bytes = 0;
    FOR_EACH (rise, blocks->rises)
        bytes += (double)rise->amount;
    if (compiles->key.engine == ENGINE_CUDA_GRAPH &&
        compiles->kept_segments * 2 >= compiles->last.count)
        bytes = fmax(bytes, (double)compiles->kept_segment_bytes);
    if (bytes > 0)
        add_kept(kept, recompilation, bytes / (double)compiles->last.count);
}

static void add_objects(struct kept *kept, const struct evidence *evidence,
                        const struct recompilation *recompilation) {
    struct rise objects = growth_of_objects(recompilation);
    if (!objects.amount)
        return;
    kept->objects = objects.amount;
    double each = bytes_per_object(&evidence->growth, recompilation->loop, objects.rate,
                                   objects.trend.from.tick);
    kept->has_unknown_part = isnan(each);
    if (!isnan(each))
        add_kept(kept, recompilation,
                 each * (double)objects.amount / (double)recompilation->compiles->last.count);
}

static bool add_hidden(struct kept *kept, const struct evidence *evidence,
                       const struct recompilation *recompilation, struct finding *finding) {
    struct rate pace = compile_rate(recompilation);
    bool has_any = false;
    FOR_EACH (hidden, evidence->hidden) {
        if (hidden->recompilation != recompilation)
            continue;
        has_any = true;
        kept->bytes += (double)hidden->bytes;
        kept->per_compile += isnan(pace.per_step) ? hidden->rate.per_second / pace.per_second
                                                  : hidden->rate.per_step / pace.per_step;
        kept->rate.per_step += hidden->rate.per_step;
        kept->rate.per_second += hidden->rate.per_second;
        finding->device = hidden->device;
    }
    return has_any;
}

// It must rise in both halves of the recompilation's later part, as the first compiles load the
// compiler.
static double host_bytes_per_compile(const struct recompilation *recompilation) {
    const struct compile_group *compiles = recompilation->compiles;
    double least = recompilation->loop->run->work ? LEAST_HOST_BYTES_WITH_DEVICE : LEAST_HOST_BYTES;
    size_t count = arrlenu(compiles->checkpoints);
    if (!count)
        return NAN;
    const struct checkpoint *points[] = {&compiles->checkpoints[count / 3],
                                         &compiles->checkpoints[2 * count / 3], &compiles->last};
    if (!points[0]->host_bytes || points[2]->count == points[0]->count)
        return NAN;
    double each = ((double)points[2]->host_bytes - (double)points[0]->host_bytes) /
                  (double)(points[2]->count - points[0]->count);
    bool rises = points[0]->host_bytes < points[1]->host_bytes &&
                 points[1]->host_bytes < points[2]->host_bytes;
    return rises && each >= least ? each : 0;
}

static const char *summary_of(const struct recompilation *recompilation, const char *name,
                              struct texts *texts) {
    enum compile_engine engine = recompilation->compiles->key.engine;
    struct figure count = as_count(recompilation->compiles->last.count);
    const char *ending = recompilation->is_coming
                             ? "and compiling never stopped"
                             : "until it reached its limit and stopped compiling it";
    if (engine == ENGINE_CUDA_GRAPH)
        return text_format(texts, "A CUDA graph was made %s times, and that never stopped",
                           count.text);
    if (engine == ENGINE_MODULE)
        return text_format(texts, "The module of %s was loaded %s times", name, count.text);
    if (!*name)
        return text_format(texts, "%s graphs were compiled by %s, %s", count.text,
                           framework_of(engine)->title, ending);
    return text_format(texts, "%s was compiled %s time%s by %s, %s", name, count.text,
                       plural(recompilation->compiles->last.count), framework_of(engine)->title,
                       ending);
}

static const char *evidence_of(const struct recompilation *recompilation,
                               const struct finding *finding, const struct kept *kept,
                               struct texts *texts) {
    const struct recompile_facts *facts = &finding->recompile;
    const char *text = trace_run_value(recompilation->loop->run->trace, RUN_LOG)
                           ? "a log cannot show what each keeps"
                           : "no device memory was recorded";
    if (kept->per_compile > 0)
        text =
            text_format(texts, "each keeps %s%s", kept->has_unknown_part ? "at least " : "about ",
                        as_bytes(kept->per_compile).text);
    else if (kept->objects)
        text =
            text_format(texts, "%s are alive at the end; the driver does not say what each holds",
                        as_count(kept->objects).text);
    else if (finding->bytes != UNKNOWN)
        text = "no device memory was seen to stay with them, so they cost only time";
    if (facts->host_bytes_per_compile > 0)
        text = text_format(texts, "%s; the host's memory grows %s with each", text,
                           as_bytes(facts->host_bytes_per_compile).text);
    double steps = 1 / compile_rate(recompilation).per_step;
    if (recompilation->is_coming && steps >= 1)
        text = text_format(
            texts, "one every %s; %s",
            steps < 1.5 ? "step" : text_format(texts, "%s steps", as_roughly(steps).text), text);
    if (isnan(facts->seconds))
        return text;
    text = text_format(texts, "%s; %.2f s lost", text, facts->seconds);
    // A trace that starts with a compile, or a log with no times, does not know the run's length.
    double share = (double)recompilation->compiles->duration_ns /
                   (double)recompilation->loop->run->duration_ns;
    return share < 1 ? text_format(texts, "%s, %.0f%% of the run", text, floor(100 * share)) : text;
}

static struct finding recompilation_finding(const struct evidence *evidence,
                                            const struct recompilation *recompilation,
                                            struct findings *found) {
    struct texts *texts = found->texts;
    const struct compile_group *compiles = recompilation->compiles;
    const struct trace *trace = recompilation->loop->run->trace;
    struct finding finding = {
        .device = compiles->device, .since_step = UNKNOWN, .site_label = "compiled"};
    struct kept kept = {0};
    struct group blocks = blocks_of(recompilation);
    add_blocks(&kept, recompilation, &blocks);
    add_objects(&kept, evidence, recompilation);
    bool is_inferred = add_hidden(&kept, evidence, recompilation, &finding);
    if (blocks.rises) {
        finding.device = rising_site(recompilation->loop, blocks.rises)->key.device;
        kernel_evidence_add(&blocks, &finding, texts);
    }
    arrfree(blocks.rises);

    finding.is_growth = kept.bytes > 0 || kept.objects;
    bool is_known = kept.bytes > 0 || (!kept.objects && evidence->facts->memory.peak_reserved > 0);
    finding.bytes = is_known ? llround(kept.bytes) : UNKNOWN;
    finding.rate = is_known ? kept.rate : (struct rate){NAN, NAN};
    arrput(finding.shares, share_at(recompilation->loop->run, compiles->stack, texts));
    finding.shares->bytes = finding.bytes;
    finding.shares->rate = finding.rate;

    struct advice advice = compile_advice(recompilation);
    const char *change =
        recompilation->cause == CAUSE_REBUILT && !compiles->examples[CAUSE_REBUILT].reason
            ? NULL
            : change_text(recompilation->loop->run, compiles->examples[recompilation->cause],
                          texts);
    finding.recompile = (struct recompile_facts){
        .engine = framework_of(compiles->key.engine)->key,
        .name = text_format(texts, "%s", kernel_name(texts, trace->strings[compiles->name])),
        .count = (int64_t)compiles->last.count,
        .is_coming = recompilation->is_coming,
        .seconds = compiles->duration_ns ? (double)compiles->duration_ns / NS_PER_SECOND : NAN,
        .bytes_per_compile = is_known ? kept.per_compile : NAN,
        .host_bytes_per_compile = host_bytes_per_compile(recompilation),
        .cause = advice.key,
        .reason = change ? text_format(texts, "%s: %s", advice.cause, change) : advice.cause,
    };
    finding.summary = summary_of(recompilation, finding.recompile.name, texts);
    finding.evidence = evidence_of(recompilation, &finding, &kept, texts);
    finding.fix = advice.fix;
    bool is_sure = compiles->was_refused || compiles->last.count >= COMPILES_FOR_HIGH_CONFIDENCE;
    finding.confidence = is_sure && !is_inferred && !summary_is_partial(recompilation->loop->run)
                             ? "high"
                             : "medium";
    return finding;
}

// Then `library-state` says it better.
static bool leaks_its_modules(const struct evidence *evidence,
                              const struct recompilation *recompilation) {
    FOR_EACH (group, evidence->growth.groups)
        if (recompilation->compiles->key.engine == ENGINE_MODULE &&
            rising_site(group->loop, group->rises)->key.makes == OBJECT_MODULE)
            return true;
    return false;
}

void diagnose_recompile(const struct evidence *evidence, struct findings *found) {
    FOR_EACH (recompilation, evidence->growth.recompilations) {
        if (leaks_its_modules(evidence, recompilation))
            continue;
        struct finding finding = recompilation_finding(evidence, recompilation, found);
        arrput(found->all, finding);
    }
}
