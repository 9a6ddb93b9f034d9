#include "analyzer/input/log/log_prefix.h"

#include <ctype.h>
#include <time.h>

#include "schema/basics.h"

// Later times would not fit in an event.
#define LAST_YEAR 2100

// In the pattern, 9 stands for a digit and ? for anything.
static bool matches(const char *text, const char *pattern) {
    for (; *pattern; text++, pattern++)
        if (!*text || (*pattern == '9' ? !isdigit((unsigned char)*text)
                                       : *pattern != '?' && *pattern != *text))
            return false;
    return true;
}

static int two_digits(const char *text) {
    return (text[0] - '0') * 10 + text[1] - '0';
}

static void set_day(struct calendar *calendar, int year, int month, int day) {
    if (year == calendar->year && month == calendar->month && day == calendar->day)
        return;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *calendar = (struct calendar){year, month, day, timegm(&date)};
}

// `clock` is where the hours are.
static enum clock_style read_date(const char *text, const char *clock, struct calendar *calendar) {
    if (clock - text >= 11 && matches(clock - 11, "9999-99-99?") && strchr("- ", clock[-1])) {
        int year = two_digits(clock - 11) * 100 + two_digits(clock - 9);
        if (year <= 1970 || year > LAST_YEAR)
            return CLOCK_NONE;
        set_day(calendar, year, two_digits(clock - 6), two_digits(clock - 3));
        return clock[-1] == '-' ? CLOCK_MINDSPORE : CLOCK_PYTHON;
    }
    if (clock - text < 6 || !isupper((unsigned char)clock[-6]) || !matches(clock - 5, "9999 "))
        return CLOCK_NONE;
    int month = two_digits(clock - 5);
    int year = calendar->year + (month + 6 < calendar->month) -
               (calendar->month && month > calendar->month + 6);
    set_day(calendar, MAX(MIN(year, LAST_YEAR), 1971), month, two_digits(clock - 3));
    return CLOCK_GLOG;
}

static uint64_t read_fraction(const char **text) {
    uint64_t ns = 0;
    uint64_t unit = NS_PER_SECOND;
    while ((**text == '.' || **text == ',') && isdigit((unsigned char)(*text)[1]))
        for (++*text; isdigit((unsigned char)**text); ++*text)
            ns += (uint64_t)(**text - '0') * (unit /= 10);
    return ns;
}

struct log_time log_prefix_time(const char *text, size_t size, struct calendar *calendar) {
    for (const char *colon = text + size; (colon = memrchr(text, ':', (size_t)(colon - text)));) {
        const char *clock = colon - MIN(colon - text, 5);
        struct log_time time = {.end = colon};
        if (colon - clock != 5 || clock[2] != ':' || !matches(clock, "99:99:99") ||
            !(time.style = read_date(text, clock, calendar)))
            continue;
        int64_t seconds = calendar->midnight + 3600L * two_digits(clock) +
                          60L * two_digits(clock + 3) + two_digits(clock + 6);
        time.end += 3;
        // MindSpore's Python side drops the leading zeros of its microseconds.
        bool is_sound = time.style != CLOCK_MINDSPORE || matches(time.end, ".999.999");
        time.ns = (uint64_t)seconds * NS_PER_SECOND + read_fraction(&time.end) * is_sound;
        return time;
    }
    return (struct log_time){0};
}

uint32_t log_prefix_rank(const char *text) {
    // PyTorch; torchrun --tee; mpirun --tag-output; Ray.
    static const char *const MARKS[] = {"[rank", "[default", "[1,", " pid="};
    for (size_t i = 0; i < COUNT_OF(MARKS); i++) {
        const char *mark = memmem(text, strnlen(text, 64), MARKS[i], strlen(MARKS[i]));
        char *end;
        uint32_t rank = mark ? (uint32_t)strtoul(mark + strlen(MARKS[i]), &end, 10) : 0;
        if (mark && end > mark + strlen(MARKS[i]) && *end && strchr("]),", *end))
            return rank + 1;
    }
    // srun --label.
    char *end;
    uint32_t rank = (uint32_t)strtoul(text, &end, 10);
    return end > text && starts_with(end, ": ") ? rank + 1 : 0;
}
