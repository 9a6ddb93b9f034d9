#include "tests/support/job.h"

SCRATCH_SUITE(sharing);

#define ANALYZER "\"$BUILD/analyzer\" "

// The job turns its first two arguments around, so the command line does not give them away.
Test(sharing, shows_no_secret_and_none_of_the_jobs_data) {
    report_of_run("",
                  with_cold_torch("keeps_secrets.py resuPUEDAM tpmorpPUEDAM "
                                  "postgres://me:MADEUPpassword@db/x --hf_token=MADEUPtoken "
                                  "--api-key MADEUPkey"),
                  NULL);
    const char *text = output_of(ANALYZER "report trace.db");
    assert_contains(text, "sessions['MADEUPuser']");
    assert_contains(text, "MADEUPprompt");
    static const char *const SHARED[] = {
        "report --html - trace.db",   "report --json trace.db",
        "report --markdown trace.db", "summarize -o - trace.db",
        "metrics trace.db",           "timeline --svg trace.db",
        "check --json trace.db",      "diff --json trace.db trace.db"};
    for (size_t i = 0; i < COUNT_OF(SHARED); i++) {
        const char *shared = shell(format(ANALYZER "%s", SHARED[i])).out;
        const char *secret = strstr(shared, "MADEUP");
        cr_assert_gt(strlen(shared), 500, "%s", SHARED[i]);
        cr_assert(!secret, "%s: %.200s", SHARED[i], secret);
    }
    cr_assert_str_eq(text_at(report(), "findings.0.holder"), "sessions[…][…]");
    cr_assert_str_eq(output_of("for ending in json pickle folded csv sqlite db; do " ANALYZER
                               "export --redact trace.db -o shared.$ending || exit; done; "
                               "grep -l MADEUP shared.* trace.db"),
                     "trace.db\n");
}

Test(sharing, hides_what_an_earlier_summary_gives_away) {
    report_of_run("", "\"$PROGRAMS/leaky\"", NULL);
    output_of(ANALYZER "summarize -o - trace.db | sed -E 's/\"shareable\":true,//; "
                       "s/(\"command\":\")/\\1--token MADEUP -x /' >old.json");
    assert_contains(output_of(ANALYZER "report --json old.json"), "--token *** -x");
}
