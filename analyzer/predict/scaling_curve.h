// How one quantity grows with a run's size, from a few points.
#pragma once

#include <stddef.h>

// Attention over an image's patches grows with the fourth power of its side.
#define MAX_POWER 4

struct point {
    double size;
    double bytes;
};

// constant + factor * (size + shift) ^ power. With a stride, the sum is first rounded down to a
// multiple of it, as an image's side is by each halving.
struct curve {
    double constant;
    double factor;
    double shift;
    int power;
    int stride;
};

// The best guess first; the others are as likely as the points allow. All are the same where one
// simple curve passes through every point.
struct scaling_curve {
    struct curve candidates[3];
};

// The points are in order of size. With only one, the growth may be none or by `usual_power`.
struct scaling_curve scaling_curve_through(const struct point *points, size_t count,
                                           int usual_power);

enum guess {
    GUESS_BEST,
    GUESS_LOW,
    GUESS_HIGH
};

double scaling_curve_at(const struct scaling_curve *fitted, double size, enum guess guess);
