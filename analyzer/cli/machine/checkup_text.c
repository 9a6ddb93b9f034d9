#include "analyzer/base/containers.h"
#include "analyzer/cli/machine/checkup.h"
#include "analyzer/output/render.h"
#include "schema/variables.h"

#define SAFE_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+-"

static void print_item(struct page *page, const char *label, const char *text) {
    page_print(page, FORMAT("%-12s", label), text, true);
}

static const char *driver_text(struct page *page, const struct checkup *checkup) {
    const struct trial_result *trial = &checkup->trial;
    if (trial->stage == TRIAL_NO_DRIVER)
        return FORMAT("not found: %s", trial->cause);
    const char *text =
        FORMAT("CUDA %d.%d", trial->driver_version / 1000, trial->driver_version % 1000 / 10);
    if (trial->stage == TRIAL_NO_DEVICE)
        return FORMAT("%s, which does not start: %s", text, trial->cause);
    text = FORMAT("%s, with %d GPU%s%s%s", text, trial->devices, plural((uint64_t)trial->devices),
                  checkup->device ? ": " : "", checkup->device ?: "");
    return trial->stage == TRIAL_STARTED && checkup->tracer
               ? FORMAT("%s. The first cannot be used now: %s", text, trial->cause)
               : text;
}

static void print_found(struct page *page, const struct checkup *checkup) {
    bool is_tried = checkup->tracer && checkup->trial.stage >= TRIAL_STARTED;
    const char *untried =
        checkup->wheel_cuptis ? FORMAT("%s, not tried", *checkup->wheel_cuptis) : "not tried";
    const char *frameworks = NULL;
    FOR_EACH (name, checkup->frameworks)
        frameworks = frameworks ? FORMAT("%s, %s", frameworks, *name) : *name;
    print_item(page, "Tracer", checkup->tracer ?: "not found");
    print_item(page, "Driver", driver_text(page, checkup));
    print_item(page, "CUPTI", checkup->cupti ?: is_tried ? "none that works" : untried);
    print_item(page, "NVML", checkup->has_nvml ? "found" : is_tried ? "not found" : "not tried");
    print_item(page, "Python", checkup->python ?: "not found");
    print_item(page, "Frameworks", frameworks ?: "none that we know");
    FOR_EACH (trouble, checkup->troubles)
        print_item(page, "Trouble", FORMAT("%s.", *trouble));
}

static void print_coverage(struct page *page, const struct checkup *checkup) {
    bool has_gpu = checkup->tracer && checkup->trial.stage >= TRIAL_STARTED;
    const struct {
        bool is_recorded;
        const char *what;
        const char *needs;
    } parts[] = {
        {checkup->has_driver_calls, "direct allocations, kernels and CUDA graphs",
         has_gpu ? FORMAT("CUPTI: pip install 'nvidia-cuda-cupti%s'",
                          checkup->trial.driver_version >= 13000   ? "==13.*"
                          : checkup->trial.driver_version >= 12000 ? "-cu12"
                                                                   : "-cu11")
                 : "a GPU"},
        {has_gpu, "the blocks inside frameworks' pools", "a GPU"},
        {checkup->has_nvml, "the context, other processes and the rest of the card",
         has_gpu ? "libnvidia-ml.so.1, from the driver" : "a GPU"},
        {checkup->tracer && checkup->python, "frameworks' compiles", "Python"},
        {checkup->tracer && checkup->has_python_lines,
         "Python lines, and the variables that hold a leak", "CPython 3.9 to 3.14, with the GIL"},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        print_item(page, parts[i].is_recorded ? "Recorded" : "Missing",
                   parts[i].is_recorded ? parts[i].what
                                        : FORMAT("%s. That needs %s", parts[i].what,
                                                 checkup->tracer ? parts[i].needs : "the tracer"));
}

static const char *quoted(struct page *page, const char *word) {
    if (!word[strspn(word, SAFE_IN_SHELL)])
        return word;
    const char *text = "";
    for (; *word; word++)
        text = *word == '\'' ? FORMAT("%s'\\''", text) : FORMAT("%s%c", text, *word);
    return FORMAT("'%s'", text);
}

void render_checkup(const struct checkup *checkup, FILE *out) {
    struct page *page = &(struct page){.out = out};
    print_found(page, checkup);
    fputc('\n', out);
    print_coverage(page, checkup);
    if (checkup->tracer) {
        fputs("\nTo record a job and read its report:\n  vramtrace run -- python train.py\n"
              "Or only to record, wherever the job starts:\n",
              out);
        page_print(page, "  ",
                   FORMAT("export " VARIABLE_CUDA_INJECTION "=%s", quoted(page, checkup->tracer)),
                   false);
    }
    page_notes(page, "Note     ", NULL, checkup->is_simulated);
    texts_deinit(&page->texts);
}
