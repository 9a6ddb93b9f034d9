#include "analyzer/diagnose/simulation/stop_rule.h"

#include "tests/support/checks.h"

struct job {
    double step_seconds;
    double growth;   // of the peak in a second, as a share of the first
    int grows_until; // these are seconds
    int first_update;
    bool is_leaking;
};

static void assert_stops(struct job job, enum ending ending, int second) {
    struct stop_rule rule = {0};
    for (int now = 1; now <= second; now++) {
        struct progress progress = {
            now, (int64_t)(1e9 * (1 + job.growth * MIN(now, job.grows_until))),
            (int64_t)(now / job.step_seconds), job.is_leaking, now < job.first_update};
        assert_equal(stop_rule_apply(&rule, progress), now < second ? ENDING_NONE : ending);
    }
}

Test(stop_rule, waits_for_both_time_and_steps) {
    assert_stops((struct job){.step_seconds = 0.01}, ENDING_SETTLED, 11);
    assert_stops((struct job){.step_seconds = 30}, ENDING_SETTLED, 150);
}

Test(stop_rule, waits_for_an_optimizer_that_steps_late) {
    assert_stops((struct job){.step_seconds = 1, .first_update = 60}, ENDING_SETTLED, 60);
    assert_stops((struct job){.step_seconds = 1, .first_update = 1000}, ENDING_STALLED, 301);
}

Test(stop_rule, follows_a_cache_until_it_is_full_but_not_a_leak) {
    struct job job = {.step_seconds = 1, .growth = 0.01, .grows_until = 400};
    assert_stops(job, ENDING_SETTLED, 410);
    job.is_leaking = true;
    assert_stops(job, ENDING_GROWING, 20);
}

Test(stop_rule, does_not_count_the_time_before_the_card_is_used) {
    struct stop_rule rule = {0};
    for (int now = 1; now < 1000; now++)
        assert_equal(stop_rule_apply(&rule, (struct progress){.seconds = now}), ENDING_NONE);
}
