#include "analyzer/replay/survey.h"

#include "analyzer/support/containers.h"

// What follows the last step is a phase of its own if it is this share of the run, and as long as
// this many steps.
#define LEAST_TAIL_SHARE 0.1
#define LEAST_TAIL_STEPS 3

#define NO_TEARDOWN UINT64_MAX

struct pass {
    const struct site *sites;
    bool is_python;
    bool has_native_stacks; // on every event
    uint64_t main_thread;
    struct step_survey *steps;
    struct survey *survey;
    uint64_t first_work;
    uint64_t index;
    uint64_t work;
    uint64_t last_activity;
    uint64_t *first_release; // by stack
    uint64_t teardown;
    bool has_ended;
    bool is_folded;
};

static bool is_release(const struct event *event) {
    return event->kind == EVENT_FREE || event->kind == EVENT_UNMAP ||
           event->kind == EVENT_OBJECT_DESTROY || event->kind == EVENT_GRAPH_DESTROY;
}

// After the last piece of work come the last step's own frees, then the teardown's. The step's come
// from places that freed before. The teardown's come from new ones: in C its clean-up code, and in
// Python the main thread returning with nothing left to run.
static void follow_teardown(struct pass *pass, const struct event *event) {
    if (event->kind == EVENT_TEARDOWN) {
        pass->teardown = MIN(pass->teardown, pass->index);
        pass->has_ended = true;
    } else if (work_in(event) || (pass->is_python && event->kind == EVENT_SYNCHRONIZE)) {
        pass->last_activity = pass->index;
        pass->teardown = NO_TEARDOWN;
    } else if (is_release(event)) {
        const struct site *site = &pass->sites[event->stack];
        uint64_t *first = &pass->first_release[event->stack];
        *first = *first ?: pass->index;
        // Another thread's return ends only that thread.
        bool is_main = event->thread == pass->main_thread;
        bool is_ending = !pass->is_python || (is_main && site->has_python && !site->goes_on_after);
        // sys.exit() lets go of every frame before the interpreter starts to shut down.
        bool has_left_python = pass->is_python && event->kind == EVENT_FREE && is_main &&
                               (!event->stack || (pass->has_native_stacks && !site->has_python));
        if ((*first > pass->last_activity && is_ending) || has_left_python)
            pass->teardown = MIN(pass->teardown, pass->index);
    }
}

static void visit(void *context, const struct event *event) {
    struct pass *pass = context;
    if (event->kind == EVENT_POOL_SIZE && !pass->first_work)
        pool_sizes_add(&pass->survey->pool_sizes, event);
    pool_survey_add(&pass->survey->pools, event);
    if (pass->has_ended)
        return;
    follow_teardown(pass, event);
    pass->is_folded = is_folded_after(event, pass->is_folded);
    if (pass->work >= pass->first_work && event->kind != EVENT_PRESENT && !pass->is_folded)
        step_survey_add(pass->steps, event, pass->work);
    pass->work += work_in(event);
    pass->index++;
}

static bool has_python_frames(const struct trace *trace) {
    for (size_t i = 0; i < trace->frame_count; i++)
        if (trace->frames[i].language == LANGUAGE_PYTHON)
            return true;
    return false;
}

static bool add_phase(const struct trace *trace, const struct site *sites, uint64_t first_work,
                      struct survey *survey, struct step_choice *choice, struct error *error) {
    struct pass pass = {.sites = sites,
                        .is_python = has_python_frames(trace),
                        .has_native_stacks =
                            strcmp(trace_run_value(trace, RUN_LEVEL) ?: "", "full") == 0,
                        .main_thread = trace_pid(trace),
                        .steps = step_survey_create(trace, sites),
                        .survey = survey,
                        .first_work = first_work,
                        .first_release = zeroed_array(trace->stack_count, sizeof(uint64_t)),
                        .teardown = NO_TEARDOWN};
    bool is_read = trace_skim(trace, visit, &pass, error);
    *choice = step_survey_choose(pass.steps);
    step_survey_destroy(pass.steps);
    free(pass.first_release);
    struct phase *phase = &survey->phases[survey->phase_count++];
    *phase = (struct phase){choice->marker, first_work, UINT64_MAX, choice->has_only_layers, NULL};
    if (is_read && trace_run_value(trace, RUN_FOLDED))
        is_read = folds_find(trace, sites, choice->marker, first_work, &phase->folds, error);
    // What is left whole may be too short to show a loop that the folds had.
    phase->has_only_layers &= !phase->folds;
    FOR_EACH (fold, choice->steps ? phase->folds : NULL) {
        choice->steps += fold->steps;
        choice->last_work = MAX(choice->last_work, fold->steps ? fold->first_work + fold->work : 0);
    }
    survey->work = pass.work;
    survey->teardown = trace_lacks(trace, LACK_TEARDOWN) ? NO_TEARDOWN : pass.teardown;
    return is_read;
}

bool survey_trace(const struct trace *trace, const struct site *sites, struct survey *survey,
                  struct error *error) {
    *survey = (struct survey){0};
    pool_survey_init(&survey->pools, trace);
    struct step_choice main_loop;
    if (!add_phase(trace, sites, 0, survey, &main_loop, error))
        return false;
    if (!main_loop.steps)
        return true;
    uint64_t step_work = main_loop.last_work / main_loop.steps;
    uint64_t tail = survey->work - main_loop.last_work;
    if ((double)tail < LEAST_TAIL_SHARE * (double)survey->work ||
        tail <= (LEAST_TAIL_STEPS + 1) * step_work)
        return true;
    uint64_t loop_end = main_loop.last_work + 1;
    survey->phases[0].end_work = loop_end;
    struct step_choice tail_loop;
    return add_phase(trace, sites, loop_end + step_work, survey, &tail_loop, error);
}

void survey_deinit(struct survey *survey) {
    for (size_t i = 0; i < survey->phase_count; i++)
        folds_destroy(survey->phases[i].folds);
    pool_sizes_deinit(&survey->pool_sizes);
    pool_survey_deinit(&survey->pools);
}
