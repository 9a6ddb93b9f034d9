#include "analyzer/predict/scaling.h"

#include <math.h>

#include "analyzer/base/containers.h"
#include "analyzer/predict/allocator/trials.h"
#include "analyzer/predict/matching.h"

// No card has this much, and sums of such sizes do not wrap.
#define LARGEST_BLOCK_BYTES 0x1p43

// Between two runs of one program, in the share of their operations that only one has.
#define MOST_DIFFERENCE 0.1

struct fitting {
    const struct sized_run *runs;
    size_t pattern;
    struct match **matches_by_run; // by run
    struct known_curve {
        uint64_t key; // a hash of its points
        uint32_t value;
    } * known;
    struct point *points;
    double bytes_by_power[MAX_POWER + 1];
};

// The block at this place of the match, in each run that has one. Returns their hash.
static uint64_t gather_points(struct fitting *fitting, uint64_t key, size_t pass, size_t place) {
    uint64_t hash = 0;
    arrfree(fitting->points);
    for (size_t run = 0; run < arrlenu(fitting->runs); run++) {
        const struct match *match =
            fitting->matches_by_run[run] ? hmgetp_null(fitting->matches_by_run[run], key) : NULL;
        const uint32_t *block = match ? match_block(match, pass, place) : NULL;
        if (!block)
            continue;
        uint64_t bytes = fitting->runs[run].summary->history[*block].requested_bytes;
        arrput(fitting->points, ((struct point){fitting->runs[run].size, (double)bytes}));
        hash = hash_with(hash_with(hash, run), bytes);
    }
    return hash;
}

static uint32_t learn_curve(struct fitting *fitting, struct scaling *scaling, uint64_t hash,
                            int usual_power) {
    if (hmgeti(fitting->known, hash) < 0) {
        hmput(fitting->known, hash, (uint32_t)arrlenu(scaling->curves));
        arrput(scaling->curves,
               scaling_curve_through(fitting->points, arrlenu(fitting->points), usual_power));
        arrput(scaling->is_matched, arrlen(fitting->points) > 1);
    }
    return hmget(fitting->known, hash);
}

// A block of a step that the other runs did not reach grows as its like did in an earlier one.
static void learn_match(struct fitting *fitting, struct scaling *scaling, const struct match *match,
                        int usual_power) {
    struct {
        uint64_t key;
        struct precedent {
            uint32_t curve;
            size_t points;
        } value;
    } *by_bytes = NULL;
    for (size_t rank = 0, pass = 0; rank < arrlenu(match->blocks); rank++) {
        pass += pass + 1 < arrlenu(match->starts) && rank == match->starts[pass + 1];
        uint64_t bytes = scaling->schedule.blocks[match->blocks[rank]].requested_bytes;
        uint64_t hash = gather_points(fitting, match->key, pass, rank - match->starts[pass]);
        struct precedent precedent = hmget(by_bytes, bytes);
        if (arrlenu(fitting->points) >= precedent.points) {
            precedent = (struct precedent){learn_curve(fitting, scaling, hash, usual_power),
                                           arrlenu(fitting->points)};
            hmput(by_bytes, bytes, precedent);
        }
        scaling->curve_of_block[match->blocks[rank]] = precedent.curve;
        if (precedent.points > 1 && scaling->curves)
            fitting->bytes_by_power[scaling->curves[precedent.curve].candidates[0].power] +=
                (double)bytes;
    }
    hmfree(by_bytes);
}

static void learn(struct fitting *fitting, struct scaling *scaling, int usual_power) {
    hmfree(fitting->known);
    arrfree(scaling->curves);
    arrfree(scaling->is_matched);
    const struct match *matches = fitting->matches_by_run[fitting->pattern];
    for (ptrdiff_t i = 0; i < hmlen(matches); i++)
        learn_match(fitting, scaling, &matches[i], usual_power);
}

static struct match **match_runs(const struct sized_run *runs) {
    const struct summary **summaries = NULL;
    FOR_EACH (run, runs)
        arrput(summaries, run->summary);
    struct moved_function *moved = find_moved_functions(summaries);
    struct match **matches = zeroed_array(arrlenu(runs), sizeof *matches);
    FOR_EACH (run, runs)
        matches[run - runs] = matches_of(run->summary, moved);
    hmfree(moved);
    arrfree(summaries);
    return matches;
}

ptrdiff_t scaling_odd_run(const struct sized_run *runs) {
    AUTO_FREE struct match **matches = match_runs(runs);
    ptrdiff_t odd = -1;
    for (ptrdiff_t run = 0; arrlen(runs) > 2 && run < arrlen(runs); run++) {
        bool is_odd = !runs[run].summary->failures.is_pending;
        for (ptrdiff_t a = 0; a < arrlen(runs); a++)
            for (ptrdiff_t b = 0; b < a; b++)
                is_odd &= (matches_difference(matches[a], matches[b]) > MOST_DIFFERENCE) ==
                          (a == run || b == run);
        odd = is_odd ? run : odd;
    }
    FOR_EACH (run, runs)
        matches_destroy(matches[run - runs]);
    return odd;
}

struct scaling scaling_of(const struct sized_run *runs, size_t pattern) {
    const struct block *history = runs[pattern].summary->history;
    struct scaling scaling = {.schedule = schedule_of(history),
                              .settings = recorded_settings(runs[pattern].summary, history->device),
                              .curve_of_block = zeroed_array(arrlenu(history), sizeof(uint32_t))};
    AUTO_FREE struct match **matches_by_run = match_runs(runs);
    struct fitting fitting = {.runs = runs, .pattern = pattern, .matches_by_run = matches_by_run};
    // Once to see how most blocks grow, and again to apply that to those with no match.
    learn(&fitting, &scaling, 0);
    int usual_power = 1;
    for (int power = 2; power <= MAX_POWER; power++)
        usual_power = fitting.bytes_by_power[power] > fitting.bytes_by_power[usual_power]
                          ? power
                          : usual_power;
    learn(&fitting, &scaling, usual_power);

    for (size_t run = 0; run < arrlenu(runs); run++)
        matches_destroy(matches_by_run[run]);
    arrfree(fitting.points);
    hmfree(fitting.known);
    return scaling;
}

void scaling_deinit(struct scaling *scaling) {
    arrfree(scaling->schedule.moves);
    arrfree(scaling->curves);
    arrfree(scaling->is_matched);
    free(scaling->curve_of_block);
}

uint64_t scaling_bytes(const struct scaling *scaling, uint32_t block, double size,
                       enum guess guess) {
    double bytes = scaling_curve_at(&scaling->curves[scaling->curve_of_block[block]], size, guess);
    return (uint64_t)llround(fmin(fmax(bytes, 1), LARGEST_BLOCK_BYTES));
}

struct demand scaling_play(const struct scaling *scaling, double size, enum guess guess,
                           uint64_t room) {
    size_t count = arrlenu(scaling->schedule.blocks);
    AUTO_FREE uint64_t *bytes = zeroed_array(count, sizeof *bytes);
    for (uint32_t i = 0; i < count; i++)
        bytes[i] = scaling_bytes(scaling, i, size, guess);
    return schedule_play(&scaling->schedule, bytes, scaling->settings, room);
}
