#include "analyzer/base/containers.h"
#include "tests/support/checks.h"
#include "tests/support/story.h"

SCRATCH_SUITE(recompile);

static void work(uint32_t stack) {
    step();
    uint64_t scratch = tensor(stack, MIB);
    launch("layer", scratch, 0);
    drop(scratch);
}

static void compile_for_shape(uint32_t stack, uint64_t size) {
    compile(ENGINE_JAX, stack, "f", format("float32[%d]; rate=1", (int)size), 1);
}

Test(recompile, tells_the_causes_apart) {
    static const struct {
        const char *signature;
        int instance_change;
        const char *cause;
        const char *reason;
    } CASES[] = {
        {"float32[%d]; rate=1", 0, "shape", "float32[18] became float32[19]"},
        {"float32[8]; rate=%d", 0, "value", "rate=18 became rate=19"},
        {"step=%1$d; float32[%1$d]", 0, "shape", "float32[18] became float32[19]"},
        {"float32[%d]", 1, "rebuilt", "built anew"},
        {"float32[8]", 0, "same", "the same graph"},
    };
    for (size_t c = 0; c < COUNT_OF(CASES); c++) {
        story_begin(GIB);
        uint32_t call = line(7);
        for (int i = 0; i < 20; i++) {
            compile(ENGINE_JAX, call, "f", format(CASES[c].signature, i),
                    1 + (uint64_t)(i * CASES[c].instance_change));
            work(call);
        }
        const struct report *report = story_report();
        const struct finding *finding = only_finding(report, "recompile");
        assert_equal(report->verdict, VERDICT_STABLE);
        assert_equal(finding->bytes, 0);
        assert_equal(finding->recompile.count, 20);
        assert_near(finding->recompile.seconds, 0.02, 0.001);
        cr_assert_str_eq(finding->recompile.cause, CASES[c].cause);
        assert_contains(finding->recompile.reason, CASES[c].reason);
    }
}

Test(recompile, ignores_a_cache_of_shapes_that_fills_at_random) {
    for (uint64_t seed = 0; seed < 20; seed++) {
        story_begin(GIB);
        uint32_t call = line(7);
        bool is_cached[24] = {0};
        for (uint64_t i = 0, state = seed; i < 400; i++) {
            uint64_t size = next_random(&state) % COUNT_OF(is_cached);
            if (!is_cached[size])
                compile_for_shape(call, size);
            is_cached[size] = true;
            work(call);
        }
        assert_equal(arrlen(story_report()->findings), 0);
    }
}

Test(recompile, finds_one_that_starts_late_or_comes_seldom) {
    const int cases[][2] = {{700, 1}, {0, 100}, {0, 1}};
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        story_begin(GIB);
        uint32_t call = line(7);
        for (int i = 0; i < 1000; i++) {
            if (i >= cases[c][0] && i % cases[c][1] == 0)
                compile_for_shape(call, (uint64_t)i);
            work(call);
        }
        const struct finding *finding = only_finding(story_report(), "recompile");
        assert_equal(finding->recompile.count, (1000 - cases[c][0]) / cases[c][1]);
        cr_assert(finding->recompile.is_coming);
    }
}

Test(recompile, owns_what_is_made_during_its_compiles_and_nothing_else) {
    story_begin(GIB);
    uint32_t call = line(7);
    uint32_t other = line(9);
    for (uint64_t i = 0; i < 50; i++) {
        emit((struct event){.kind = EVENT_COMPILE_BEGIN, .stack = call, .engine = ENGINE_JAX});
        tensor(call, 3 * MIB);
        compile(ENGINE_TRITON, call, "inner", NULL, 0);
        compile_for_shape(call, i);
        tensor(other, MIB);
        work(call);
    }
    const struct report *report = story_report();
    assert_equal(arrlen(report->findings), 2);
    cr_assert_str_eq(report->findings[0].kind, "recompile");
    assert_near(report->findings[0].recompile.bytes_per_compile, 3 * MIB, 0.03);
    assert_near(report->findings[0].share_of_growth, 0.75, 0.02);
    cr_assert_str_eq(report->findings[1].kind, "retained");
    assert_equal(report->compiles.count, 50);
    assert_near(report->growth.per_step, 4 * MIB, 0.03);
}

// The blocks come after the compile, from the same line.
static const char *blamed_kind(int steps_per_compile, int steps_per_block) {
    story_begin(GIB);
    uint32_t call = line(7);
    uint32_t keeper = native(call, "lib.so", "run");
    for (int i = 0; i < 100; i++) {
        if (i % steps_per_compile == 0)
            compile_for_shape(call, (uint64_t)i);
        if (i % steps_per_block == 0)
            tensor(keeper, MIB);
        work(call);
    }
    return story_report()->findings[0].kind;
}

Test(recompile, owns_later_blocks_only_if_steps_with_no_compile_keep_none) {
    cr_assert_str_eq(blamed_kind(5, 5), "recompile");
    cr_assert_str_eq(blamed_kind(5, 1), "retained");
    cr_assert_str_eq(blamed_kind(1, 1), "retained");
}

// A job with no device: 20 small compiles in a row, after one of this length.
static size_t findings_after_a_graph_of(uint64_t ms) {
    story_begin(GIB);
    emit((struct event){.kind = EVENT_COMPILE,
                        .stack = line(3),
                        .engine = ENGINE_JAX,
                        .duration_ns = ms * NS_PER_MS});
    uint32_t call = line(7);
    for (uint64_t i = 0; i < 20; i++)
        compile_for_shape(call, i);
    return arrlenu(story_report()->findings);
}

Test(recompile, takes_small_compiles_beside_one_large_graph_for_an_eager_pass) {
    assert_equal(findings_after_a_graph_of(1), 1);
    assert_equal(findings_after_a_graph_of(50), 0);
}

Test(recompile, does_not_clear_another_process_that_grows) {
    for (uint64_t growth = 0; growth <= MIB; growth += MIB) {
        story_begin(GIB);
        uint32_t call = line(7);
        for (uint64_t i = 0; i < 50; i++) {
            emit((struct event){.kind = EVENT_COMPILE_BEGIN, .stack = call, .engine = ENGINE_JAX});
            tensor(call, MIB);
            compile_for_shape(call, i);
            work(call);
            emit((struct event){.kind = EVENT_DEVICE_SAMPLE, .bytes = (9 + i) * MIB + i * growth});
            emit((struct event){.kind = EVENT_PROCESS_SAMPLE, .pid = 42, .bytes = (1 + i) * MIB});
            emit((struct event){
                .kind = EVENT_PROCESS_SAMPLE, .pid = 7, .bytes = 8 * MIB + i * growth});
        }
        assert_equal(arrlen(story_report()->notices), !growth);
    }
}

Test(recompile, counts_a_graphs_nodes_only_when_it_is_launched) {
    story_begin(GIB);
    emit((struct event){.kind = EVENT_GRAPH_MEMORY, .source = 5, .address = GIB, .bytes = 8 * MIB});
    emit((struct event){.kind = EVENT_GRAPH_MEMORY, .source = 5, .address = GIB});
    emit((struct event){
        .kind = EVENT_COMPILE, .engine = ENGINE_CUDA_GRAPH, .handle = 6, .source = 5});
    emit((struct event){.kind = EVENT_GRAPH_DESTROY, .source = 5});
    for (int i = 0; i < 10; i++)
        emit((struct event){.kind = EVENT_GRAPH_LAUNCH, .handle = 6});
    const struct report *report = story_report();
    assert_equal(report->events.allocations, 10);
    assert_equal(report->memory.peak_allocated, 8 * MIB);
    assert_equal(report->memory.final_allocated, 0);
}
