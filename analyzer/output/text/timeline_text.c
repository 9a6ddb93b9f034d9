// The timeline for a terminal: a character for each column.
#include "analyzer/base/containers.h"
#include "analyzer/output/paragraphs.h"
#include "analyzer/output/render.h"

#define ROWS 12
#define TICK_EVERY 20
#define PLAIN "\033[0m"

enum band {
    BAND_FINDING,
    BAND_IN_USE,
    BAND_CACHED,
    BAND_OUTSIDE,
    BAND_LIMIT
};

static const struct ink {
    const char *label;
    const char *glyphs[2]; // in Unicode, and in ASCII
    const char *colour;
} INKS[] = {
    [BAND_FINDING] = {"finding 1", {"█", "@"}, "\033[38;5;208m"},
    [BAND_IN_USE] = {"in use", {"▓", "#"}, "\033[38;5;32m"},
    [BAND_CACHED] = {"cached", {"▒", "+"}, "\033[38;5;117m"},
    [BAND_OUTSIDE] = {"context, libraries and the rest", {"░", "."}, "\033[38;5;245m"},
};

static const char *const SPARKS[][2] = {{"▁", "."}, {"▂", ":"}, {"▄", "i"}, {"▆", "|"}};

static enum band band_of(size_t layer) {
    return layer == LINE_POOL_IN_USE || layer == LINE_DIRECT ? BAND_IN_USE
           : layer == LINE_POOL_CACHED                       ? BAND_CACHED
                                                             : BAND_OUTSIDE;
}

static void find_bands(const struct timeline *timeline, const struct column *column, bool is_lit,
                       double bands[BAND_LIMIT]) {
    struct column rest = *column;
    bands[BAND_FINDING] = is_lit ? column_take_lit(timeline, &rest) : 0;
    bands[BAND_IN_USE] = bands[BAND_CACHED] = 0;
    for (size_t layer = 0; layer < LAYER_COUNT; layer++)
        if (band_of(layer) != BAND_OUTSIDE)
            bands[band_of(layer)] += fmax(rest.layers[layer], 0);
    bands[BAND_OUTSIDE] =
        fmax(0, column_top(column) - bands[BAND_FINDING] - bands[BAND_IN_USE] - bands[BAND_CACHED]);
}

// A cell that the top only enters is filled too, so that no peak is rounded away.
static enum band band_at(const double bands[BAND_LIMIT], double low, double high) {
    enum band last = BAND_LIMIT;
    double top = 0;
    for (enum band band = 0; band < BAND_LIMIT && top < (low + high) / 2; band++) {
        top += bands[band];
        last = bands[band] > 0 && top > low ? band : last;
    }
    return last;
}

static void put_ink(const struct page *page, enum band band, enum band *current) {
    if (page->style.has_colour && band != *current)
        fputs(band == BAND_LIMIT ? PLAIN : INKS[band].colour, page->out);
    *current = band;
}

static void print_key(struct page *page, const bool is_seen[BAND_LIMIT]) {
    size_t used = 0;
    for (enum band band = 0, current = BAND_LIMIT; band < BAND_LIMIT; band++) {
        size_t size = strlen(INKS[band].label) + 4;
        if (!is_seen[band])
            continue;
        if (used + size > page_width(page)) {
            fputc('\n', page->out);
            used = 0;
        }
        put_ink(page, band, &current);
        fprintf(page->out, "%s%s", used ? "  " : "", INKS[band].glyphs[page->style.is_ascii]);
        put_ink(page, BAND_LIMIT, &current);
        fprintf(page->out, " %s", INKS[band].label);
        used += size;
    }
    fputc('\n', page->out);
}

static void print_track(struct page *page, const struct report *report,
                        const struct timeline *timeline, const struct track *track) {
    const struct device_summary *device = track->device;
    double ceiling = track_ceiling(timeline, track);
    if (ceiling <= 0)
        return;
    bool is_lit = report->findings && report->findings->device == device->id;
    bool is_seen[BAND_LIMIT + 1] = {0};
    fputc('\n', page->out);
    page_print(page, "", page_device(page, device), true);
    for (int row = ROWS; row-- > 0;) {
        double high = ceiling * (row + 1) / ROWS;
        fprintf(page->out, "%*s %s", TIMELINE_MARGIN - 2, row % 3 == 2 ? BYTES(high) : "",
                page->style.is_ascii ? "|" : "│");
        enum band current = BAND_LIMIT;
        for (size_t i = 0, blanks = 0; i < timeline->column_count; i++) {
            double bands[BAND_LIMIT];
            find_bands(timeline, &track->columns[i], is_lit, bands);
            enum band band = band_at(bands, ceiling * row / ROWS, high);
            is_seen[band] = true;
            if (band == BAND_LIMIT) {
                blanks++;
                continue;
            }
            put_ink(page, band, &current);
            fprintf(page->out, "%*s%s", (int)blanks, "", INKS[band].glyphs[page->style.is_ascii]);
            blanks = 0;
        }
        put_ink(page, BAND_LIMIT, &current);
        fputc('\n', page->out);
    }
    print_key(page, is_seen);
}

static void print_lane(struct page *page, const struct timeline *timeline, enum lane lane) {
    const struct lane_cell *cells = timeline->lanes[lane];
    uint64_t most = 0;
    size_t end = 0;
    for (size_t i = 0; i < timeline->column_count; i++) {
        most = MAX(most, cells[i].count);
        end = cells[i].count ? i + 1 : end;
    }
    if (!most)
        return;
    fprintf(page->out, "%*s  ", TIMELINE_MARGIN - 2, LANE_NAMES[lane]);
    for (const struct lane_cell *cell = cells; cell < cells + end; cell++) {
        size_t height = cell->count ? (cell->count * COUNT_OF(SPARKS) - 1) / most : 0;
        fputs(!cell->count && !cell->is_busy ? " "
              : lane == LANE_FAILURES        ? "X"
                                             : SPARKS[height][page->style.is_ascii],
              page->out);
    }
    fputc('\n', page->out);
}

// Each label stands at the column that it is about; the last one ends at the last.
static void print_axis(struct page *page, const struct timeline *timeline, bool of_steps) {
    size_t count = timeline->column_count;
    double span = timeline->to_seconds - timeline->from_seconds;
    uint64_t steps = timeline->steps_before;
    const char *text = "";
    for (size_t i = 0; i <= count; i++) {
        const char *label =
            of_steps
                ? FORMAT("%s", as_count(steps).text)
                : FORMAT("%s",
                         as_time(timeline->from_seconds + span * (double)i / (double)count, span)
                             .text);
        if (i == count || (i % TICK_EVERY == 0 && (!i || i + TICK_EVERY <= count)))
            text = FORMAT("%-*s%s", (int)(i == count ? i - MIN(i, strlen(label)) : i), text, label);
        steps += i < count ? timeline->lanes[LANE_STEPS][i].count : 0;
    }
    if (!of_steps || steps)
        fprintf(page->out, "%*s  %s\n", TIMELINE_MARGIN - 2, of_steps ? "step" : "time", text);
}

void print_timeline(struct page *page, const struct report *report,
                    const struct timeline *timeline) {
    FOR_EACH (track, timeline->tracks)
        print_track(page, report, timeline, track);
    fputc('\n', page->out);
    for (enum lane lane = 0; lane < LANE_LIMIT; lane++)
        print_lane(page, timeline, lane);
    if (!isnan(report->seconds))
        print_axis(page, timeline, false);
    print_axis(page, timeline, true);
}

void render_timeline_text(const struct report *report, const struct timeline *timeline,
                          struct style style, FILE *out) {
    struct page *page = &(struct page){.out = out, .style = style};
    page_print(page, "", report->headline, true);
    print_timeline(page, report, timeline);
    for (size_t i = 0; i < MIN(arrlenu(report->findings), 3); i++) {
        const struct finding *finding = &report->findings[i];
        fputc('\n', out);
        page_print(page, FORMAT("%zu. ", i + 1), finding->summary, true);
        if (place_is_known(finding->shares->place))
            page_row(page, finding->site_label ?: "made at",
                     page_place(page, finding->shares->place), true);
        page_row(page, "held by", finding->holders ? finding->holders->text : NULL, true);
        page_row(page, "fix", finding->fix, true);
    }
    if (report->is_simulated)
        fputc('\n', out);
    page_notes(page, "Note     ", NULL, report->is_simulated);
    texts_deinit(&page->texts);
}
