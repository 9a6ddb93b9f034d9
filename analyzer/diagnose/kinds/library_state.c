// Handles, plans, generators, streams or modules are made again and again and never destroyed.
#include "analyzer/base/containers.h"
#include "analyzer/diagnose/evidence/kernel_evidence.h"
#include "analyzer/diagnose/kinds/diagnoses.h"

struct kind_of_state {
    const char *prefix; // of the library's file, after "lib", and of its functions
    const char *things;
    const char *destroyer;
};

static const struct kind_of_state LIBRARIES[] = {
    {"curand", "cuRAND generators", "curandDestroyGenerator"},
    {"cublas", "cuBLAS handles", "cublasDestroy"},
    {"cudnn", "cuDNN handles", "cudnnDestroy"},
    {"cufft", "cuFFT plans", "cufftDestroy"},
    {"cusolver", "cuSOLVER handles", "cusolverDnDestroy"},
    {"cusparse", "cuSPARSE handles", "cusparseDestroy"},
    {"nccl", "NCCL communicators", "ncclCommDestroy"},
    {"", "A library's handles", "its destroy function"},
};

static const struct kind_of_state OBJECTS[] = {
    [OBJECT_CONTEXT] = {"", "CUDA contexts", "cuCtxDestroy"},
    [OBJECT_STREAM] = {"", "CUDA streams", "cudaStreamDestroy"},
    [OBJECT_MODULE] = {"", "CUDA modules", "cuModuleUnload or cuLibraryUnload"},
};

static const struct kind_of_state *library_of(const struct frame *entry) {
    const char *file = basename(entry->module);
    const struct kind_of_state *library = LIBRARIES;
    while (!starts_with(entry->function, library->prefix) &&
           !(starts_with(file, "lib") && starts_with(file + 3, library->prefix)))
        library++;
    return library;
}

static bool makes_objects(const struct group *group) {
    return rising_site(group->loop, group->rises)->key.makes != MAKES_BLOCKS;
}

static struct finding objects_finding(const struct evidence *evidence, const struct group *group,
                                      struct texts *texts) {
    uint64_t count = 0;
    struct rate rate = {0};
    FOR_EACH (rise, group->rises) {
        count += rise->amount;
        rate.per_step += rise->rate.per_step;
        rate.per_second += rise->rate.per_second;
    }
    double unit_bytes =
        bytes_per_object(&evidence->growth, group->loop, rate, group->rises->trend.from.tick);
    struct finding finding = growth_finding(group, unit_bytes, texts);
    finding.evidence =
        text_format(texts, "%s alive at the end; %s", as_count(count).text,
                    isnan(unit_bytes) ? "the driver does not say how much memory each holds"
                                      : text_format(texts, "about %s each, going by NVML",
                                                    as_bytes(unit_bytes).text));
    return finding;
}

static struct finding blocks_finding(const struct group *group, const struct frame *entry,
                                     struct texts *texts) {
    struct finding finding = growth_finding(group, 1, texts);
    finding.evidence = text_format(texts, "%s, taken inside %s", rate_text(finding.rate, texts),
                                   *entry->function ? entry->function : basename(entry->module));
    kernel_evidence_add(group, &finding, texts);
    return finding;
}

static const char *fix_for(const struct kind_of_state *state, const struct stack_info *info,
                           struct texts *texts) {
    if (!info->in_framework)
        return text_format(texts, "make one before the loop and reuse it, or call %s on each",
                           state->destroyer);
    if (strcmp(state->prefix, "nccl") == 0)
        return "each process group has its own. Call new_group() once, before the loop, or "
               "destroy_process_group(group) when it is done with";
    if (strcmp(state->prefix, "cufft") == 0)
        return "PyTorch keeps a plan for each new shape. Pad to a few sizes, or lower "
               "torch.backends.cuda.cufft_plan_cache.max_size";
    return "PyTorch makes one for each new thread, stream or shape that this line runs with. "
           "Reuse a few of them";
}

void diagnose_library_state(const struct evidence *evidence, struct findings *found) {
    struct texts *texts = found->texts;
    FOR_EACH (group, evidence->growth.groups) {
        if (!group->is_library_state)
            continue;
        struct site_key key = rising_site(group->loop, group->rises)->key;
        const struct stack_info *info = &group->loop->run->stacks[key.stack];
        const struct frame *entry = &group->loop->run->trace->frames[info->library_entry];
        const struct kind_of_state *state =
            makes_objects(group) ? &OBJECTS[key.makes] : library_of(entry);
        struct finding finding = makes_objects(group) ? objects_finding(evidence, group, texts)
                                                      : blocks_finding(group, entry, texts);
        finding.summary =
            text_format(texts, "%s are made again and again, and never destroyed", state->things);
        finding.fix = info->in_pool_library && evidence->run->arenas.sessions > 1
                          ? "each ONNX Runtime session has its own. Reuse one session"
                          : fix_for(state, info, texts);
        arrput(found->all, finding);
    }
}
