// The changes that `simulate` has tried.
#include "analyzer/base/containers.h"
#include "analyzer/output/render.h"

#define UNTRIED_SHOWN 3

void render_try_text(const struct change_advice *change, bool is_first, FILE *out) {
    struct page *page = &(struct page){.out = out};
    if (is_first) {
        fputc('\n', out);
        page_title(page, "",
                   change->outcome ? "Changes that were run"
                                   : "Changes that were run, each with what the job then needs");
    }
    page_row(page, change->outcome ? "" : BYTES(change->total),
             FORMAT("%s: %s", change->fits ? "fits" : "does not fit", change->text), true);
    fflush(out);
    texts_deinit(&page->texts);
}

static void print_untried(struct page *page, const struct report *report,
                          const struct change_advice *best) {
    size_t shown = 0;
    FOR_EACH (change, report->changes) {
        if (change == best || change->total != UNKNOWN ||
            (shown >= UNTRIED_SHOWN && !change->untried))
            continue;
        if (!shown++) {
            fputc('\n', page->out);
            page_title(page, "", "Changes that were not run, each with the memory that it acts on");
        }
        page_row(page, BYTES(change->acts_on),
                 change->untried ? FORMAT("%s. Not run, since %s", change->text, change->untried)
                                 : change->text,
                 true);
    }
}

void render_changes_text(const struct report *report, FILE *out) {
    struct page *page = &(struct page){.out = out};
    const struct change_advice *best =
        report->changes && report->changes->fits == 1 ? report->changes : NULL;
    print_untried(page, report, best);
    if (best) {
        fputc('\n', out);
        page_print(page, "Take     ", best->text, true);
        page_print(
            page, "         ",
            best->outcome ? FORMAT("Run with that, the answer is: %s", best->outcome)
            : best->total == UNKNOWN
                ? FORMAT("In a replay without those blocks the peak is %s, which fits.",
                         BYTES(best->peak_allocated))
                : FORMAT("Run with that, the job fits: it needs %s, with a peak of %s allocated.",
                         BYTES(best->total), BYTES(best->peak_allocated)),
            true);
        if (best->cost)
            page_print(page, "Cost     ", best->cost, true);
    }
    texts_deinit(&page->texts);
}
