// The report for a terminal: the answer first, then its evidence, then the run's figures.
#include "analyzer/base/containers.h"
#include "analyzer/output/render.h"
#include "analyzer/output/text/ledger_text.h"
#include "analyzer/output/text/ranks_text.h"

#define FINDINGS_SHOWN 5
#define LINES_SHOWN 4
#define HOLDERS_SHOWN 3
#define CHANGES_SHOWN 5

static const char *amount(struct page *page, const struct share *share) {
    if (share->bytes == UNKNOWN)
        return "";
    bool has_rate = !isnan(share->rate.per_step) || !isnan(share->rate.per_second);
    return FORMAT("   [%s]", has_rate ? rate_text(share->rate, &page->texts) : BYTES(share->bytes));
}

static void print_library_lines(struct page *page, const struct share *share, size_t most) {
    for (const struct library_share *line = share->library;
         line < share->library + most && line->place.line && line->bytes >= share->bytes / 20;
         line++)
        page_row(page, "",
                 FORMAT("  in %s%s", page_place(page, line->place),
                        line->bytes < share->bytes ? FORMAT("   [%s]", BYTES(line->bytes)) : ""),
                 false);
}

static void print_shares(struct page *page, const char *label, const struct share *shares) {
    size_t count = arrlenu(shares);
    if (count == 1 && !place_is_known(shares->place))
        return;
    size_t shown = count <= LINES_SHOWN + 1 ? count : LINES_SHOWN;
    for (size_t i = 0; i < shown; i++) {
        const struct share *share = &shares[i];
        const char *part = count > 1 ? amount(page, share) : "";
        if (i == 0 || !is_same_place(share->place, shares[i - 1].place))
            page_row(page, i ? "" : label,
                     FORMAT("%s%s%s", page_place(page, share->place),
                            share->is_borrowed ? "   (on a helper thread)" : "",
                            share->has_caller ? "" : part),
                     false);
        if (share->has_caller)
            page_row(page, "", FORMAT("  from %s%s", page_place(page, share->caller), part), false);
        print_library_lines(page, share, i ? 1 : LIBRARY_LINES);
    }
    if (shown < count)
        page_row(page, "", FORMAT("and %zu more lines", count - shown), false);
}

static void print_holders(struct page *page, const struct held_by *holders) {
    for (ptrdiff_t i = 0; i < MIN(arrlen(holders), HOLDERS_SHOWN); i++) {
        const struct held_by *held = &holders[i];
        const char *when =
            held->step > 0 ? FORMAT(" at step %s", as_count((uint64_t)held->step).text) : "";
        page_row(page, i ? "" : "held by",
                 held->bytes == UNKNOWN
                     ? held->text
                     : FORMAT("%s   [%s%s]", held->text, BYTES(held->bytes), when),
                 false);
    }
}

static void print_finding(struct page *page, const struct report *report, size_t index) {
    const struct finding *finding = &report->findings[index];
    const char *title = finding->summary;
    if (arrlen(report->devices) > 1 && !report->ranks)
        title = FORMAT("%s (GPU %u)", title, finding->device);
    if (finding->bytes > 0)
        title = FORMAT("%s: %s%s", title,
                       report->has_oom && strcmp(finding->kind, "peak") == 0 ? "at least " : "",
                       BYTES(finding->bytes));
    double percent = 100 * finding->share_of_growth;
    if (!isnan(percent))
        title = percent < 1 ? FORMAT("%s, under 1%% of the growth", title)
                            : FORMAT("%s, %.0f%% of the growth", title, floor(percent));
    fputc('\n', page->out);
    page_title(page, FORMAT("%zu. ", index + 1), title);
    page_row(page, "on", finding->ranks_text, true);
    print_shares(page, finding->site_label ?: "made at", finding->shares);
    if (!report->has_oom)
        page_row(page, "during", whereabouts_text(finding->where, &page->texts), true);
    print_holders(page, finding->holders);
    page_row(page, "because", finding->recompile.reason, true);
    page_row(page, "evidence", FORMAT("%s (%s confidence)", finding->evidence, finding->confidence),
             true);
    page_row(page, "kernels", finding->kernel_evidence, true);
    page_row(page, "fix", finding->fix, true);
}

static void print_oom(struct page *page, const struct report *report) {
    const struct oom *oom = &report->oom;
    if (place_is_known(oom->place))
        page_row(page, "failed at", page_place(page, oom->place), false);
    if (oom->where.library.line)
        page_row(page, "", FORMAT("  in %s", page_place(page, oom->where.library)), false);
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

// For a job that has room to spare they are only in the JSON.
static void print_changes(struct page *page, const struct report *report) {
    if (arrlen(report->changes) < 2 || !report->findings ||
        (!report->has_oom && report->verdict == VERDICT_GROWING))
        return;
    fputc('\n', page->out);
    page_title(page, "", "Changes, best first, each with the peak that it would give");
    for (const struct change_advice *change = report->changes;
         change < report->changes + MIN(arrlen(report->changes), CHANGES_SHOWN); change++)
        page_row(page, BYTES(change->peak_allocated),
                 FORMAT("%s%s", change->fits ? "" : "(not enough) ", change->text), true);
}

static void print_answer(struct page *page, const struct report *report) {
    page_title(page, "", report->headline);
    if (report->has_oom)
        print_oom(page, report);
    size_t count = arrlenu(report->findings);
    for (size_t i = 0; i < MIN(count, FINDINGS_SHOWN); i++)
        print_finding(page, report, i);
    if (count > FINDINGS_SHOWN)
        fprintf(page->out, "\n--json has %zu more.\n", count - FINDINGS_SHOWN);
    print_changes(page, report);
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
