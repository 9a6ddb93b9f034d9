#include "analyzer/predict/scaling.h"

#include <math.h>

#include "analyzer/allocator/trials.h"
#include "analyzer/predict/kinship.h"
#include "analyzer/support/containers.h"

// No card has this much, and sums of such sizes do not wrap.
#define LARGEST_BLOCK_BYTES 0x1p43

struct lesson {
    const struct sized_run *runs;
    size_t pattern;
    struct kin **kinships; // by run
    struct known_law {
        uint64_t key; // a hash of its points
        uint32_t value;
    } * known;
    struct point *points;
    double bytes_by_power[MAX_POWER + 1];
};

// The `rank`th block of the kin in each run that has so many. Returns their hash.
static uint64_t gather_points(struct lesson *lesson, uint64_t key, size_t rank) {
    uint64_t hash = 0;
    arrfree(lesson->points);
    for (size_t run = 0; run < arrlenu(lesson->runs); run++) {
        const struct kin *kin =
            lesson->kinships[run] ? hmgetp_null(lesson->kinships[run], key) : NULL;
        if (!kin || rank >= arrlenu(kin->entries))
            continue;
        uint64_t bytes =
            lesson->runs[run].stock->inventories.history[kin->entries[rank]].requested_bytes;
        arrput(lesson->points, ((struct point){lesson->runs[run].size, (double)bytes}));
        hash = hash_with(hash_with(hash, run), bytes);
    }
    return hash;
}

static uint32_t learn_law(struct lesson *lesson, struct scaling *scaling, uint64_t hash,
                          int usual_power) {
    if (hmgeti(lesson->known, hash) < 0) {
        hmput(lesson->known, hash, (uint32_t)arrlenu(scaling->laws));
        arrput(scaling->laws, law_through(lesson->points, arrlenu(lesson->points), usual_power));
        arrput(scaling->is_matched, arrlen(lesson->points) > 1);
    }
    return hmget(lesson->known, hash);
}

// A block of a step that the other runs did not reach grows as its like did in an earlier one.
static void learn_kin(struct lesson *lesson, struct scaling *scaling, const struct kin *kin,
                      int usual_power) {
    struct {
        uint64_t key;
        struct precedent {
            uint32_t law;
            size_t points;
        } value;
    } *by_bytes = NULL;
    for (size_t rank = 0; rank < arrlenu(kin->entries); rank++) {
        uint64_t bytes = scaling->schedule.entries[kin->entries[rank]].requested_bytes;
        uint64_t hash = gather_points(lesson, kin->key, rank);
        struct precedent precedent = hmget(by_bytes, bytes);
        if (arrlenu(lesson->points) >= precedent.points) {
            precedent = (struct precedent){learn_law(lesson, scaling, hash, usual_power),
                                           arrlenu(lesson->points)};
            hmput(by_bytes, bytes, precedent);
        }
        scaling->law_of_entry[kin->entries[rank]] = precedent.law;
        if (precedent.points > 1 && scaling->laws)
            lesson->bytes_by_power[scaling->laws[precedent.law].curves[0].power] += (double)bytes;
    }
    hmfree(by_bytes);
}

static void learn(struct lesson *lesson, struct scaling *scaling, int usual_power) {
    hmfree(lesson->known);
    arrfree(scaling->laws);
    arrfree(scaling->is_matched);
    const struct kin *kinship = lesson->kinships[lesson->pattern];
    for (ptrdiff_t i = 0; i < hmlen(kinship); i++)
        learn_kin(lesson, scaling, &kinship[i], usual_power);
}

struct scaling scaling_of(const struct sized_run *runs, size_t pattern) {
    const struct entry *history = runs[pattern].stock->inventories.history;
    struct scaling scaling = {.schedule = schedule_of(history),
                              .settings = recorded_settings(runs[pattern].stock, history->device),
                              .law_of_entry = zeroed_array(arrlenu(history), sizeof(uint32_t))};
    AUTO_FREE struct kin **kinships = zeroed_array(arrlenu(runs), sizeof *kinships);
    struct lesson lesson = {.runs = runs, .pattern = pattern, .kinships = kinships};
    FOR_EACH (run, runs) {
        struct schedule schedule = schedule_of(run->stock->inventories.history);
        kinships[run - runs] = kinship_of(run->stock, &schedule);
        arrfree(schedule.moves);
    }
    // Once to see how most blocks grow, and again to apply that to those with no match.
    learn(&lesson, &scaling, 0);
    int usual_power = 1;
    for (int power = 2; power <= MAX_POWER; power++)
        usual_power =
            lesson.bytes_by_power[power] > lesson.bytes_by_power[usual_power] ? power : usual_power;
    learn(&lesson, &scaling, usual_power);

    for (size_t run = 0; run < arrlenu(runs); run++)
        kinship_destroy(kinships[run]);
    arrfree(lesson.points);
    hmfree(lesson.known);
    return scaling;
}

void scaling_deinit(struct scaling *scaling) {
    arrfree(scaling->schedule.moves);
    arrfree(scaling->laws);
    arrfree(scaling->is_matched);
    free(scaling->law_of_entry);
}

uint64_t scaling_bytes(const struct scaling *scaling, uint32_t entry, double size,
                       enum guess guess) {
    double bytes = law_at(&scaling->laws[scaling->law_of_entry[entry]], size, guess);
    return (uint64_t)llround(fmin(fmax(bytes, 1), LARGEST_BLOCK_BYTES));
}

struct demand scaling_play(const struct scaling *scaling, double size, enum guess guess,
                           uint64_t room) {
    size_t count = arrlenu(scaling->schedule.entries);
    AUTO_FREE uint64_t *bytes = zeroed_array(count, sizeof *bytes);
    for (uint32_t i = 0; i < count; i++)
        bytes[i] = scaling_bytes(scaling, i, size, guess);
    return schedule_play(&scaling->schedule, bytes, scaling->settings, room);
}
