// A trace can be well formed and still make no sense. Every command must get through it.
#include <stdio.h>

#include "analyzer/base/containers.h"
#include "analyzer/output/render.h"
#include "tests/support/checks.h"
#include "tests/support/explained.h"
#include "tests/support/story.h"

SCRATCH_SUITE(nonsense);

#define ROWS 8

static uint64_t random_field(unsigned field, uint64_t *seed) {
    uint64_t bits = next_random(seed);
    switch (field) {
    case FIELD_ADDRESS:
        return bits % 24 * 3 * MIB;
    case FIELD_BYTES:
    case FIELD_OWN_BYTES:
    case FIELD_FREE_BYTES:
    case FIELD_RESERVED_BYTES:
        return bits >> (bits % 16 ? 38 + bits % 20 : 15);
    case FIELD_ORIGIN:
        return bits % 2 ? ORIGIN_POOL : bits / 2 % ORIGIN_LIMIT;
    case FIELD_LOCATION:
        return bits % 2;
    case FIELD_POOL_KIND:
    case FIELD_DEVICE:
    case FIELD_OBJECT:
    case FIELD_SEGMENT:
        return bits % 8 % 3;
    default:
        return bits % ROWS;
    }
}

static void write_nonsense(const char *path, uint64_t seed) {
    story_begin(GIB);
    for (uint32_t row = 0; row < ROWS; row++) {
        line_in((uint32_t)next_random(&seed) % (row + 1), row + 1);
        trace_writer_add_string(story_writer(), row % 2 ? "step" : "\033[2J → autograd graph");
    }
    const enum event_kind common[] = {EVENT_ALLOC, EVENT_ALLOC,  EVENT_FREE,
                                      EVENT_MARK,  EVENT_TENSOR, EVENT_LAYER};
    for (int i = 0; i < 600; i++) {
        uint64_t bits = next_random(&seed);
        struct event event = {.kind = bits % 3 ? common[bits / 3 % COUNT_OF(common)]
                                               : bits / 3 % EVENT_KIND_LIMIT};
        struct event_layout layout = event_layout(event.kind);
        for (unsigned at = 0; at < layout.count; at++)
            event.field[layout.fields[at]] = random_field(layout.fields[at], &seed);
        if (event.kind != EVENT_TEARDOWN || i > 500)
            emit(event);
    }
    story_end();
    cr_assert_eq(rename("trace.db", path), 0);
}

static void assert_ledgers_add_up(const struct report *report) {
    FOR_EACH (ledger, report->ledgers) {
        double sum = 0;
        for (enum ledger_line line = 0; line < LINE_USED; line++)
            sum += isnan(ledger->lines[line]) ? 0 : ledger->lines[line];
        if (!isnan(ledger->lines[LINE_USED]))
            assert_equal(sum, ledger->lines[LINE_USED]);
    }
}

static void answer_everything(struct fit_question question, FILE *out) {
    struct error error;
    struct diff diff;
    diff_answer((const struct summary *const[]){question.runs[0].summary, question.runs[1].summary},
                &diff);
    assert_ledgers_add_up(diff.reports);
    render_text(diff.reports, out);
    render_diff_text(&diff, out);
    render_diff_json(&diff, out);
    diff_deinit(&diff);
    struct check check;
    if (check_answer(question.runs->summary, (struct limits){1, 1, 1, NAN, 1, 1, NULL, 0, false},
                     &check, &error))
        render_check_text(&check, out);
    check_deinit(&check);
    struct fit fit;
    if (fit_answer(question, &fit, &error))
        render_fit_text(&fit, out);
    fit_deinit(&fit);
    struct split split;
    question.sizes = NULL;
    if (split_answer(question, &split, &error))
        render_split_text(&split, out);
    split_deinit(&split);
}

Test(nonsense, is_answered_with_ledgers_that_add_up_and_no_escape_code) {
    int fits = 0;
    int splits = 0;
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct fit_question question = {.size = 9, .limit = GIB << seed % 24};
        for (uint64_t side = 0; side < SIDES; side++) {
            const char *path = side ? "b.db" : "a.db";
            write_nonsense(path, seed + side * (seed % 2) * 1000);
            arrput(question.sizes, (double)side + 1);
            story_add_run(&question, path);
        }
        AUTO_FREE char *text = NULL;
        size_t size;
        FILE *out = open_memstream(&text, &size);
        answer_everything(question, out);
        fclose(out);
        cr_assert_null(strchr(text, '\033'));
        fits += strstr(text, "modelled") != NULL;
        splits += strstr(text, "sends on") != NULL;
        arrfree(question.runs);
        arrfree(question.sizes);
    }
    cr_assert(fits >= 5 && splits >= 5, "only %d fits and %d splits were reached", fits, splits);
}
