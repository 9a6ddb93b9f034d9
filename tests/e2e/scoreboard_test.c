#include "tests/support/job.h"

SCRATCH_SUITE(scoreboard);

Test(scoreboard, counts_wrong_findings_lines_and_false_alarms) {
    const char *board = "cuda | | workload leaky_plans {100} | growing | retained | missed |\n"
                        "cuda | | workload leak {100} | growing | retained | missed |\n"
                        "cuda | | workload streams {100} | growing | retained | |\n"
                        "cuda | | workload plans {100} | stable | | |\n"
                        "cuda | | dropout static {100} | stable | | |\n";
    write_file("board", board, strlen(board));
    struct outcome outcome = shell("\"$SOURCE/tools/bench\" diagnosis --board board --seeds 1 2");
    assert_equal(outcome.status, 1);
    assert_contains(outcome.out, "right first findings: 2 of 6 runs of 3 scenarios");
    assert_contains(outcome.out, "false alarms: 2 of 4 runs of 2 scenarios");
}
