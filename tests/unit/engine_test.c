#include "analyzer/base/containers.h"
#include "analyzer/diagnose/explain.h"
#include "analyzer/engine/recording.h"
#include "analyzer/output/render.h"
#include "tests/support/checks.h"
#include "tests/support/story.h"

SCRATCH_SUITE(engine);

static char *json_of(const struct summary *summary) {
    struct report report;
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    explain(summary, &report);
    render_json(&report, out);
    fclose(out);
    report_deinit(&report);
    return text;
}

static void commit(void) {
    struct error error;
    cr_assert(trace_writer_commit(story_writer(), &error), "%s", error.message);
}

// Each step keeps a tensor, and has a few others for a random while.
static void add_steps(const uint32_t lines[3], uint64_t steps, uint64_t *seed) {
    while (steps--) {
        uint64_t passing = tensor(lines[0], (1 + next_random(seed) % 9) * MIB);
        launch("forward", passing, tensor(lines[1], MIB));
        for (uint64_t count = next_random(seed) % 4; count; count--)
            drop(tensor(lines[2], 512));
        drop(passing);
    }
}

Test(engine, follows_a_job_through_its_new_events_alone_and_ends_as_one_pass_does) {
    for (uint64_t round = 0, seed = 0; round < 8; round++) {
        struct recording followed = {0};
        struct error error;
        bool is_behind = false;
        const struct engine *first = NULL;
        uint64_t steps = 0;
        story_begin(16 * GIB);
        const uint32_t lines[] = {line(1), line(2), line(3)};
        for (int refresh = 0; refresh < 12; refresh++) {
            uint64_t more = 3 + next_random(&seed) % 40;
            add_steps(lines, more, &seed);
            steps += more;
            refresh < 11 ? commit() : story_end();
            cr_assert(recording_follow(&followed, "trace.db", (struct engine_options){0},
                                       60 * NS_PER_SECOND, &is_behind, &error),
                      "%s", error.message);
            first = first ?: followed.engine;
            cr_assert_eq(followed.engine, first);
            assert_equal(followed.summary->counts.of_kind[EVENT_LAUNCH], steps);
        }
        struct recording whole;
        cr_assert(recording_read(&whole, (struct input){.trace = "trace.db"},
                                 (struct engine_options){0}, &error));
        AUTO_FREE char *expected = json_of(whole.summary);
        AUTO_FREE char *actual = json_of(followed.summary);
        assert_contains(expected, "\"retained\"");
        cr_assert_str_eq(actual, expected);
        recording_deinit(&whole);
        recording_deinit(&followed);
    }
}

static void declare_pool(uint32_t id, const char *name, enum location location) {
    emit((struct event){.kind = EVENT_POOL,
                        .pool = id,
                        .name = trace_writer_add_string(story_writer(), name),
                        .pool_kind = location == LOCATION_ON_HOST ? POOL_ANNOTATED : POOL_HOOKED,
                        .location = location});
}

static void take_from_pool(uint32_t id, uint64_t address, uint64_t bytes) {
    emit((struct event){.kind = EVENT_ALLOC,
                        .origin = ORIGIN_OTHER_POOL,
                        .pool = id,
                        .address = address,
                        .bytes = bytes});
}

Test(engine, tells_two_pools_on_one_card_apart_and_leaves_the_hosts_out_of_its_totals) {
    story_begin(GIB);
    declare_pool(1, "weights", LOCATION_ON_DEVICE);
    declare_pool(2, "cache", LOCATION_ON_DEVICE);
    declare_pool(3, "staging", LOCATION_ON_HOST);
    take_from_pool(1, allocate(ORIGIN_PLAIN, 0, 64 * MIB), 10 * MIB);
    uint64_t segment = allocate(ORIGIN_PLAIN, 0, 32 * MIB);
    take_from_pool(2, segment, 3 * MIB);
    take_from_pool(2, segment + 3 * MIB, 4 * MIB);
    take_from_pool(3, GIB, 100 * MIB);
    release(ORIGIN_OTHER_POOL, segment);
    launch("last", 0, 0);
    const struct report *report = story_report();
    assert_equal(report->memory.final_allocated, 14 * MIB);
    const char *pools = "";
    FOR_EACH (pool, report->pools)
        pools = format("%s%s %s %lld %lld; ", pools, pool->name, pool->location,
                       (long long)(pool->peak_allocated / MIB),
                       (long long)(pool->final_allocated / MIB));
    cr_assert_str_eq(pools, "weights device 10 10; cache device 7 4; staging host 100 100; ");
}
