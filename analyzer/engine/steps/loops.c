#include "analyzer/engine/steps/loops.h"

// The leader is chosen again each time that the work has grown by this part.
#define CHOICE_PART 8
// And progress is noted each time that it has grown by this.
#define PROGRESS_PART 1024
// What follows the last step is a loop of its own if it is this share of the run, and as long as
// this many steps.
#define LEAST_TAIL_SHARE 0.1
#define LEAST_TAIL_STEPS 3

void loops_init(struct loops *loops, const struct summary *run) {
    loops->main.run = loops->tail.run = loops->folds.run = run;
    loops->tail_work = UINT64_MAX;
}

void loops_deinit(struct loops *loops) {
    step_finder_deinit(&loops->main);
    step_finder_deinit(&loops->tail);
    folds_deinit(&loops->folds);
    arrfree(loops->progress);
}

const struct step_start *loops_leading_starts(const struct loops *loops) {
    const struct candidate *candidate = loops->leader.candidate ?: loops->main.pieces_of_work;
    return candidate ? candidate->starts : NULL;
}

static void note_last_steps(struct loops *loops) {
    const struct step_start *starts = loops_leading_starts(loops);
    size_t count = arrlenu(starts);
    loops->step_tick = count ? starts[count - 1].tick : 0;
    loops->earlier_step_tick = count > 1 ? starts[count - 2].tick : 0;
}

static void start_step(struct loops *loops) {
    const struct candidate *leader = loops->leader.candidate;
    note_last_steps(loops);
    if (loops->tail_tick)
        step_finder_clear(&loops->tail);
    loops->tail_tick = loops->end_tick = 0;
    loops->leader_steps = leader ? leader->count : 0;
    loops->tail_work = UINT64_MAX;
    if (!leader)
        return;
    // With the last step's own length, so that a regular loop never starts the second finder.
    uint64_t usual_work =
        (leader->last_work - MIN(leader->last_work, loops->folds.work)) / leader->count;
    uint64_t recent_work = leader->last_work - MIN(leader->last_work, loops->leader_work);
    loops->tail_work = leader->last_work + 1 + MAX(usual_work, MIN(recent_work, 2 * usual_work));
    loops->leader_work = leader->last_work;
}

// Two lines or kernels of one loop are as busy as each other, and take turns to be the better.
static bool is_leaders_twin(const struct loops *loops, struct step_choice choice) {
    const struct candidate *leader = loops->leader.candidate;
    return leader && choice.candidate && choice.source == loops->leader.source &&
           choice.source >= STEPS_LINE && choice.candidate->count >= AMPLE_STEPS &&
           MAX(choice.candidate->count, leader->count) -
                   MIN(choice.candidate->count, leader->count) <=
               1;
}

static void choose_leader(struct loops *loops, uint64_t work) {
    struct step_choice choice = step_finder_choose(&loops->main);
    bool is_new = choice.candidate != loops->leader.candidate && !is_leaders_twin(loops, choice);
    loops->next_choice_work = work + work / CHOICE_PART + 1;
    loops->main.has_ample_line =
        choice.source == STEPS_LINE && choice.candidate && choice.candidate->count >= AMPLE_STEPS;
    if (choice.candidate)
        choice.candidate->has_led = true;
    if (!is_new)
        return;
    loops->leader = choice;
    loops->leaders++;
    folds_forget_steps(&loops->folds);
    start_step(loops);
}

static void add_to_tail(struct loops *loops, const struct event *event, struct position *now) {
    // Only the main loop's steps can be asked for.
    struct position quiet = {.tick = now->tick, .time_ns = now->time_ns, .work = now->work};
    loops->tail_tick = loops->tail_tick ?: now->tick;
    if (!loops->folds.is_inside)
        step_finder_add(&loops->tail, event, &quiet);
}

COLD void loops_add(struct loops *loops, const struct event *event, struct position *now) {
    const struct candidate *leader = loops->leader.candidate;
    if (now->work >= loops->next_progress_work) {
        arrput(loops->progress, ((struct step_start){now->work, now->tick, now->time_ns}));
        loops->next_progress_work = now->work + now->work / PROGRESS_PART + 1;
    }
    if (!loops->end_tick && leader && now->work > leader->last_work) {
        loops->end_tick = now->tick - 1;
        loops->end_ns = loops->main.run->duration_ns;
    }
    if (loops->folds.is_inside || event->kind == EVENT_FOLD_BEGIN) {
        folds_add_folded(&loops->folds, event, now, leader);
        loops->is_folded = true;
    } else if (event->kind != EVENT_PRESENT) {
        enum step_source certain = loops->main.certain;
        step_finder_add(&loops->main, event, now);
        if (!leader) {
            note_last_steps(loops);
        } else if (leader->count != loops->leader_steps) {
            start_step(loops);
            folds_start_step(&loops->folds);
        }
        if (now->work >= loops->next_choice_work || certain != loops->main.certain)
            choose_leader(loops, now->work);
        if (loops->is_folded)
            folds_add_whole(&loops->folds, event);
    }
    if (event->kind != EVENT_PRESENT &&
        (loops->tail_tick || (now->work >= loops->tail_work && event->kind != EVENT_FREE)))
        add_to_tail(loops, event, now);
    loops->quiet_until_work =
        loops->tail_tick ? 0 : MIN(loops->next_choice_work, loops->next_progress_work);
    if (!loops->end_tick && loops->leader.candidate)
        loops->quiet_until_work =
            MIN(loops->quiet_until_work, loops->leader.candidate->last_work + 1);
}

void loops_add_plain(struct loops *loops, const struct event *event, struct position *now) {
    if (now->work >= loops->quiet_until_work ||
        (event->kind != EVENT_FREE && now->work >= loops->tail_work) ||
        !step_finder_add_if_quiet(&loops->main, event))
        loops_add(loops, event, now);
}

uint64_t loops_leader_steps(const struct loops *loops) {
    struct step_start *starts =
        folds_fill_in(&loops->folds, loops->leader.candidate, true, loops->leader.source, 0);
    uint64_t steps = starts && loops->leader.candidate ? arrlast(starts).step : 0;
    arrfree(starts);
    return steps;
}

static const struct candidate *add_loop(const struct loops *loops, const struct step_finder *finder,
                                        struct loop loop, struct summary *summary) {
    struct step_choice choice = step_finder_choose(finder);
    if (loops->folds.all && finder == &loops->main && is_leaders_twin(loops, choice))
        choice = loops->leader;
    loop.source = choice.source;
    // What is left whole may be too short to show a loop that the folds had.
    loop.has_only_layers = choice.has_only_layers && !loops->folds.all;
    loop.starts = folds_fill_in(&loops->folds, choice.candidate ?: finder->pieces_of_work,
                                choice.candidate && choice.candidate == loops->leader.candidate,
                                choice.source, loop.first_tick);
    loop.steps = step_at(loop.starts, loop.end_tick);
    summary->loops[summary->loop_count++] = loop;
    return choice.candidate;
}

// Ends the main loop at its last step, and gives the tail's start. False if that is short.
static bool find_tail(const struct loops *loops, const struct candidate *steps, struct loop *main,
                      struct loop *tail) {
    struct step_start last = arrlast(main->starts);
    uint64_t last_work = steps->last_work;
    bool ends_as_seen = steps == loops->leader.candidate && loops->end_tick;
    FOR_EACH (fold, loops->folds.all) {
        if (fold->first_tick <= last.tick && fold->first_work >= steps->last_work) {
            last_work = fold->first_work + fold->work;
            ends_as_seen = false;
        }
    }
    uint64_t step_work = last_work / last.step;
    uint64_t work = main->run->work - MIN(main->run->work, last_work);
    if ((double)work < LEAST_TAIL_SHARE * (double)main->run->work ||
        work <= (LEAST_TAIL_STEPS + 1) * step_work)
        return false;
    main->end_work = last_work + 1;
    main->end_tick = ends_as_seen ? loops->end_tick : last.tick + 1;
    main->end_ns = ends_as_seen ? loops->end_ns : last.time_ns;
    main->steps = step_at(main->starts, main->end_tick);
    tail->first_work = main->end_work + step_work;
    tail->first_tick = MAX(loops->tail_tick, main->end_tick);
    return true;
}

const struct candidate *loops_summarize(const struct loops *loops, uint64_t end_tick,
                                        struct summary *summary) {
    FOR_EACH (mark, loops->progress)
        if (mark->step < summary->work && mark->tick < end_tick)
            arrput(summary->progress, *mark);
    arrput(summary->progress, ((struct step_start){summary->work, end_tick, summary->duration_ns}));
    struct loop whole = {.run = summary,
                         .end_work = UINT64_MAX,
                         .end_tick = end_tick,
                         .end_ns = summary->duration_ns};
    const struct candidate *steps = add_loop(loops, &loops->main, whole, summary);
    struct loop tail = whole;
    if (steps && find_tail(loops, steps, summary->loops, &tail))
        add_loop(loops, &loops->tail, tail, summary);
    summary->has_folds = loops->folds.all;
    if (loops->folds.all) {
        summary->first_folded_ns = loops->folds.all->first_ns;
        summary->last_folded_ns = arrlast(loops->folds.all).last_ns;
    }
    return steps;
}
