// The timeline as a picture with no script, to paste into a bug report.
#include "analyzer/base/containers.h"
#include "analyzer/base/escape.h"
#include "analyzer/output/paragraphs.h"
#include "analyzer/output/render.h"

#define LEFT 90
#define RIGHT 190
#define CHART_HEIGHT 240
#define LINE_HEIGHT 20
#define TEXT_COLUMNS 130
#define TICKS 4
#define LIT_COLOUR "#ee7733"

struct canvas {
    struct page page;
    const struct report *report;
    const struct timeline *timeline;
    int y;
};

static void put_text(struct canvas *canvas, int x, int y, const char *attributes,
                     const char *text) {
    AUTO_FREE char *safe = escape_for_markup(text);
    fprintf(canvas->page.out, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, y, attributes, safe);
}

static void put_paragraph(struct canvas *canvas, const char *attributes, const char *text) {
    struct page *page = &canvas->page;
    for (const char *rest = text; *rest; rest += *rest == ' ') {
        size_t size = page_line_size(rest, TEXT_COLUMNS);
        put_text(canvas, 12, canvas->y += LINE_HEIGHT, attributes, FORMAT("%.*s", (int)size, rest));
        rest += size;
    }
}

static void put_key(struct canvas *canvas, int *y, const char *colour, const char *label) {
    int x = LEFT + SVG_COLUMNS + 12;
    fprintf(canvas->page.out, "<rect x=\"%d\" y=\"%d\" width=\"11\" height=\"11\" fill=\"%s\"/>\n",
            x, *y - 10, colour);
    put_text(canvas, x + 16, *y, "", label);
    *y -= LINE_HEIGHT;
}

// From the axis up to `tops`, or with no fill only their outline. False if they are all nothing.
static bool put_area(struct canvas *canvas, const double *tops, double ceiling, const char *fill) {
    FILE *out = canvas->page.out;
    int bottom = canvas->y + CHART_HEIGHT;
    bool has_any = false;
    fprintf(out, "<path fill=\"%s\" %s d=\"M%d %d", fill ?: "none", fill ? "" : "stroke=\"#222\"",
            LEFT, bottom);
    for (size_t i = 0; i < SVG_COLUMNS; i++) {
        has_any |= tops[i] > 0;
        if (!i || tops[i] != tops[i - 1])
            fprintf(out, "H%zuV%.1f", LEFT + i, bottom - fmax(tops[i], 0) / ceiling * CHART_HEIGHT);
    }
    fprintf(out, "H%d%s\"/>\n", LEFT + SVG_COLUMNS,
            fill ? text_format(&canvas->page.texts, "V%dZ", bottom) : "");
    return has_any;
}

static void put_layers(struct canvas *canvas, const struct track *track, double ceiling) {
    const struct finding *first = canvas->report->findings;
    bool is_lit = first && first->device == track->device->id;
    double tops[SVG_COLUMNS];
    double lit[SVG_COLUMNS];
    bool is_seen[LAYER_COUNT] = {0};
    for (size_t layer = LAYER_COUNT; layer-- > 0;) {
        for (size_t i = 0; i < SVG_COLUMNS; i++) {
            struct column rest = track->columns[i];
            tops[i] = lit[i] = is_lit ? column_take_lit(canvas->timeline, &rest) : 0;
            is_seen[layer] |= rest.layers[layer] > ceiling / CHART_HEIGHT;
            for (size_t below = 0; below <= layer; below++)
                tops[i] += fmax(rest.layers[below], 0);
        }
        if (is_seen[layer])
            put_area(canvas, tops, ceiling, LAYER_COLOURS[layer]);
    }
    int key_y = canvas->y + CHART_HEIGHT;
    if (put_area(canvas, lit, ceiling, LIT_COLOUR))
        put_key(canvas, &key_y, LIT_COLOUR, "finding 1");
    for (size_t layer = 0; layer < LAYER_COUNT; layer++)
        if (is_seen[layer])
            put_key(canvas, &key_y, LAYER_COLOURS[layer], LINE_NAMES[layer].label);
    for (size_t i = 0; i < SVG_COLUMNS; i++)
        tops[i] = fmax(track->columns[i].used, 0);
    if (put_area(canvas, tops, ceiling, NULL))
        put_key(canvas, &key_y, "#222", LINE_NAMES[LINE_USED].label);
}

static void put_track(struct canvas *canvas, const struct track *track) {
    struct page *page = &canvas->page;
    const struct device_summary *device = track->device;
    double ceiling = track_ceiling(canvas->timeline, track);
    if (ceiling <= 0)
        return;
    canvas->y += LINE_HEIGHT / 2;
    put_paragraph(canvas, "fill=\"#555\"", page_device(page, device));
    canvas->y += LINE_HEIGHT;
    put_layers(canvas, track, ceiling);
    for (int tick = 0; tick <= TICKS; tick++)
        put_text(canvas, LEFT - 6, canvas->y + CHART_HEIGHT - CHART_HEIGHT * tick / TICKS + 4,
                 "text-anchor=\"end\"", BYTES(ceiling * tick / TICKS));
    if (device->capacity > 0 && (double)device->capacity <= ceiling)
        fprintf(page->out,
                "<path d=\"M%d %.1fh%d\" stroke=\"#cc3311\" stroke-dasharray=\"6 4\"/>\n", LEFT,
                canvas->y + CHART_HEIGHT * (1 - (double)device->capacity / ceiling), SVG_COLUMNS);
    canvas->y += CHART_HEIGHT;
}

static void put_lane(struct canvas *canvas, enum lane lane) {
    const struct lane_cell *cells = canvas->timeline->lanes[lane];
    const char *marks = "";
    struct page *page = &canvas->page;
    for (size_t i = 0; i < SVG_COLUMNS; i++)
        if (cells[i].count || cells[i].is_busy)
            marks = FORMAT("%sM%zu.5 %dv12", marks, LEFT + i, canvas->y + 8);
    if (!*marks)
        return;
    put_text(canvas, LEFT - 6, canvas->y + 18, "text-anchor=\"end\"", LANE_NAMES[lane]);
    fprintf(page->out, "<path d=\"%s\" %s/>\n", marks,
            lane == LANE_FAILURES ? "stroke=\"#cc3311\" stroke-width=\"4\"" : "stroke=\"#667\"");
    canvas->y += LINE_HEIGHT;
}

static void put_all(struct canvas *canvas) {
    struct page *page = &canvas->page;
    const struct timeline *timeline = canvas->timeline;
    const struct finding *first = canvas->report->findings;
    put_paragraph(canvas, "font-weight=\"bold\"", canvas->report->headline);
    if (first)
        put_paragraph(canvas, "", FORMAT("1. %s", first->summary));
    if (first && place_is_known(first->shares->place))
        put_paragraph(canvas, "font-family=\"monospace\"", page_place(page, first->shares->place));
    FOR_EACH (track, timeline->tracks)
        put_track(canvas, track);
    for (enum lane lane = 0; lane < LANE_LIMIT; lane++)
        put_lane(canvas, lane);
    double span = timeline->to_seconds - timeline->from_seconds;
    canvas->y += LINE_HEIGHT;
    for (int tick = 0; tick <= TICKS && !isnan(canvas->report->seconds); tick++)
        put_text(canvas, LEFT + SVG_COLUMNS * tick / TICKS, canvas->y, "text-anchor=\"middle\"",
                 as_time(timeline->from_seconds + span * tick / TICKS, span).text);
    if (canvas->report->is_simulated)
        put_paragraph(canvas, "fill=\"#555\"", SIMULATED_NOTE);
}

void render_timeline_svg(const struct report *report, const struct timeline *timeline, FILE *out) {
    AUTO_FREE char *body = NULL;
    size_t size;
    struct canvas canvas = {{.out = open_memstream(&body, &size)}, report, timeline, 0};
    put_all(&canvas);
    fclose(canvas.page.out);
    texts_deinit(&canvas.page.texts);
    int width = LEFT + SVG_COLUMNS + RIGHT;
    int height = canvas.y + LINE_HEIGHT;
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d "
            "%d\" "
            "font-family=\"sans-serif\" font-size=\"12\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s</svg>\n",
            width, height, width, height, body);
}
