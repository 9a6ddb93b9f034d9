#include "analyzer/cli/simulate/like.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/evidence/need.h"

// "NVIDIA A100-SXM4-40GB" has each part of "A100-40GB" as a word.
static bool is_called(const char *device, const char *card) {
    for (size_t size; *card; card += size + (card[size] != '\0')) {
        size = strcspn(card, "-");
        bool has_part = false;
        for (const char *word = device; *word; word += strcspn(word, " -"), word += *word != '\0')
            has_part |= strcspn(word, " -") == size && strncasecmp(word, card, size) == 0;
        if (!has_part)
            return false;
    }
    return true;
}

// For its compute capability, on which the libraries' choices depend.
static const char *card_called(const char *device, struct texts *texts) {
    const char *found = CARD_OF_ANY_SIZE;
    size_t longest = 0;
    struct card *cards = simulator_list_cards(texts);
    FOR_EACH (card, cards) {
        if (is_called(device, card->name) && strlen(card->name) > longest) {
            found = card->name;
            longest = strlen(found);
        }
    }
    arrfree(cards);
    return found;
}

bool like_read(const char *path, struct analysis *recorded, struct simulator_request *request,
               struct error *error) {
    if (!analysis_make(recorded, (struct input){.trace = path}, (struct summary_contents){0},
                       error))
        return false;
    struct report *report = &recorded->report;
    const struct device_summary *device = fullest_device(report);
    const struct ledger *ledger = !device ? NULL : report_ledger(report, device->id, "failure") ?: report_ledger(report, device->id, "peak");
    if (report->source || !ledger || device->capacity == UNKNOWN ||
        report->need.overhead == UNKNOWN)
        return fail(error,
                    "%s does not say what card it ran on, and how that was used. --like takes a "
                    "trace from vramtrace run; for any other, give --card",
                    path);
    double taken =
        fmax(ledger->lines[LINE_DRIVER], 0) + fmax(ledger->lines[LINE_OTHER_PROCESSES], 0);
    request->card = card_called(device->name, &report->texts);
    request->memory =
        (uint64_t)fmin(fmax((double)device->capacity - taken, LEAST_MEMORY), MOST_MEMORY);
    request->context = (uint64_t)fmin(fmax(ledger->lines[LINE_CONTEXT], 0), MOST_MEMORY);
    request->least_overhead = (uint64_t)report->need.overhead;
    if (!request->devices && !request->ranks && report->rank == UNKNOWN)
        request->devices = MIN(arrlenu(report->devices), MOST_DEVICES);
    const char *settings = trace_run_value(recorded->recording.summary->trace, RUN_ALLOCATOR);
    if (settings && !getenv("PYTORCH_ALLOC_CONF"))
        setenv("PYTORCH_CUDA_ALLOC_CONF", settings, false);
    return true;
}
