#include "analyzer/predict/scaling_curve.h"

#include <math.h>

#include "schema/basics.h"

// A size is exact, or else rounded to the pool's grain.
#define EXACT_BYTES 0.5
#define GRAIN_BYTES 512
#define LARGEST_STRIDE 256
#define FAR 1024

static double curve_at(struct curve curve, double size) {
    double side = fmax(size + curve.shift, 0);
    if (curve.stride)
        side = floor(side / curve.stride) * curve.stride;
    double bytes = curve.factor;
    for (int i = 0; i < curve.power; i++)
        bytes *= side;
    return curve.constant + bytes;
}

static struct curve pure(struct point point, int power) {
    return (struct curve){.factor = point.bytes / pow(point.size, power), .power = power};
}

static struct curve strided(struct point point, int power, int stride, bool rounds_up) {
    struct curve curve = {0, 1, rounds_up ? stride - 1 : 0, power, stride};
    curve.factor = point.bytes / curve_at(curve, point.size);
    return curve;
}

static struct curve with_constant(struct point a, struct point b, int power) {
    double factor = (b.bytes - a.bytes) / (pow(b.size, power) - pow(a.size, power));
    return (struct curve){b.bytes - factor * pow(b.size, power), factor, 0, power, 0};
}

// As with padding, or a class token.
static struct curve with_shift(struct point a, struct point b, int power) {
    double root = pow(b.bytes, 1.0 / power);
    double slope = (root - pow(a.bytes, 1.0 / power)) / (b.size - a.size);
    return (struct curve){0, pow(slope, power), root / slope - b.size, power, 0};
}

static bool passes_through(struct curve curve, const struct point *points, size_t count,
                           double tolerance) {
    for (size_t i = 0; i < count; i++)
        if (!(fabs(curve_at(curve, points[i].size) - points[i].bytes) <= tolerance))
            return false;
    return true;
}

static bool find_pure(const struct point *points, size_t count, double tolerance,
                      struct curve *curve) {
    for (int power = 0; power <= MAX_POWER; power++)
        if (passes_through(*curve = pure(points[count - 1], power), points, count, tolerance))
            return true;
    return false;
}

// Where several strides pass through the points, the fitted curve has the extremes of them too.
static bool find_strided(const struct point *points, size_t count, struct scaling_curve *fitted) {
    struct point last = points[count - 1];
    double far = FAR * last.size;
    bool is_found = false;
    for (int power = 1; power <= MAX_POWER && !is_found; power++) {
        for (int choice = 0; 2 << choice / 2 <= LARGEST_STRIDE; choice++) {
            struct curve curve = strided(last, power, 2 << choice / 2, choice % 2 == 0);
            if (!passes_through(curve, points, count, EXACT_BYTES))
                continue;
            if (!is_found)
                *fitted = (struct scaling_curve){{curve, curve, curve}};
            fitted
                ->candidates[curve_at(curve, far) < curve_at(fitted->candidates[0], far) ? 1 : 2] =
                curve;
            is_found = true;
        }
    }
    return is_found;
}

// A curve with two unknowns passes through any two points, so it takes a third to believe one.
static bool find_offset(const struct point *points, size_t count, struct curve *curve) {
    struct point first = points[0];
    struct point last = points[count - 1];
    for (int power = 1; power <= MAX_POWER && count > 2 && last.bytes > first.bytes; power++)
        if (passes_through(*curve = with_constant(first, last, power), points, count,
                           EXACT_BYTES) ||
            passes_through(*curve = with_shift(first, last, power), points, count, EXACT_BYTES))
            return true;
    return false;
}

struct scaling_curve scaling_curve_through(const struct point *points, size_t count,
                                           int usual_power) {
    struct point first = points[0];
    struct point last = points[count - 1];
    if (count == 1)
        return (struct scaling_curve){
            {pure(last, usual_power), pure(last, 0), pure(last, usual_power)}};
    struct curve exact;
    struct scaling_curve fitted;
    bool is_pure = find_pure(points, count, EXACT_BYTES, &exact);
    if (!is_pure && find_strided(points, count, &fitted))
        return fitted;
    if (is_pure || find_offset(points, count, &exact) ||
        find_pure(points, count, GRAIN_BYTES, &exact))
        return (struct scaling_curve){{exact, exact, exact}};
    // A workspace comes and goes with the algorithm that a library picks.
    if (last.bytes <= first.bytes || first.bytes <= 0)
        return (struct scaling_curve){{pure(last, 0), pure(first, 0), pure(last, usual_power)}};
    double slope = log(last.bytes / first.bytes) / log(last.size / first.size);
    int nearest = (int)fmin(fmax(round(slope), 1), MAX_POWER);
    int above = (int)fmin(fmax(ceil(slope - 0.1), 1), MAX_POWER);
    return (struct scaling_curve){{with_shift(first, last, nearest),
                                   pure(last, (int)fmin(round(slope), MAX_POWER)),
                                   with_constant(first, last, above)}};
}

double scaling_curve_at(const struct scaling_curve *fitted, double size, enum guess guess) {
    double bytes = curve_at(fitted->candidates[0], size);
    for (size_t i = 1; i < COUNT_OF(fitted->candidates) && guess != GUESS_BEST; i++)
        bytes = (guess == GUESS_LOW ? fmin : fmax)(bytes, curve_at(fitted->candidates[i], size));
    return bytes;
}
