// What `fit` and `split` say, against runs that are then really made.
#include "tests/support/job.h"

SCRATCH_SUITE(estimate);
SCRATCH_SUITE(fit);

#define ANALYZER "\"$BUILD/analyzer\" "

// Leaves SIZE.db for each size.
static void record_sizes(const char *options, const char *model, const char *sizes) {
    output_of(format("\"$BUILD/simgpu\" %s -- env CUDA_INJECTION64_PATH=\"$TRACER\" %s", options,
                     with_torch(format("models.py %s %s", model, sizes))));
}

// Untraced. The output is a line of PyTorch's figures for each run.
static struct outcome run_model(const char *options, const char *arguments) {
    return shell(format("\"$BUILD/simgpu\" %s -- %s", options,
                        with_torch(format("models.py %s", arguments))));
}

static json_t *next_figures(char **output) {
    cr_assert(*output && **output, "a run is missing");
    return parse(strsep(output, "\n"));
}

static void assert_predicted(const char *runs, json_t *figures) {
    json_t *root = parse(output_of(format(ANALYZER "fit --json --predict %lld %s",
                                          (long long)number_at(figures, "size"), runs)));
    int64_t peak = number_at(figures, "peak_allocated");
    assert_near(number_at(root, "peak_allocated"), peak, 0.02);
    cr_assert(number_at(root, "peak_allocated_range.0") <= peak &&
              peak <= number_at(root, "peak_allocated_range.1"));
    assert_equal(json_array_size(at(root, "warnings")), 0);
}

// Runs each part alone on a card of that size, and returns how many there are.
static size_t assert_parts_fit(const char *runs, const char *card, const char *limit,
                               const char *model, const char *size) {
    json_t *root = parse(output_of(format(ANALYZER "split --json %s --limit %s", runs, limit)));
    cr_assert(json_is_true(at(root, "fits")));
    const char *arguments = format("%s %s", model, size);
    size_t index;
    json_t *part;
    json_array_foreach(at(root, "parts"), index, part) arguments =
        format("%s '%s'", arguments, dump(at(part, "layers")));
    struct outcome outcome = run_model(format("%s --capacity %s", card, limit), arguments);
    cr_assert_eq(outcome.status, 0, SHOWN, outcome.err);
    char *output = format("%s", outcome.out);
    json_array_foreach(at(root, "parts"), index, part) assert_near(
        number_at(part, "peak_allocated"), number_at(next_figures(&output), "peak_allocated"), 0.2);
    return json_array_size(at(root, "parts"));
}

#define OLD_CARD "--context 1800MiB"
#define SMALL_RUNS "--sizes 100,150,200 100.db 150.db 200.db"

Test(estimate, gives_the_peak_of_resnet_50_and_the_largest_image_that_fits) {
    skip_unless_all();
    record_sizes(OLD_CARD, "resnet", "100,150,200");
    json_t *root = parse(output_of(ANALYZER "fit --json --limit 12GiB " SMALL_RUNS));
    json_t *small = parse(output_of(ANALYZER "report --json 100.db"));
    assert_equal(number_at(small, "ledgers.0.context"), 1800 * MIB);
    cr_assert_gt(number_at(root, "overhead"), 1900 * (int64_t)MIB);

    char *output = format("%s", run_model("--capacity 40GiB", "resnet 1120,2240").out);
    assert_predicted(SMALL_RUNS, next_figures(&output));
    assert_predicted(SMALL_RUNS, next_figures(&output));

    long long largest = number_at(root, "largest_size");
    struct outcome outcome = run_model(OLD_CARD " --capacity 12GiB",
                                       format("resnet %lld,%lld", largest, largest * 105 / 100));
    assert_contains(outcome.out, format("\"size\": %lld,", largest));
    assert_contains(outcome.err, "CUDA out of memory");
}

Test(estimate, cuts_resnet_50_into_parts_that_fit) {
    skip_unless_all();
    record_sizes(OLD_CARD, "resnet", "1120");
    assert_equal(assert_parts_fit("1120.db", OLD_CARD, "4GiB", "resnet", "1120"), 3);
    assert_contains(output_of(ANALYZER "split 1120.db --limit 8GiB"), "All of model fits");
    assert_contains(output_of(ANALYZER "split 1120.db --limit 2500MiB"), "No cut makes model fit");
}

Test(fit, follows_a_transformer_whose_peak_moves_and_split_cuts_it) {
    record_sizes("--capacity 16GiB", "transformer", "32,64,100,4096");
    json_t *real = parse(output_of(ANALYZER "report --json 4096.db"));
    assert_predicted(
        "--sizes 32,64,100 32.db 64.db 100.db",
        json_pack("{s:i,s:O}", "size", 4096, "peak_allocated", at(real, "memory.peak_allocated")));
    const char *text = output_of(ANALYZER "fit --sizes 32,100 --predict 4096 32.db 100.db");
    assert_contains(text, "quadratic");
    assert_contains(text, "mark: attention");
    assert_equal(assert_parts_fit("--sizes 32,100 --predict 4096 32.db 100.db", "", "8GiB",
                                  "transformer", "4096"),
                 2);
}

// Above 150 pixels, the sums for the biases' gradients take scratch memory.
Test(fit, matches_blocks_though_a_kernel_needs_scratch_only_at_the_larger_size) {
    const int PIXELS[] = {100, 200, 1120};
    for (size_t i = 0; i < COUNT_OF(PIXELS); i++) {
        record("", with_torch(format("iou_meter.py fixed 6 %d", PIXELS[i])));
        output_of(format("mv trace.db %d.db", PIXELS[i]));
    }
    json_t *real = parse(output_of(ANALYZER "report --json 1120.db"));
    json_t *root =
        parse(output_of(ANALYZER "fit --json --sizes 100,200 --predict 1120 100.db 200.db"));
    assert_near(number_at(root, "peak_allocated"), number_at(real, "memory.peak_allocated"), 0.02);
}

Test(fit, warns_where_the_size_changes_how_many_blocks_there_are) {
    record_sizes("", "recurrent", "20,40");
    json_t *root = parse(output_of(ANALYZER "fit --json --sizes 20,40 --predict 400 20.db 40.db"));
    cr_assert_str_eq(text_at(root, "method"), "peaks");
    assert_contains(text_at(root, "warnings.0"), "do not make the same blocks");
}
