#include "analyzer/base/containers.h"
#include "analyzer/output/json/json_values.h"
#include "analyzer/output/render.h"
#include "analyzer/output/text/findings_text.h"
#include "analyzer/output/text/tensors_text.h"

// Smaller parts of the need are added up.
#define LEAST_SHARE 0.005

struct part {
    const char *label;
    double bytes;
};

static int largest_first(const void *a, const void *b) {
    return ORDER(((const struct part *)b)->bytes, ((const struct part *)a)->bytes);
}

static struct part *parts_of(const struct need *need, const struct ledger *peak,
                             const struct serving *serving) {
    struct part *parts = NULL;
    for (enum ledger_part part = 0; peak->has_parts && part < PART_LIMIT; part++)
        arrput(parts, ((struct part){PART_NAMES[part].label, peak->parts[part]}));
    // Newer releases of vLLM take their cache from the driver, and older ones from PyTorch's pool.
    double direct = fmax(peak->lines[LINE_DIRECT], 0);
    if (peak->has_parts && serving->starts) {
        double *home = direct > parts[PART_OTHER].bytes ? &direct : &parts[PART_OTHER].bytes;
        double cache = fmin((double)serving->kv_cache_bytes, *home);
        *home -= cache;
        arrput(parts, ((struct part){"the KV cache", cache}));
    }
    if (!peak->has_parts)
        arrput(parts, ((struct part){"blocks in a pool", peak->lines[LINE_POOL_IN_USE]}));
    arrput(parts, ((struct part){"blocks from cudaMalloc", direct}));
    double overhead = (double)need->overhead;
    double context = fmin(peak->lines[LINE_CONTEXT], overhead);
    arrput(parts, ((struct part){"the CUDA context", context}));
    arrput(parts, ((struct part){"libraries, such as cuBLAS and NCCL", overhead - context}));
    arrput(parts, ((struct part){need->total > need->peak_reserved + need->overhead
                                     ? "still to be added by the loop that grows"
                                     : "cached by the allocator",
                                 (double)(need->total - need->peak_allocated) - overhead}));
    SORT(parts, largest_first);
    return parts;
}

static void print_need(struct page *page, const struct report *report,
                       const struct simulation *simulation) {
    const struct need *need = &report->need;
    const struct ledger *peak = report_ledger(report, need->device, "peak");
    struct part *parts = peak ? parts_of(need, peak, &simulation->serving) : NULL;
    double rest = (double)need->total;
    FOR_EACH (part, parts) {
        if (part->bytes < LEAST_SHARE * (double)need->total)
            break;
        page_row(page, part == parts ? "made of" : "",
                 FORMAT("%9s  %s", BYTES(part->bytes), part->label), false);
        rest -= part->bytes;
    }
    if (parts && rest >= LEAST_SHARE * (double)need->total)
        page_row(page, "", FORMAT("%9s  the rest", BYTES(rest)), false);
    arrfree(parts);
    page_row(page, "peak",
             FORMAT("%s allocated, %s reserved", BYTES(need->peak_allocated),
                    BYTES(need->peak_reserved)),
             true);
    if (!need->fits && !need->is_at_least && need->least < need->total - need->total / 50)
        page_row(page, "least",
                 FORMAT("%s, if the allocator empties its cache at times", BYTES(need->least)),
                 true);
    if (need->high != UNKNOWN && !simulation->serving.server)
        page_row(
            page, "range",
            FORMAT("a real card should need from %s to %s", BYTES(need->low), BYTES(need->high)),
            true);
    if (simulation->managed_bytes)
        page_row(page, "managed",
                 FORMAT("%s more, which a full card pages to the host, at a cost in speed",
                        BYTES(simulation->managed_bytes)),
                 true);
    int64_t pinned = report->memory.peak_pinned;
    if (simulation->host_bytes)
        page_row(page, "host",
                 FORMAT("about %s of the host's memory%s", BYTES(simulation->host_bytes),
                        pinned >= (int64_t)MIB ? FORMAT(", with %s pinned", BYTES(pinned)) : ""),
                 true);
}

// Of a peak, the rest of the finding is on the page already.
static void print_causes(struct page *page, const struct report *report) {
    const struct finding *first = report->findings;
    if (arrlen(report->findings) != 1 || strcmp(first->kind, "peak") != 0) {
        print_findings(page, report, 0, SIZE_MAX);
        return;
    }
    page_row(page, "because", first->summary, true);
    page_row(page, "during", whereabouts_text(first->where, &page->texts), true);
    if (!report->tensors || !*report->tensors->shape.dtype)
        print_shares(page, "made at", first->shares);
}

static const char *joined(struct page *page, const char *const *words, const char *between) {
    const char *text = NULL;
    FOR_EACH (word, words)
        text = text ? FORMAT("%s%s%s", text, between, *word) : *word;
    return text;
}

static void print_run(struct page *page, const struct report *report,
                      const struct simulation *simulation) {
    static const char *const ENDING_WORDS[] = {
        [ENDING_FINISHED] = "the job ended by itself",
        [ENDING_FAILED] = "the job failed; its own error is above",
        [ENDING_STEPS] = "stopped by --steps",
        [ENDING_SETTLED] = "stopped before the job's end",
        [ENDING_GROWING] = "stopped while memory was growing",
        [ENDING_STALLED] = "stopped while the job was waiting",
        [ENDING_INTERRUPTED] = "interrupted"};
    const char *steps = report->steps == UNKNOWN || simulation->serving.server
                            ? ""
                            : FORMAT("%s step%s run in ", as_count((uint64_t)report->steps).text,
                                     plural((uint64_t)report->steps));
    page_print(page, "Run      ",
               FORMAT("%s%.0f s; %s.", steps, report->seconds, ENDING_WORDS[simulation->ending]),
               true);
    page_notes(page, "Loops    ", simulation->shortened, false);
    page_notes(page, "Not run  ", simulation->not_reached, false);
}

void render_simulation_text(const struct report *report, const struct simulation *simulation,
                            FILE *out) {
    struct page *page = &(struct page){.out = out};
    fputc('\n', out);
    page_title(page, "", report->headline);
    print_need(page, report, simulation);
    page_row(page, "checked", simulation->agreement, true);
    if (!simulation->serving.server) {
        print_causes(page, report);
        print_tensors(page, report);
        print_cards(page, report);
        print_job(page, &report->job);
    }
    fputc('\n', out);
    if (simulation->lists_cards)
        page_print(page, "Fits on  ",
                   joined(page, simulation->cards_that_fit, ", ") ?: "no one card that we know of",
                   true);
    print_run(page, report, simulation);
    page_notes(page, "Note     ", simulation->assumptions, false);
    page_notes(page, "Note     ", report->notices, true);
    texts_deinit(&page->texts);
}

yajl_val simulation_value(const struct report *report, const struct simulation *simulation) {
#define X(NAME, word) word,
    static const char *const ENDING_NAMES[] = { ENDINGS(X) };
#undef X
    bool is_known = simulation->answer != ANSWER_CANNOT_TELL;
    bool has_status = simulation->ending == ENDING_FINISHED || simulation->ending == ENDING_FAILED;
    yajl_val root = report_value(report);
    if (!is_known)
        json_set(json_get(root, "need"), "fits", json_null());
    json_set(root, "simulation",
             OBJECT({"card", text_value(simulation->card.name)},
                    {"offered", number_value(simulation->card.offered)},
                    {"ending", text_value(ENDING_NAMES[simulation->ending])},
                    {"host_bytes", number_value(simulation->host_bytes ?: UNKNOWN)},
                    {"managed_bytes", number_value(simulation->managed_bytes)},
                    {"status", number_value(has_status ? simulation->status : UNKNOWN)},
                    {"cards_that_fit", text_values(simulation->cards_that_fit)},
                    {"not_reached", text_values(simulation->not_reached)},
                    {"shortened", text_values(simulation->shortened)},
                    {"assumptions", text_values(simulation->assumptions)},
                    {"applied", text_values(simulation->notes.of_kind[NOTE_APPLIED])},
                    {"agrees", simulation->agrees == UNKNOWN ? json_null()
                                                             : json_boolean(simulation->agrees)},
                    {"agreement", text_value(simulation->agreement)},
                    {"unsupported", text_values(simulation->notes.of_kind[NOTE_UNSUPPORTED])}));
    const struct serving *serving = &simulation->serving;
    if (serving->server)
        json_set(
            root, "serving",
            OBJECT({"server", text_value(serving->server)},
                   {"starts", json_boolean(serving->starts)},
                   {"cards", number_value(serving->cards)},
                   {"kv_cache_bytes", number_value(serving->kv_cache_bytes)},
                   {"kv_cache_tokens", number_value(serving->kv_cache_tokens)},
                   {"longest_context", number_value(serving->longest_context)},
                   {"requests_at_once", number_value(serving->kv_cache_tokens / serving->context)},
                   {"lacking", number_value(MAX(serving->lacking, 0))}));
    return root;
}
