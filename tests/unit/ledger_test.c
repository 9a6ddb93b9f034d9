#include "analyzer/base/containers.h"
#include "tests/support/checks.h"
#include "tests/support/story.h"

SCRATCH_SUITE(readings);
SCRATCH_SUITE(holders);

#define CARD (4 * GIB)

static void reading(enum charge charge, uint64_t others, uint64_t own) {
    emit((struct event){.kind = EVENT_READING,
                        .charge = charge,
                        .bytes = others + own,
                        .own_bytes = own,
                        .free_bytes = CARD - others - own});
}

static void begin_with_context(uint64_t bytes) {
    story_begin(CARD);
    reading(CHARGE_UNEXPLAINED, 0, 0);
    emit((struct event){
        .kind = EVENT_OBJECT_CREATE, .object = OBJECT_CONTEXT, .handle = 1, .stack = line(7)});
    reading(CHARGE_CONTEXT, 0, bytes);
}

static const double *lines_at_end(void) {
    return report_ledger(story_report(), 0, "end")->lines;
}

Test(readings, leave_what_no_call_caused_unexplained) {
    begin_with_context(300 * MIB);
    reading(CHARGE_UNEXPLAINED, 0, 340 * MIB);
    allocate(ORIGIN_PLAIN, line(1), 100 * MIB);
    reading(CHARGE_MODULES, 500 * MIB, 446 * MIB);
    reading(CHARGE_LATER, 600 * MIB, 448 * MIB);
    const double *lines = lines_at_end();
    assert_equal(lines[LINE_CONTEXT], 300 * MIB);
    assert_equal(lines[LINE_MODULES], 6 * MIB);
    assert_equal(lines[LINE_DIRECT], 100 * MIB);
    assert_equal(lines[LINE_OTHER_PROCESSES], 600 * MIB);
    assert_equal(lines[LINE_UNEXPLAINED], 42 * MIB);
    assert_equal(lines[LINE_USED], 1048 * MIB);
    assert_equal(lines[LINE_FREE], CARD - 1048 * MIB);
}

static const struct report *report_of_steps_that_take(enum charge charge) {
    begin_with_context(300 * MIB);
    for (uint64_t i = 1; i <= 40; i++) {
        step();
        release(ORIGIN_PLAIN, allocate(ORIGIN_PLAIN, line(1), 2 * MIB));
        reading(charge, 0, (300 + 2 * i) * MIB);
        emit((struct event){.kind = EVENT_DEVICE_SAMPLE, .bytes = (300 + 2 * i) * MIB});
    }
    return story_report();
}

Test(readings, tell_kernels_that_load_on_first_use_from_growth_that_has_no_cause) {
    assert_equal(report_of_steps_that_take(CHARGE_MODULES)->verdict, VERDICT_STABLE);
    enum charge others[] = {CHARGE_LATER, CHARGE_LIBRARIES, CHARGE_GRAPHS};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_contains(report_of_steps_that_take(others[i])->headline,
                        "the card's use does, by 2.0 MiB a step");
}

Test(readings, of_an_older_trace_come_after_the_failure_that_they_explain) {
    story_begin(CARD);
    emit((struct event){.kind = EVENT_DEVICE_SAMPLE, .bytes = 300 * MIB});
    allocate(ORIGIN_PLAIN, line(1), GIB);
    emit((struct event){.kind = EVENT_FAILURE, .stack = line(2), .bytes = GIB});
    emit((struct event){.kind = EVENT_DEVICE_SAMPLE, .bytes = CARD - MIB});
    const struct report *report = story_report();
    assert_equal(report->oom.outside, CARD - MIB - GIB);
    assert_equal(report->oom.free, MIB);
}

Test(readings, by_the_clock_take_nothing_from_the_call_that_follows) {
    begin_with_context(300 * MIB);
    reading(CHARGE_LATER, 0, 310 * MIB);
    reading(CHARGE_MODULES, 0, 310 * MIB);
    assert_equal(lines_at_end()[LINE_MODULES], 10 * MIB);
}

Test(readings, do_not_take_managed_memory_for_another_process) {
    begin_with_context(300 * MIB);
    allocate(ORIGIN_MANAGED, line(1), GIB);
    reading(CHARGE_LATER, 200 * MIB, 300 * MIB);
    const double *lines = lines_at_end();
    assert_equal(lines[LINE_OTHER_PROCESSES], 0);
    assert_equal(lines[LINE_UNEXPLAINED], 200 * MIB);
}

Test(readings, count_a_page_once_however_many_blocks_share_it) {
    begin_with_context(300 * MIB);
    uint64_t first = allocate(ORIGIN_PLAIN, line(1), KIB);
    allocate(ORIGIN_PLAIN, line(1), 2 * MIB);
    release(ORIGIN_PLAIN, first);
    assert_equal(lines_at_end()[LINE_ROUNDING], 2 * MIB);
}

Test(readings, name_modules_that_were_all_loaded_at_once) {
    begin_with_context(300 * MIB);
    reading(CHARGE_MODULES, 0, 1986 * MIB);
    drop(tensor(line(1), MIB));
    const struct finding *finding = only_finding(story_report(), "fixed-overhead");
    assert_equal(finding->bytes, 1986 * MIB);
    assert_equal(finding->shares->place.line, 7);
    assert_contains(finding->fix, "CUDA_MODULE_LOADING=LAZY");
}

Test(readings, blame_a_pool_that_another_framework_took_in_advance) {
    begin_with_context(300 * MIB);
    emit((struct event){.kind = EVENT_ALLOC,
                        .stack = line(3),
                        .segment = SEGMENT_OTHER,
                        .address = GIB,
                        .bytes = 3 * GIB});
    emit((struct event){.kind = EVENT_POOL_SAMPLE, .bytes = 10 * MIB});
    emit((struct event){
        .kind = EVENT_FAILURE, .stack = line(9), .origin = ORIGIN_POOL, .bytes = GIB});
    const struct finding *finding = only_finding(story_report(), "fixed-overhead");
    assert_equal(finding->shares->place.line, 3);
    assert_contains(finding->fix, "XLA_PYTHON_CLIENT_PREALLOCATE");
}

// At `look_step` the path holds the newest `held` blocks of a leak of 100 steps.
static const struct finding *leak_with_look(int look_step, int held, const char *path) {
    story_begin(CARD);
    uint32_t stack = line(1);
    uint32_t name = trace_writer_add_string(story_writer(), path);
    uint64_t blocks[100];
    for (int i = 0; i < 100; i++) {
        step();
        blocks[i] = tensor(stack, MIB);
        if (i + 1 != look_step)
            continue;
        emit((struct event){.kind = EVENT_SCAN});
        for (int back = 0; back < held; back++)
            emit((struct event){
                .kind = EVENT_TENSOR, .address = blocks[i - back] + 8, .name = name});
    }
    return only_finding(story_report(), "retained");
}

Test(holders, are_named_if_they_hold_most_of_the_leak) {
    const struct finding *finding = leak_with_look(80, 79, "history[…]");
    cr_assert_str_eq(finding->holders->text, "history[…]");
    assert_equal(finding->holders->bytes, 79 * MIB);
    assert_equal(finding->holders->step, 80);
}

Test(holders, are_not_the_variable_that_has_the_last_steps_block) {
    cr_assert_null(leak_with_look(80, 1, "loss")->holders);
    cr_assert_null(leak_with_look(2, 1, "loss")->holders);
    cr_assert_null(leak_with_look(80, 10, "recent[…]")->holders);
}
