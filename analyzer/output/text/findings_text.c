#include "analyzer/output/text/findings_text.h"

#include "analyzer/base/containers.h"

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

void print_shares(struct page *page, const char *label, const struct share *shares) {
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
    if (strcmp(finding->kind, "peak") == 0 && report->tensors && *report->tensors->shape.dtype)
        page_row(page, "made at", page_place(page, finding->shares->place), false);
    else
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

void print_findings(struct page *page, const struct report *report, size_t first, size_t end) {
    size_t count = MIN(arrlenu(report->findings), end);
    for (size_t i = first; i < MIN(count, FINDINGS_SHOWN); i++)
        print_finding(page, report, i);
    if (count > FINDINGS_SHOWN)
        fprintf(page->out, "\n--json has %zu more.\n", count - FINDINGS_SHOWN);
}

void print_changes(struct page *page, const struct report *report) {
    fputc('\n', page->out);
    page_title(page, "", "Changes that apply, each with the memory that it acts on");
    for (const struct change_advice *change = report->changes;
         change < report->changes + MIN(arrlen(report->changes), CHANGES_SHOWN); change++)
        page_row(page, change->acts_on == UNKNOWN ? "" : BYTES(change->acts_on),
                 change->peak_allocated == UNKNOWN
                     ? change->text
                     : FORMAT("%s. The peak would be %s, which %s", change->text,
                              BYTES(change->peak_allocated),
                              change->fits ? "fits" : "is still too much"),
                 true);
}
