#include "analyzer/output/text/ranks_text.h"

#include "analyzer/base/containers.h"

#define RANKS_SHOWN 16

static void print_rank(struct page *page, const struct rank *rank, int name_width) {
    bool grows = rank->growth.per_step > 0 || rank->growth.per_second > 0;
    const char *steps =
        rank->steps == UNKNOWN ? "-" : FORMAT("%s", as_count((uint64_t)rank->steps).text);
    page_print(
        page, "   ",
        FORMAT(
            "%-*s  %-12s %9s%s%s%s%s%s", name_width, rank->name, verdict_name(rank->verdict), steps,
            page_cell(page, rank->peak_allocated == UNKNOWN ? NAN : (double)rank->peak_allocated),
            grows ? "   +" : "", grows ? rate_text(rank->growth, &page->texts) : "",
            rank->difference ? "   differs: " : "", rank->difference ?: ""),
        false);
}

void print_ranks(struct page *page, const struct report *report) {
    size_t differing = 0;
    int name_width = 0;
    FOR_EACH (rank, report->ranks) {
        differing += rank->difference != NULL;
        name_width = MAX(name_width, (int)strlen(rank->name));
    }
    page_print(page, "\n",
               FORMAT("%-*s  %-12s %9s%12s", name_width + 3, "Ranks", "", "steps", "peak"), false);
    size_t room[] = {RANKS_SHOWN - MIN(differing, RANKS_SHOWN), RANKS_SHOWN};
    size_t left_out = 0;
    FOR_EACH (rank, report->ranks) {
        size_t *own_room = &room[rank->difference != NULL];
        if (*own_room)
            print_rank(page, rank, name_width);
        left_out += !*own_room;
        *own_room -= *own_room > 0;
    }
    if (left_out)
        page_print(page, "   ", FORMAT("and %s more, which --json lists", as_count(left_out).text),
                   false);
}
