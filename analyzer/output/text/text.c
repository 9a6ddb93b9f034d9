// The report for a terminal: the answer first, then its evidence, then the run's figures.
#include "analyzer/base/containers.h"
#include "analyzer/output/render.h"
#include "analyzer/output/text/findings_text.h"
#include "analyzer/output/text/ledger_text.h"
#include "analyzer/output/text/ranks_text.h"
#include "analyzer/output/text/tensors_text.h"

static void print_oom(struct page *page, const struct report *report) {
    const struct oom *oom = &report->oom;
    if (place_is_known(oom->place))
        page_row(page, "failed at", page_place(page, oom->place), false);
    if (oom->where.library.line)
        page_row(page, "", FORMAT("  in %s", page_place(page, oom->where.library)), false);
    const char *shape = shape_text(&oom->shape, &page->texts);
    page_row(page, "asked for",
             oom->operator_name
                 ? FORMAT("%s, in %s", shape ?: BYTES(oom->requested), oom->operator_name)
                 : shape,
             false);
    page_row(page, "during", whereabouts_text(oom->where, &page->texts), true);
    page_row(page, "because", oom->explanation, true);
    page_row(page, "needs", report->need.text, true);
    if (oom->pins && !(oom->cause && strcmp(oom->cause, "fragmentation") == 0))
        print_shares(page, "pinned by", oom->pins);
}

static const char *counted(struct page *page, int64_t count, const char *noun) {
    return FORMAT("%s %s%s", as_count((uint64_t)count).text, noun, plural((uint64_t)count));
}

static void print_compiles(struct page *page, const struct report *report) {
    if (report->compiles.count <= 0)
        return;
    const char *text = FORMAT("%s, of %s", as_count((uint64_t)report->compiles.count).text,
                              counted(page, report->compiles.graph_ids, "graph"));
    if (!report->compiles.graph_ids)
        text = FORMAT("%s", as_count((uint64_t)report->compiles.count).text);
    if (!isnan(report->compiles.seconds))
        text = FORMAT("%s, in %.2f s", text, report->compiles.seconds);
    page_print(page, "Compiles ", text, true);
}

static const char *memory_text(struct page *page, const struct report *report) {
    typeof(report->memory) memory = report->memory;
    const char *reserved = FORMAT("%s", BYTES(memory.peak_reserved));
    if (memory.peak_allocated != UNKNOWN)
        return FORMAT("allocated %s at the peak, %s at the end%s", BYTES(memory.peak_allocated),
                      BYTES(memory.final_allocated),
                      memory.peak_reserved == UNKNOWN
                          ? ""
                          : FORMAT("; reserved %s and %s", reserved, BYTES(memory.final_reserved)));
    if (memory.peak_reserved != UNKNOWN)
        return FORMAT("reserved %s at the peak, %s at the end", reserved,
                      BYTES(memory.final_reserved));
    return memory.final_host == UNKNOWN
               ? NULL
               : FORMAT("%s on the host at the end", BYTES(memory.final_host));
}

static void print_run(struct page *page, const struct report *report) {
    const char *text =
        isnan(report->seconds) ? "an unknown time" : FORMAT("%.2f s", report->seconds);
    if (report->steps != UNKNOWN)
        text = FORMAT("%s steps (by %s) in %s", as_count((uint64_t)report->steps).text,
                      report->step_source, text);
    if (report->events.allocations != UNKNOWN)
        text = FORMAT("%s; %s", text, counted(page, report->events.allocations, "allocation"));
    if (report->events.kernels != UNKNOWN)
        text = FORMAT("%s%c %s", text, report->events.allocations == UNKNOWN ? ';' : ',',
                      counted(page, report->events.kernels, "kernel"));
    fputc('\n', page->out);
    if (!isnan(report->seconds) || report->events.allocations != UNKNOWN)
        page_print(page, "Run      ", text, true);
    const char *memory = memory_text(page, report);
    if (memory)
        page_print(page, "Memory   ", memory, true);
    print_compiles(page, report);
}

static void print_answer(struct page *page, const struct report *report) {
    page_title(page, "", report->headline);
    if (report->has_oom)
        print_oom(page, report);
    // The list of tensors has a peak's lines, and is its evidence.
    size_t first = report->findings && strcmp(report->findings->kind, "peak") == 0;
    print_findings(page, report, 0, first ?: SIZE_MAX);
    print_tensors(page, report);
    print_cards(page, report);
    print_job(page, &report->job);
    if (first)
        print_findings(page, report, first, SIZE_MAX);
    print_idle_pools(page, report);
    // For a job that has room to spare they are only in the JSON.
    if (arrlen(report->changes) >= 2 && report->findings && !report->findings->is_growth &&
        (report->has_oom || strcmp(report->findings->kind, "peak") == 0))
        print_changes(page, report);
    if (report->need.command && report->findings && !report->findings->is_growth) {
        fputc('\n', page->out);
        page_title(page, "", "To measure the whole step and try the changes, with no GPU");
        page_row(page, "run", report->need.command, false);
    }
    if (report->holders) {
        fputc('\n', page->out);
        page_title(page, "", "Held now, by variable");
    }
    FOR_EACH (held, report->holders)
        page_row(page, BYTES(held->bytes),
                 FORMAT("%s   [%s]", held->text, counted(page, held->blocks, "block")), false);
}

static void print_figures(struct page *page, const struct report *report) {
    if (report->ranks) {
        const struct rank *shown = &report->ranks[report->shown_rank];
        print_ranks(page, report);
        page_print(page, "\n",
                   shown->is_numbered
                       ? FORMAT("The ledger of %s, from %s:", shown->name, shown->path)
                       : FORMAT("The ledger of %s:", shown->name),
                   false);
    }
    print_ledgers(page, report);
    if (report->ranks)
        fputc('\n', page->out);
    else
        print_run(page, report);
    page_notes(page, "Note     ", report->notices, report->is_simulated);
}

void render_text(const struct report *report, FILE *out) {
    struct page *page = &(struct page){.out = out};
    print_answer(page, report);
    print_figures(page, report);
    texts_deinit(&page->texts);
}

// No line inside the fence begins with the trace's own text, so none can close it.
void render_markdown(const struct report *report, const struct timeline *timeline, FILE *out) {
    struct page *page = &(struct page){.out = out, .style.is_markdown = true};
    print_answer(page, report);
    fputs("\n```text", out);
    if (timeline)
        print_timeline(page, report, timeline);
    print_figures(page, report);
    fputs("```\n", out);
    texts_deinit(&page->texts);
}
