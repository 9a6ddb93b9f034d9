#include "analyzer/diagnose/simulation/stop_rule.h"

// A peak that is higher by less than this is the same peak.
#define NEW_PEAK_SHARE 0.001
#define SETTLED_SECONDS 10
#define SETTLED_STEPS 5
#define LEAKING_SECONDS 20
#define STALLED_SECONDS 300

enum ending stop_rule_apply(struct stop_rule *rule, struct progress now) {
    if (!rule->at_peak.peak || (double)now.peak > (1 + NEW_PEAK_SHARE) * (double)rule->at_peak.peak)
        rule->at_peak = now;
    // The steps are counted anew when a better mark of them is found.
    if (now.steps < rule->at_peak.steps)
        rule->at_peak.steps = now.steps;
    if (!now.is_leaking)
        rule->before_leak = now;
    double quiet_seconds = now.seconds - rule->at_peak.seconds;
    if (quiet_seconds >= STALLED_SECONDS)
        return ENDING_STALLED;
    if (now.awaits_update)
        return ENDING_NONE;
    if (quiet_seconds >= SETTLED_SECONDS && now.steps - rule->at_peak.steps >= SETTLED_STEPS)
        return ENDING_SETTLED;
    return now.seconds - rule->before_leak.seconds >= LEAKING_SECONDS ? ENDING_GROWING
                                                                      : ENDING_NONE;
}
