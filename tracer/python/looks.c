#include "tracer/python/looks.h"

#include <stdatomic.h>

#include "schema/basics.h"
#include "schema/tables.h"
#include "tracer/python/helper.h"
#include "tracer/stacks/python.h"

// Each stretch is this part of the run so far, so the last look sees most of a steady leak.
#define STRETCH_PART 4
#define SHORTEST_STRETCH 16
// A job may never leave those places, so after this many tries it waits one event more.
#define TRIES_PER_DELAY 8

// There our code would be traced or compiled, or could meet a graph that is being freed.
static const char *const UNSAFE_PLACES[] = {
    "/torch/_dynamo/",     "/torch/_inductor/", "/torch/_functorch/",
    "/torch/fx/",          "/torch/jit/_trace", "/torch/autograd/__init__.py",
    "/torch/_subclasses/", "<frozen importlib", (HELPER_FILE_PREFIX "looks.py"),
};

static _Atomic bool is_started;
static _Atomic bool is_due;
static _Atomic bool is_pending;

// Threads may lose each other's updates of these, which at worst moves a look.
#define GET(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define SET(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)
static _Atomic int64_t level;
static _Atomic int64_t blocks;
static _Atomic int64_t many_blocks;
static _Atomic int64_t lowest;
static _Atomic int64_t lowest_before;
static _Atomic uint64_t changes;
static _Atomic uint64_t stretch_end;
static _Atomic uint64_t next_try;

void looks_start(void) {
    is_started = true;
}

static int look(void *unused) {
    (void)unused;
    static uint64_t tries;
    int result = 0;
    if (python_is_inside(UNSAFE_PLACES, COUNT_OF(UNSAFE_PLACES))) {
        SET(next_try, GET(changes) + ++tries / TRIES_PER_DELAY);
    } else {
        tries = 0;
        is_due = false;
        result = helper_call("look", true);
    }
    is_pending = false;
    return result;
}

static void offer_look(void) {
    if (is_started && python_is_present() && !atomic_exchange(&is_pending, true) &&
        !helper_call_soon(look))
        is_pending = false;
}

void looks_ask(void) {
    is_due = true;
    offer_look();
}

void looks_follow(int64_t change) {
    int64_t now = GET(level) + change;
    uint64_t count = GET(changes) + 1;
    SET(level, now);
    SET(blocks, GET(blocks) + (change > 0 ? 1 : -1));
    SET(changes, count);
    if (now < GET(lowest))
        SET(lowest, now);
    // A leak that starts late may be over before a whole stretch has seen it.
    if (GET(blocks) >= GET(many_blocks)) {
        SET(many_blocks, GET(blocks) + MAX(GET(blocks) / STRETCH_PART, SHORTEST_STRETCH));
        is_due = true;
    }
    if (count >= GET(stretch_end)) {
        if (GET(lowest) > GET(lowest_before))
            is_due = true;
        SET(lowest_before, GET(lowest));
        SET(lowest, now);
        SET(stretch_end, count + MAX(count / STRETCH_PART, SHORTEST_STRETCH));
    }
    if (GET(is_due) && !GET(is_pending) && count >= GET(next_try))
        offer_look();
}

int64_t looks_live_blocks(void) {
    return GET(blocks);
}
