// Compiles go on after warm-up. They are blamed only for the memory that is tied to them.
#include "analyzer/diagnoses/compile_advice.h"
#include "analyzer/diagnoses/diagnoses.h"
#include "analyzer/diagnoses/kernel_evidence.h"
#include "analyzer/diagnoses/places.h"
#include "analyzer/support/containers.h"
#include "analyzer/support/symbol_names.h"

#define COMPILES_FOR_HIGH_CONFIDENCE 10
// Less than this a compile is within the noise of malloc; or, in a job that keeps the tracer busy,
// may be the tracer's own queue coming into use.
#define LEAST_HOST_BYTES (32.0 * KIB)
#define LEAST_HOST_BYTES_WITH_DEVICE (1.0 * MIB)

// What a storm's compiles keep on the device.
struct kept {
    double bytes;
    double per_compile;
    struct rate rate;
    uint64_t objects; // graphs or modules
    bool has_unknown_part;
};

static struct rate compile_rate(const struct storm *storm) {
    const struct chain *chain = storm->chain;
    // From the middle, as the first compiles can be slow, or packed into one step.
    const struct checkpoint *from = &chain->checkpoints[(arrlen(chain->checkpoints) - 1) / 2];
    double count = (double)(chain->last.count - from->count);
    bool has_steps = replay_has_steps(storm->replay) && chain->last.step > from->step;
    return (struct rate){has_steps ? count / (double)(chain->last.step - from->step) : NAN,
                         count * NS_PER_SECOND / (double)(chain->last.time_ns - from->time_ns)};
}

static void add_kept(struct kept *kept, const struct storm *storm, double per_compile) {
    struct rate compiles = compile_rate(storm);
    kept->bytes += per_compile * (double)storm->chain->last.count;
    kept->per_compile += per_compile;
    kept->rate.per_step += per_compile * compiles.per_step;
    kept->rate.per_second += per_compile * compiles.per_second;
}

static struct group blocks_of(const struct storm *storm) {
    struct group group = {.replay = storm->replay};
    FOR_EACH (grower, storm->growers)
        if (grower_maker(storm->replay, grower)->key.makes == MAKES_BLOCKS)
            arrput(group.growers, *grower);
    return group;
}

// PyTorch gives each graph a private pool, whose segments are lost to the job however little of
// them is in use.
static void add_blocks(struct kept *kept, const struct storm *storm, const struct group *blocks) {
    const struct chain *chain = storm->chain;
    double bytes = 0;
    FOR_EACH (grower, blocks->growers)
        bytes += (double)grower->amount;
    if (chain->key.engine == ENGINE_CUDA_GRAPH && chain->kept_segments * 2 >= chain->last.count)
        bytes = fmax(bytes, (double)chain->kept_segment_bytes);
    if (bytes > 0)
        add_kept(kept, storm, bytes / (double)chain->last.count);
}

static void add_objects(struct kept *kept, const struct evidence *evidence,
                        const struct storm *storm) {
    struct grower objects = growth_of_objects(storm);
    if (!objects.amount)
        return;
    kept->objects = objects.amount;
    double each = bytes_per_object(&evidence->growth, storm->replay, objects.rate);
    kept->has_unknown_part = isnan(each);
    if (!isnan(each))
        add_kept(kept, storm, each * (double)objects.amount / (double)storm->chain->last.count);
}

static bool add_hidden(struct kept *kept, const struct evidence *evidence,
                       const struct storm *storm, struct finding *finding) {
    struct rate compiles = compile_rate(storm);
    bool has_any = false;
    FOR_EACH (hidden, evidence->hidden) {
        if (hidden->storm != storm)
            continue;
        has_any = true;
        kept->bytes += (double)hidden->bytes;
        kept->per_compile += isnan(compiles.per_step)
                                 ? hidden->rate.per_second / compiles.per_second
                                 : hidden->rate.per_step / compiles.per_step;
        kept->rate.per_step += hidden->rate.per_step;
        kept->rate.per_second += hidden->rate.per_second;
        finding->device = hidden->device;
    }
    return has_any;
}

// It must rise in both halves of the storm's later part, as the first compiles load the compiler.
static double host_bytes_per_compile(const struct storm *storm) {
    const struct chain *chain = storm->chain;
    double least = storm->replay->work ? LEAST_HOST_BYTES_WITH_DEVICE : LEAST_HOST_BYTES;
    size_t count = arrlenu(chain->checkpoints);
    if (!count)
        return NAN;
    const struct checkpoint *points[] = {&chain->checkpoints[count / 3],
                                         &chain->checkpoints[2 * count / 3], &chain->last};
    if (!points[0]->host_bytes || points[2]->count == points[0]->count)
        return NAN;
    double each = ((double)points[2]->host_bytes - (double)points[0]->host_bytes) /
                  (double)(points[2]->count - points[0]->count);
    bool rises = points[0]->host_bytes < points[1]->host_bytes &&
                 points[1]->host_bytes < points[2]->host_bytes;
    return rises && each >= least ? each : 0;
}

static const char *summary_of(const struct storm *storm, const char *name, struct texts *texts) {
    enum engine engine = storm->chain->key.engine;
    struct figure count = as_count(storm->chain->last.count);
    const char *ending = storm->is_coming ? "and compiling never stopped"
                                          : "until it reached its limit and stopped compiling it";
    if (engine == ENGINE_CUDA_GRAPH)
        return text_format(texts, "A CUDA graph was made %s times, and that never stopped",
                           count.text);
    if (engine == ENGINE_MODULE)
        return text_format(texts, "The module of %s was loaded %s times", name, count.text);
    if (!*name)
        return text_format(texts, "%s graphs were compiled by %s, %s", count.text,
                           engine_names(engine).title, ending);
    return text_format(texts, "%s was compiled %s time%s by %s, %s", name, count.text,
                       plural(storm->chain->last.count), engine_names(engine).title, ending);
}

static const char *evidence_of(const struct storm *storm, const struct finding *finding,
                               const struct kept *kept, struct texts *texts) {
    const struct recompile_facts *facts = &finding->recompile;
    const char *text = trace_run_value(storm->replay->trace, RUN_LOG)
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
    double steps = 1 / compile_rate(storm).per_step;
    if (storm->is_coming && steps >= 1)
        text = text_format(
            texts, "one every %s; %s",
            steps < 1.5 ? "step" : text_format(texts, "%s steps", as_roughly(steps).text), text);
    if (isnan(facts->seconds))
        return text;
    text = text_format(texts, "%s; %.2f s lost", text, facts->seconds);
    // A trace that starts with a compile, or a log with no times, does not know the run's length.
    double share = (double)storm->chain->duration_ns / (double)storm->replay->duration_ns;
    return share < 1 ? text_format(texts, "%s, %.0f%% of the run", text, floor(100 * share)) : text;
}

static struct finding storm_finding(const struct evidence *evidence, const struct storm *storm,
                                    struct report *report) {
    struct texts *texts = &report->texts;
    const struct chain *chain = storm->chain;
    const struct trace *trace = storm->replay->trace;
    struct finding finding = {
        .device = chain->device, .since_step = UNKNOWN, .site_label = "compiled"};
    struct kept kept = {0};
    struct group blocks = blocks_of(storm);
    add_blocks(&kept, storm, &blocks);
    add_objects(&kept, evidence, storm);
    bool is_inferred = add_hidden(&kept, evidence, storm, &finding);
    if (blocks.growers) {
        finding.device = grower_maker(storm->replay, blocks.growers)->key.device;
        kernel_evidence_add(&blocks, &finding, texts);
    }
    arrfree(blocks.growers);

    finding.is_growth = kept.bytes > 0 || kept.objects;
    bool is_known = kept.bytes > 0 || (!kept.objects && report->memory.peak_reserved > 0);
    finding.bytes = is_known ? llround(kept.bytes) : UNKNOWN;
    finding.rate = is_known ? kept.rate : (struct rate){NAN, NAN};
    arrput(finding.shares, share_at(storm->replay, chain->stack, texts));
    finding.shares->bytes = finding.bytes;
    finding.shares->rate = finding.rate;

    struct advice advice = compile_advice(storm);
    const char *change = storm->cause == CAUSE_REBUILT && !chain->examples[CAUSE_REBUILT].reason
                             ? NULL
                             : change_text(trace, chain->examples[storm->cause], texts);
    finding.recompile = (struct recompile_facts){
        .engine = engine_names(chain->key.engine).key,
        .name = text_format(texts, "%s", kernel_name(texts, trace->strings[chain->name])),
        .count = (int64_t)chain->last.count,
        .is_coming = storm->is_coming,
        .seconds = chain->duration_ns ? (double)chain->duration_ns / NS_PER_SECOND : NAN,
        .bytes_per_compile = is_known ? kept.per_compile : NAN,
        .host_bytes_per_compile = host_bytes_per_compile(storm),
        .cause = advice.key,
        .reason = change ? text_format(texts, "%s: %s", advice.cause, change) : advice.cause,
    };
    finding.summary = summary_of(storm, finding.recompile.name, texts);
    finding.evidence = evidence_of(storm, &finding, &kept, texts);
    finding.fix = advice.fix;
    bool is_sure = chain->was_refused || chain->last.count >= COMPILES_FOR_HIGH_CONFIDENCE;
    finding.confidence =
        is_sure && !is_inferred && !replay_is_partial(storm->replay) ? "high" : "medium";
    return finding;
}

// Then `library-state` says it better.
static bool leaks_its_modules(const struct evidence *evidence, const struct storm *storm) {
    FOR_EACH (group, evidence->growth.groups)
        if (storm->chain->key.engine == ENGINE_MODULE &&
            grower_maker(group->replay, group->growers)->key.makes == OBJECT_MODULE)
            return true;
    return false;
}

void diagnose_recompile(const struct evidence *evidence, struct report *report) {
    FOR_EACH (storm, evidence->growth.storms) {
        if (leaks_its_modules(evidence, storm))
            continue;
        struct finding finding = storm_finding(evidence, storm, report);
        arrput(report->findings, finding);
    }
}
