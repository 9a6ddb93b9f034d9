// `simulate` follows a job to its end.
#include "tests/support/simulating.h"

SCRATCH_SUITE(loops);

static json_t *on_t4(const char *options, const char *job, int status) {
    return answer_of(format("--card T4 --no-changes %s", options), job, status);
}

static const char *plain(const char *arguments) {
    return with_cold_torch(format("late_peaks.py %s", arguments));
}

static const char *under_library(const char *arguments) {
    return with_framework("transformers", format("late_in_libraries.py %s", arguments));
}

static void assert_shortened(json_t *root, const char *words) {
    cr_assert_str_eq(text_at(root, "simulation.ending"), "finished");
    assert_equal(number_at(root, "simulation.status"), 0);
    assert_contains(dump(at(root, "simulation.shortened")), words);
    cr_assert_lt(number_at(root, "steps"), 1000);
}

#define FINDS(name, words) \
    Test(loops, find_the_peak_##name) { \
        assert_shortened(on_t4("", plain(#name " late"), 1), words); \
    }

FINDS(validation_after_a_million, "100,000 of the 1,000,000 batches of a DataLoader were read")
FINDS(by_step_count, "of its 50 rounds")
FINDS(in_one_epoch, "of its 200 rounds")
FINDS(in_a_method, "of its 100,000 rounds")
FINDS(after_accumulating, "of its 100,000 rounds")
FINDS(one_long_batch, "all 1,500 batches of a DataLoader were read, and the largest were run")
FINDS(gathers_on_the_host, "of its 20,000 rounds")

Test(loops, give_the_same_answer_on_a_busy_machine) {
    json_t *idle = on_t4("", plain("by_step_count"), 0);
    json_t *busy = parse(output_of(
        format("core=$(taskset -cp $$ | grep -o '[0-9]*$'); taskset -c $core yes >/dev/null & "
               "trap \"kill $!\" EXIT; taskset -c $core " SIMULATE "--json --card T4 -- %s",
               plain("by_step_count"))));
    cr_assert_str_eq(dump(at(busy, "need")), dump(at(idle, "need")));
    // It is sampled by the clock.
    json_object_del(at(busy, "simulation"), "host_bytes");
    json_object_del(at(idle, "simulation"), "host_bytes");
    cr_assert_str_eq(dump(at(busy, "simulation")), dump(at(idle, "simulation")));
}

Test(loops, count_growth_to_their_end_and_no_further) {
    json_t *small = on_t4("", plain("keeps_each_result"), 0);
    assert_near(number_at(small, "need.peak_allocated"), 30000 * KIB, 0.01);
    json_t *large = on_t4("", plain("keeps_each_result late"), 1);
    assert_near(number_at(large, "need.total"), 30000 * MIB, 0.01);
    assert_contains(text_at(large, "summary"), "Memory grows 1.0 MiB with each round");
}

static void assert_not_reached(const char *name, const char *words) {
    json_t *root = on_t4("", plain(name), 2);
    cr_assert(starts_with(text_at(root, "summary"), "Fits so far") &&
              json_is_null(at(root, "need.fits")));
    assert_contains(text_at(root, "summary"), words);
    assert_contains(text_at(root, "simulation.not_reached.0"),
                    format("late_peaks.py:%d spike()", marked_line("late_peaks.py", name)));
}

Test(loops, name_the_lines_that_never_ran) {
    assert_not_reached("by_the_clock", "a branch that was never taken");
    assert_not_reached("endless", "has no end");
}

Test(loops, that_have_no_end_are_answered_for_the_steps_asked) {
    json_t *root = on_t4("--steps 5000000", plain("endless"), 0);
    cr_assert_str_eq(text_at(root, "simulation.ending"), "steps");
}

Test(loops, are_run_whole_when_asked) {
    json_t *root = on_t4("--whole-loops --steps 700", plain("in_a_method"), 0);
    assert_equal(number_at(root, "steps"), 700);
}

Test(loops, do_not_take_layers_for_steps) {
    on_t4("--steps 4", plain("many_layers late"), 1);
}

Test(loops, do_not_pass_over_a_failure) {
    assert_contains(text_at(on_t4("", plain("swallows_a_failure"), 2), "summary"),
                    "Cannot tell: the job caught a RuntimeError at ");
    on_t4("", plain("tries_again"), 0);
    assert_contains(
        text_at(on_t4("", format("sh -c '\"$@\" | cat' - %s", plain("exits_in_a_step")), 2),
                "summary"),
        "a process of the job's failed, with status 3");
}

Test(loops, do_not_fit_on_a_recording_that_broke_off) {
    const char *job =
        "sh -c 'ulimit -f 64; trap \"\" XFSZ; exec \"$PROGRAMS/dropout\" fixed 200000'";
    struct outcome outcome = shell(format(SIMULATE "--json --card T4 -- %s", job));
    assert_equal(outcome.status, 2);
    assert_lacks(outcome.out, "Fits");
}

Test(loops, of_trainer_still_evaluate_and_save) {
    assert_shortened(on_t4("", under_library("trainer late"), 1), "transformers/trainer.py");
    assert_contains(simulated_output, "evaluated at 30000\n");
    assert_contains(simulated_output, "saved at 45000\n");
    assert_contains(simulated_output, "ended at 100000\n");
}

Test(loops, of_lightning_still_validate) {
    skip_unless_all();
    assert_shortened(on_t4("", under_library("lightning late"), 1), "training_epoch_loop.py");
    assert_contains(simulated_output, "evaluated at 15000\n");
    assert_contains(simulated_output, "ended at 600000\n");
}

Test(loops, of_a_diffusion_pipeline_lead_on_to_what_follows) {
    skip_unless_all();
    assert_shortened(on_t4("", under_library("diffusion late"), 1), "of its 1,000 rounds");
}

Test(loops, of_a_generation_reach_its_longest_cache) {
    skip_unless_all();
    json_t *shortened = on_t4("", under_library("generation"), 0);
    assert_shortened(shortened, "generate() ran 8 of its 300 rounds");
    assert_contains(simulated_output, "308 tokens");
    assert_near(
        number_at(shortened, "need.peak_allocated"),
        number_at(on_t4("--whole-loops", under_library("generation"), 0), "need.peak_allocated"),
        0.002);
}

static void assert_finds_the_cards_batch(const char *name) {
    skip_unless_all();
    const char *job = under_library(name);
    const char *found = output_of(
        format("\"$BUILD/simgpu\" --card A100-80GB --capacity 2GiB -- %s | grep ^found", job));
    json_t *root = answer_of("--memory 2GiB", job, 0);
    assert_contains(simulated_output, found);
    assert_contains(dump(at(root, "simulation.assumptions")), "looks for a batch size");
    assert_contains(dump(at(root, "notices")), "carried on after");
}

Test(loops, of_trainer_that_look_for_a_batch_size_run_out_as_on_the_card) {
    assert_finds_the_cards_batch("trainer_finds_its_batch");
}

Test(loops, of_lightning_that_look_for_a_batch_size_run_out_as_on_the_card) {
    assert_finds_the_cards_batch("lightning_finds_its_batch");
}

// This much needs no PyTorch, so it is tried on every Python that there is.
Test(loops, have_their_iterator_found_and_replaced) {
    output_of("for python in $(\"$SOURCE/tests/support/pythons\"); do "
              "PYTHONPATH=\"$SOURCE/simulator/python/_simgpu/loops\" \"$python\" -B "
              "\"$SOURCE/tests/support/swap_iterators.py\" || exit; done");
}
