#include "analyzer/base/containers.h"
#include "tests/support/checks.h"
#include "tests/support/story.h"

SCRATCH_SUITE(totals);

static void take(enum origin origin, uint64_t address, uint64_t bytes, bool is_segment) {
    emit((struct event){.kind = EVENT_ALLOC,
                        .context = 1,
                        .origin = origin,
                        .segment = is_segment,
                        .address = address,
                        .bytes = bytes});
}

// Work after the frees, so that they do not count as teardown.
static const struct report *report_after_more_work(void) {
    launch("last", 0, 0);
    return story_report();
}

Test(totals, count_a_pools_blocks_as_allocated_and_its_segments_as_reserved) {
    story_begin(GIB);
    take(ORIGIN_PLAIN, GIB, 20 * MIB, true);
    take(ORIGIN_POOL, GIB, MIB, false);
    take(ORIGIN_PLAIN, 2 * GIB, 3 * MIB, false);
    take(ORIGIN_PINNED, 3 * GIB, 100 * MIB, false);
    const struct report *report = report_after_more_work();
    assert_equal(report->memory.peak_allocated, 4 * MIB);
    assert_equal(report->memory.peak_reserved, 23 * MIB);
    assert_equal(report->memory.peak_pinned, 100 * MIB);
}

Test(totals, know_an_unmarked_segment_by_its_contents) {
    story_begin(GIB);
    take(ORIGIN_PLAIN, GIB, 20 * MIB, false);
    take(ORIGIN_POOL, GIB + MIB, MIB, false);
    const struct report *report = report_after_more_work();
    assert_equal(report->memory.final_allocated, MIB);
    assert_equal(report->memory.final_reserved, 20 * MIB);
}

Test(totals, keep_virtual_memory_until_it_is_released_and_unmapped) {
    for (uint64_t unmapped = 0; unmapped <= 2; unmapped++) {
        story_begin(GIB);
        take(ORIGIN_VIRTUAL, 7, MIB, false);
        emit((struct event){.kind = EVENT_MAP, .address = GIB, .bytes = MIB, .handle = 7});
        emit((struct event){.kind = EVENT_MAP, .address = GIB + MIB, .bytes = MIB, .handle = 7});
        release(ORIGIN_VIRTUAL, 7);
        if (unmapped)
            emit((struct event){.kind = EVENT_UNMAP, .address = GIB, .bytes = unmapped * MIB});
        assert_equal(report_after_more_work()->memory.final_allocated, unmapped == 2 ? 0 : MIB);
    }
}

Test(totals, lose_a_contexts_blocks_with_it) {
    story_begin(GIB);
    take(ORIGIN_PLAIN, GIB, MIB, false);
    take(ORIGIN_ARRAY, 7, MIB, false);
    take(ORIGIN_STREAM_ORDERED, 2 * GIB, KIB, false);
    emit((struct event){.kind = EVENT_OBJECT_DESTROY, .object = OBJECT_CONTEXT, .handle = 1});
    assert_equal(report_after_more_work()->memory.final_allocated, KIB);
}

Test(totals, place_a_late_pool_size_at_its_own_time) {
    story_begin(GIB);
    take(ORIGIN_STREAM_ORDERED, GIB, MIB, false);
    release(ORIGIN_STREAM_ORDERED, GIB);
    take(ORIGIN_PLAIN, 2 * GIB, 8 * MIB, false);
    emit((struct event){.kind = EVENT_POOL_SIZE, .start_ns = 5 * NS_PER_MS / 2});
    emit((struct event){.kind = EVENT_POOL_SIZE, .reserved_bytes = 32 * MIB, .start_ns = 1});
    const struct report *report = report_after_more_work();
    assert_equal(report->memory.peak_reserved, 32 * MIB);
    assert_equal(report->memory.final_reserved, 8 * MIB);
}

Test(totals, own_up_when_a_pools_totals_differ) {
    story_begin(GIB);
    take(ORIGIN_POOL, GIB, MIB, false);
    emit((struct event){.kind = EVENT_POOL_TOTALS, .bytes = 2 * MIB, .reserved_bytes = 2 * MIB});
    const struct report *report = story_report();
    assert_equal(arrlen(report->notices), 1);
    assert_contains(report->notices[0], "not exact");
}

Test(totals, end_after_the_last_steps_frees_and_before_the_clean_up) {
    story_begin(GIB);
    uint32_t in_loop = native(0, "/job", "step");
    uint32_t clean_up = native(0, "/job", "clean_up");
    uint64_t weights = allocate(ORIGIN_PLAIN, in_loop, MIB);
    for (int i = 0; i < 10; i++) {
        uint64_t scratch = allocate(ORIGIN_PLAIN, in_loop, KIB);
        emit((struct event){.kind = EVENT_FREE, .stack = in_loop, .address = scratch});
    }
    emit((struct event){.kind = EVENT_FREE, .stack = clean_up, .address = weights});
    assert_equal(story_report()->memory.final_allocated, MIB);
}
