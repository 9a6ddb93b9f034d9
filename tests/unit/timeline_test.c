#include "analyzer/base/containers.h"
#include "analyzer/report/timeline/timeline.h"
#include "tests/support/checks.h"
#include "tests/support/explained.h"
#include "tests/support/story.h"

SCRATCH_SUITE(thinning);

static void tell_spike_and_failure(uint64_t seed) {
    uint64_t spike = next_random(&seed) % 2000;
    uint64_t failure = next_random(&seed) % 1900;
    story_begin(16 * GIB);
    uint32_t stack = line(1);
    for (uint64_t i = 0; i < 2000; i++) {
        step();
        uint64_t bytes = i == spike ? GIB : 2 * MIB * (1 + next_random(&seed) % 50);
        release(ORIGIN_PLAIN, allocate(ORIGIN_PLAIN, stack, bytes));
        if (i == failure)
            emit((struct event){.kind = EVENT_FAILURE, .stack = stack, .bytes = 20 * GIB});
    }
    story_end();
}

Test(thinning, never_hides_a_peak_or_a_failure) {
    for (uint64_t seed = 1; seed <= 12; seed++) {
        tell_spike_and_failure(seed);
        struct error error;
        struct recording recording;
        struct report report;
        struct timeline timeline;
        struct view view = {.device = ALL_DEVICES, .columns = seed * seed, .has_details = seed % 2};
        cr_assert(recording_read(&recording, (struct input){"trace.db", NULL},
                                 (struct engine_options){.contents.view = view}, &error));
        explain(recording.summary, &report);
        cr_assert(timeline_make(&timeline, recording.summary, &report, view, &error));
        uint64_t sums[LANE_LIMIT] = {0};
        double top = 0;
        for (size_t i = 0; i < timeline.column_count; i++) {
            top = fmax(top, column_top(&timeline.tracks->columns[i]));
            for (enum lane lane = 0; lane < LANE_LIMIT; lane++)
                sums[lane] += timeline.lanes[lane][i].count;
        }
        assert_equal(top, GIB);
        assert_equal(sums[LANE_FAILURES], 1);
        assert_equal(sums[LANE_STEPS], 2000);
        timeline_deinit(&timeline);
        report_deinit(&report);
        recording_deinit(&recording);
    }
}
