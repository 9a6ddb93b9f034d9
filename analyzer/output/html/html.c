// The report as one page that needs nothing else. Its parts are the files in assets/. Text from the
// trace reaches it only as JSON, or escaped.
#include "analyzer/base/escape.h"
#include "analyzer/output/html/page_data.h"
#include "analyzer/output/render.h"
#include "schema/basics.h"

// In an order in which each script follows those that it imports.
#define PAGE_SCRIPTS(X) \
    X(words) \
    X(model) \
    X(findings) \
    X(changes) \
    X(chart) \
    X(icicle) \
    X(segments) \
    X(moment) \
    X(tables) \
    X(tensors) \
    X(main)

#define X(name) extern const char PAGE_##name##_js[];
PAGE_SCRIPTS(X)
#undef X
extern const char PAGE_page_html[], PAGE_page_css[], D3_SCRIPT[], D3_LICENCE[];

struct contents {
    const struct report *report;
    const struct timeline *timeline;
    yajl_val more;
};

static void put_style(struct contents contents, FILE *out) {
    (void)contents;
    fprintf(out, "<style>\n%s</style>", PAGE_page_css);
}

static void put_text(struct contents contents, FILE *out) {
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *memory = open_memstream(&text, &size);
    render_text(contents.report, memory);
    fclose(memory);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        AUTO_FREE char *safe = escape_for_markup(line);
        fprintf(out, "%s\n", safe);
    }
}

static void put_data(struct contents contents, FILE *out) {
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *data = open_memstream(&text, &size);
    yajl_val value = page_data(contents.report, contents.timeline);
    if (contents.more)
        json_merge(json_get(value, "report"), contents.more);
    json_write(value, (struct json_style){.digits = 12}, data);
    fclose(data);
    fputs("<script type=\"application/json\" id=\"data\">", out);
    for (const char *at = text; *at; at++) {
        if (*at == '<')
            fputs("\\u003c", out);
        else
            putc(*at, out);
    }
    fputs("</script>", out);
}

// The modules become one, so their imports, which come first in each, are left out.
static void put_scripts(struct contents contents, FILE *out) {
    (void)contents;
#define X(name) PAGE_##name##_js,
    static const char *const SCRIPTS[] = { PAGE_SCRIPTS(X) };
#undef X
    fprintf(out, "<script>\n/* This script is D3, under this licence:\n\n%s*/\n%s</script>\n",
            D3_LICENCE, D3_SCRIPT);
    fputs("<script type=\"module\">\n", out);
    for (size_t i = 0; i < COUNT_OF(SCRIPTS); i++) {
        const char *rest = SCRIPTS[i];
        for (const char *import; (import = strstr(rest, "\nimport "));)
            rest = strchr(import, ';') + 1;
        fputs(rest, out);
    }
    fputs("</script>", out);
}

void render_html(const struct report *report, const struct timeline *timeline, yajl_val more,
                 FILE *out) {
    static const struct {
        const char *mark;
        void (*put)(struct contents contents, FILE *out);
    } SLOTS[] = {{"<!-- style -->", put_style},
                 {"<!-- text -->", put_text},
                 {"<!-- data -->", put_data},
                 {"<!-- scripts -->", put_scripts}};
    const char *rest = PAGE_page_html;
    for (size_t i = 0; i < COUNT_OF(SLOTS); i++) {
        const char *slot = strstr(rest, SLOTS[i].mark);
        fwrite(rest, 1, (size_t)(slot - rest), out);
        SLOTS[i].put((struct contents){report, timeline, more}, out);
        rest = slot + strlen(SLOTS[i].mark);
    }
    fputs(rest, out);
}
