#include <stdio.h>

#include "analyzer/base/containers.h"
#include "analyzer/predict/allocator/pool_model.h"
#include "analyzer/predict/fit.h"
#include "schema/quantities.h"
#include "tests/support/checks.h"
#include "tests/support/story.h"

static const struct pool_settings SETTINGS[] = {
    {0}, {.is_expandable = true}, {.max_split_bytes = 32 * MIB}};

Test(pool_model, takes_segments_of_pytorchs_sizes) {
    const uint64_t cases[][3] = {{1, 512, 2 * MIB},
                                 {MIB + 1, MIB + 512, 20 * MIB},
                                 {10 * MIB + 1, 10 * MIB + 512, 12 * MIB},
                                 {11 * MIB + 1, 12 * MIB, 12 * MIB}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pool_model *model = pool_model_create(SETTINGS[0], GIB);
        pool_model_allocate(model, cases[i][0], 0);
        assert_equal(pool_model_totals(model).allocated, cases[i][1]);
        assert_equal(pool_model_totals(model).reserved, cases[i][2]);
        pool_model_destroy(model);
    }
}

Test(pool_model, fails_on_a_pinned_segment_only_with_the_default_settings) {
    for (size_t i = 0; i < COUNT_OF(SETTINGS); i++) {
        struct pool_model *model = pool_model_create(SETTINGS[i], GIB);
        pool_model_free(model, pool_model_allocate(model, 600 * MIB, 0));
        pool_model_allocate(model, 2 * MIB, 0);
        assert_equal(pool_model_allocate(model, 700 * MIB, 0) != NULL, i > 0);
        pool_model_destroy(model);
    }
}

Test(pool_model, keeps_within_the_card_and_gives_everything_back) {
    for (uint64_t seed = 0; seed < 12; seed++) {
        uint64_t state = seed;
        struct pool_model *model =
            pool_model_create(SETTINGS[seed % COUNT_OF(SETTINGS)], 600 * MIB);
        struct piece *pieces[64] = {0};
        for (int round = 0; round < 3000; round++) {
            struct piece **piece = &pieces[next_random(&state) % COUNT_OF(pieces)];
            if (*piece)
                pool_model_free(model, *piece);
            uint64_t bytes = next_random(&state) % (128 * MIB >> next_random(&state) % 10);
            *piece = pool_model_allocate(model, bytes, next_random(&state) % 2);
            struct pool_totals totals = pool_model_totals(model);
            cr_assert(totals.allocated <= totals.reserved && totals.reserved <= 600 * MIB);
        }
        for (size_t i = 0; i < COUNT_OF(pieces); i++)
            if (pieces[i])
                pool_model_free(model, pieces[i]);
        pool_model_empty_cache(model);
        assert_equal(pool_model_totals(model).allocated, 0);
        assert_equal(pool_model_totals(model).reserved, 0);
        pool_model_destroy(model);
    }
}

Test(pool_model, reads_the_settings_as_pytorch_spells_them) {
    struct pool_settings settings =
        pool_settings_parse("max_split_size_mb : 128,expandable_segments:True");
    cr_assert(settings.is_expandable && settings.max_split_bytes == 128 * MIB);
    cr_assert_not(pool_settings_parse("expandable_segments:False").is_expandable);
}

static double shape_at(int shape, double size) {
    const double tokens = pow(floor(size / 16), 2) + 1;
    const double bytes[] = {4096,
                            size * 96,
                            size * size * 12,
                            pow(ceil(size / 32), 2) * 8192,
                            pow(size - 2, 2) * 64,
                            (size + 1) * 3072,
                            tokens * 3072};
    return bytes[shape];
}

Test(scaling_curve, finds_each_shape_from_three_sizes) {
    const double sizes[] = {96, 144, 208};
    for (int shape = 0; shape < 7; shape++) {
        struct point points[3];
        for (int i = 0; i < 3; i++)
            points[i] = (struct point){sizes[i], shape_at(shape, sizes[i])};
        struct scaling_curve curve = scaling_curve_through(points, 3, 1);
        assert_near(scaling_curve_at(&curve, 2240, GUESS_BEST), shape_at(shape, 2240), 1e-6);
    }
}

Test(scaling_curve, has_a_range_that_holds_the_truth_where_two_sizes_leave_doubt) {
    for (uint64_t seed = 5, round = 0; round < 200; round++) {
        double constant = (double)(next_random(&seed) % 1000000);
        double factor = (double)(next_random(&seed) % 5000 + 1000);
        struct scaling_curve curve = scaling_curve_through(
            (struct point[]){{100, constant + factor * 100}, {200, constant + factor * 200}}, 2, 1);
        double truth = constant + factor * 3000;
        cr_assert(scaling_curve_at(&curve, 3000, GUESS_LOW) <= 1.001 * truth &&
                  0.999 * truth <= scaling_curve_at(&curve, 3000, GUESS_HIGH));
    }
}

Test(quantities, are_read_as_people_type_them) {
    uint64_t value;
    cr_assert(parse_bytes("1.5 gib", &value) && value == 3 * GIB / 2);
    cr_assert(parse_bytes("24GB", &value) && value == 24000000000);
    cr_assert(parse_duration("2.5s", &value) && value == 2500 * NS_PER_MS);
    const char *wrong[] = {"", "-1", "GiB", "1,5GiB", "inf", "0x10", "1e30", "4 GiB each"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        cr_assert_not(parse_bytes(wrong[i], &value), "%s", wrong[i]);
    cr_assert_not(parse_count("2.5", &value));
}

SCRATCH_SUITE(matches);

// One layer's forward and backward passes. Its library wants workspaces only at size 2.
static void record_size(const char *path, uint64_t size) {
    story_begin(16 * GIB);
    uint32_t forward = line(1);
    for (int i = 0; i < 3; i++) {
        step();
        uint64_t saved[2];
        for (int layer = 0; layer < 2; layer++)
            saved[layer] = tensor(line_in(forward, 10 + layer), size * (20 * MIB << layer));
        uint64_t gradients[2];
        for (int layer = 2; layer-- > 0;) {
            struct event backward = {.kind = EVENT_ALLOC,
                                     .thread = 7,
                                     .origin = ORIGIN_POOL,
                                     .address = GIB,
                                     .bytes = 2 * MIB};
            if (size == 2) {
                emit(backward);
                drop(backward.address);
            }
            backward.address = gradients[layer] = (2 + layer) * GIB;
            backward.bytes = layer ? size * size * 30 * MIB : 50 * MIB;
            emit(backward);
            drop(saved[layer]);
        }
        drop(gradients[0]);
        drop(gradients[1]);
    }
    story_end();
    cr_assert_eq(rename("trace.db", path), 0);
}

Test(matches, is_not_thrown_by_a_workspace_that_only_one_run_has) {
    const char *paths[] = {"2.db", "3.db"};
    struct fit_question question = {.size = 10};
    struct error error;
    for (int i = 0; i < 2; i++) {
        record_size(paths[i], 2 + i);
        arrput(question.sizes, 2 + i);
        story_add_run(&question, paths[i]);
    }
    struct fit fit;
    cr_assert(fit_answer(question, &fit, &error), "%s", error.message);
    assert_equal(fit.peak_allocated, (200 + 400 + 3000) * MIB);
    fit_deinit(&fit);
    arrfree(question.runs);
    arrfree(question.sizes);
}
