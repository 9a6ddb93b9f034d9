#include "analyzer/input/common/wall_clock.h"

#include <ctype.h>
#include <math.h>
#include <time.h>

#include "analyzer/base/containers.h"
#include "schema/tables.h"

#define DAY_NS (86400 * (int64_t)NS_PER_SECOND)
#define NO_DATE INT64_MIN
#define MOST_DAYS 36500
// A larger number is milliseconds since 1970.
#define MOST_SECONDS 1e11

static bool is_digit(char letter) {
    return isdigit((unsigned char)letter);
}

static const char *find_time_of_day(const char *text) {
    for (const char *colon = text; (colon = strchr(colon, ':')); colon++)
        if (colon > text && is_digit(colon[-1]) && is_digit(colon[1]) && is_digit(colon[2]))
            return colon - 1 - (colon > text + 1 && is_digit(colon[-2]));
    return NULL;
}

bool has_time_of_day(const char *text) {
    return find_time_of_day(text);
}

static double take_number(const char **at) {
    double number = 0;
    for (; is_digit(**at); ++*at)
        number = number * 10 + (**at - '0');
    return number;
}

static double take_decimal(const char **at) {
    double number = take_number(at);
    if ((**at != '.' && **at != ',') || !is_digit((*at)[1]))
        return number;
    for (double unit = 1; is_digit(*++*at);)
        number += (**at - '0') * (unit /= 10);
    return number;
}

// Takes a zone after it too, which is left out of account.
static int64_t take_time_of_day(const char **at) {
    double hours = take_number(at);
    ++*at;
    double seconds = 60 * take_number(at);
    if (**at == ':') {
        ++*at;
        seconds += take_decimal(at);
    }
    const char *after = *at + strspn(*at, " ");
    if (strncasecmp(after, "am", 2) == 0 || strncasecmp(after, "pm", 2) == 0)
        hours = fmod(hours, 12) + (tolower((unsigned char)*after) == 'p' ? 12 : 0);
    if (*after == '+' || *after == '-')
        *at = after + 1 + strspn(after + 1, "0123456789:");
    return (int64_t)(fmin(hours * 3600 + seconds, 86400) * 1e6 + 0.5) * 1000;
}

static int month_named(const char *text) {
    static const char NAMES[] = "janfebmaraprmayjunjulaugsepoctnovdec";
    for (size_t month = 0; month < 12; month++)
        if (strncasecmp(text, NAMES + 3 * month, 3) == 0)
            return (int)month + 1;
    return 0;
}

static int64_t day_number(double year, double month, double day) {
    if (year > 9999 || month < 1 || month > 12 || day < 1 || day > 31)
        return NO_DATE;
    struct tm date = {.tm_year = (int)year - (year < 100 ? -100 : 1900),
                      .tm_mon = (int)month - 1,
                      .tm_mday = (int)day};
    return timegm(&date) / 86400;
}

static void find_days(const double parts[3], size_t count, int month, int64_t days[2]) {
    double first = parts[0];
    days[0] = days[1] = NO_DATE;
    if (month && count)
        days[0] =
            first > 31 ? day_number(first, month, parts[1]) : day_number(parts[1], month, first);
    else if (count == 1)
        days[0] = day_number(floor(first / 10000), fmod(floor(first / 100), 100), fmod(first, 100));
    else if (count == 3 && first > 31)
        days[0] = day_number(first, parts[1], parts[2]);
    else if (count == 3)
        for (size_t i = 0; i < 2; i++)
            days[i] = day_number(parts[2], parts[1 - i], parts[i]);
}

static bool parse(const char *text, struct wall_clock *now) {
    const char *time = find_time_of_day(text);
    if (!time) {
        const char *at = text + strspn(text, " ");
        bool is_number = is_digit(*at);
        double seconds = take_decimal(&at);
        seconds = fmin(seconds > MOST_SECONDS ? seconds / 1000 : seconds, MOST_SECONDS);
        now->days[0] = now->days[1] = (int64_t)(seconds / 86400);
        now->ns_of_day = (int64_t)(fmod(seconds, 86400) * 1e6) * 1000;
        return is_number && !strpbrk(at, "0123456789");
    }
    double parts[3] = {0};
    size_t count = 0;
    int month = 0;
    for (const char *at = text; *at;) {
        if (at == time)
            now->ns_of_day = take_time_of_day(&at);
        else if (is_digit(*at) && count < 3)
            parts[count++] = take_number(&at);
        else
            month = month_named(at++) ?: month;
    }
    find_days(parts, count, month, now->days);
    return true;
}

bool wall_clock_set(struct wall_clock *clock, const char *text) {
    struct wall_clock now = {.has_started = true, .elapsed_ns = clock->elapsed_ns};
    if (!parse(text, &now))
        return false;
    now.has_fractions = strrchr(text, ':') && strpbrk(strrchr(text, ':'), ".,");
    int64_t days = INT64_MAX;
    for (size_t i = 0; i < 2; i++)
        if (now.days[i] != NO_DATE && clock->days[i] != NO_DATE)
            days =
                MIN(days, now.days[i] < clock->days[i] ? MOST_DAYS : now.days[i] - clock->days[i]);
    int64_t passed = now.ns_of_day - clock->ns_of_day;
    if (days == INT64_MAX)
        days = passed < -DAY_NS / 2;
    if (clock->has_started && days < MOST_DAYS)
        now.elapsed_ns =
            MIN(now.elapsed_ns + (uint64_t)MAX(days * DAY_NS + passed, 0), TRACE_MAX_NS);
    *clock = now;
    return true;
}
