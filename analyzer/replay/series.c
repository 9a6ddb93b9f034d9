#include "analyzer/replay/series.h"

#include "analyzer/support/containers.h"

void windows_start_step(struct windows *windows, uint64_t time_ns) {
    windows->steps_each = MAX(windows->steps_each, 1);
    if (windows->steps++ % windows->steps_each)
        return;
    if (windows->count == MAX_WINDOWS) {
        windows->count /= 2;
        windows->steps_each *= 2;
        windows->doublings++;
        for (uint32_t i = 0; i < windows->count; i++)
            windows->start_ns[i] = windows->start_ns[2 * (size_t)i];
    }
    windows->start_ns[windows->count++] = time_ns;
}

void windows_start_steps(struct windows *windows, uint64_t count, uint64_t from_ns,
                         uint64_t to_ns) {
    for (uint64_t done = 0; done < count;) {
        done++;
        windows_start_step(windows, from_ns + (uint64_t)((double)(to_ns - from_ns) * (double)done /
                                                         (double)count));
        uint64_t into_window = windows->steps % windows->steps_each;
        uint64_t quiet = into_window ? MIN(windows->steps_each - into_window, count - done) : 0;
        windows->steps += quiet;
        done += quiet;
    }
}

void series_deinit(struct series *series) {
    free(series->floors);
}

// A series is brought up to date only when it is touched, since most are idle most of the time.
static void catch_up(struct series *series, const struct windows *windows) {
    for (; series->doublings < windows->doublings; series->doublings++) {
        if (series->count % 2)
            series->floors[series->count++] = series->level;
        series->count /= 2;
        for (size_t i = 0; i < series->count; i++)
            series->floors[i] = MIN(series->floors[2 * i], series->floors[2 * i + 1]);
    }
    while (series->count < windows->count)
        series->floors[series->count++] = series->level;
}

void series_set(struct series *series, const struct windows *windows, uint64_t level) {
    if (windows->has_ended)
        return;
    if (windows->count) {
        series->floors = series->floors ?: zeroed_array(MAX_WINDOWS, sizeof *series->floors);
        catch_up(series, windows);
        series->floors[series->count - 1] = MIN(series->floors[series->count - 1], level);
    }
    series->level = level;
}

uint32_t series_floors(const struct series *series, const struct windows *windows,
                       uint64_t floors[MAX_WINDOWS]) {
    struct series copy = *series;
    copy.floors = floors;
    if (series->floors)
        memcpy(floors, series->floors, series->count * sizeof *floors);
    catch_up(&copy, windows);
    return windows->count ? windows->count - 1 : 0;
}
