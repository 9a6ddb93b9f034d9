#include "tests/support/reading.h"

SCRATCH_SUITE(smi);

#define ROWS 50

// A row a minute from 23:30, through midnight, with 10 MiB more in each. In `row`, the numbers are
// the day, the hour, the minute and the MiB in use.
static const char *log_of(const char *start, const char *row) {
    const char *text = start;
    for (int i = 0; i < ROWS; i++)
        text = format("%s%s", text,
                      format(row, 3 + (i >= 30), i < 30 ? 23 : 0, (30 + i) % 60, 2000 + 10 * i));
    return text;
}

#define HEADING "timestamp, index, memory.used [MiB], memory.total [MiB]\n"
#define PLAIN "2026/01/%02d %02d:%02d:00.000, 0, %d MiB, 8000 MiB\n"

Test(smi, reads_the_same_however_it_was_saved) {
    const char *const SPELLINGS[][2] = {
        {HEADING, PLAIN},
        {"", PLAIN},
        {"", "2026/01/%02d %02d:%02d:00.000, 0, 97, %d, 8000, 33.09\n"},
        {"\xef\xbb\xbfMemory of run 3\n\n" HEADING, PLAIN "\n"},
        {"", HEADING PLAIN},
        {HEADING, "2026/01/%1$02d %2$02d:%3$02d:00.000, 0, %4$d MiB, 8000 MiB\n"
                  "2026/01/%1$02d %2$02d:%3$02d:00.000, 0, [N/A], [N/A]\n"},
        {"timestamp;power.draw [W];memory.used [MiB];memory.total [MiB]\r\n",
         "%02d.01.2026 %02d:%02d:00,000;33,09;%d,0;8.000\r\n"},
        {"memory.total [MiB], memory.used [MiB],timestamp\n",
         "8000, %4$d,2026/01/%1$02d %2$02d:%3$02d:00\n"},
        {"Run three,,,\n", PLAIN},
        {"Date,Time,Memory Max,Memory Used\n", "01-%02d-2026,%02d:%02d:00,8000,%d\n"},
        {"\"time\"\t\"memory.used [MiB]\"\t\"memory.total [MiB]\"\n",
         "\"2026-01-%02dT%02d:%02d:00+02:00\"\t\"%d\"\t\"8,000\"\n"},
        {"timestamp,memory.used,memory.total\n", "Sat Jan %d %02d:%02d:00 2026,%d,8000\n"},
        {"", "Sat Jan %2d %02d:%02d:00 2026\n+-----+\n| Fan  Temp  Perf |  Memory-Usage |\n"
             "|   0  Tesla T4      On  | 00000000:00:04.0 Off |\n"
             "| N/A   30C    P0    50W /  70W |  %dMiB /  8000MiB |\n+-----+\n| Processes:  |\n"
             "|    0   N/A  N/A   123   C   python   77MiB |\n"},
    };
    for (size_t i = 0; i < COUNT_OF(SPELLINGS); i++) {
        const struct report *report = read_text(log_of(SPELLINGS[i][0], SPELLINGS[i][1]));
        cr_assert_eq(report->verdict, VERDICT_GROWING, "%zu: %s", i, report->headline);
        assert_equal(arrlen(report->devices), 1);
        assert_equal(report->devices->capacity, 8000 * MIB);
        assert_equal(report->memory.peak_reserved, 2490 * MIB);
        assert_equal(report->memory.peak_allocated, UNKNOWN);
        assert_equal(report->seconds, 60 * (ROWS - 1));
        assert_near(report->growth.per_second, 10.0 * MIB / 60, 0.03);
    }
}

Test(smi, names_the_card_that_grows_in_dmon) {
    const struct report *report = read_text(log_of(
        "#Date       Time        gpu     fb   bar1\n#YYYYMMDD   HH:MM:SS    Idx     MB     MB\n",
        " 202601%1$02d   %2$02d:%3$02d:00      0   7000      4\n"
        " 202601%1$02d   %2$02d:%3$02d:00      1   %4$d      4\n"));
    assert_contains(report->headline, "GPU 1 grows");
    assert_equal(report->memory.final_reserved, 9490 * MIB);
}

Test(smi, a_job_that_starts_wavers_and_ends_is_stable) {
    const char *text = "time, memory.used [MiB]\n";
    uint64_t seed = 1;
    for (int i = 0; i < 400; i++) {
        uint64_t used =
            i < 20 || i > 380 ? 300 : MIN(500 * (i - 19), 9000) + next_random(&seed) % 200;
        text = format("%s%d, %d\n", text, i, (int)used);
    }
    assert_equal(read_text(text)->verdict, VERDICT_STABLE);
}

Test(smi, a_short_log_is_inconclusive_and_a_cut_line_is_left_out) {
    const struct report *report =
        read_text("time, memory.used\n10:00:00, 2000\n10:00:01, 3000\n10:00:02, 4");
    assert_equal(report->verdict, VERDICT_INCONCLUSIVE);
    assert_equal(report->memory.final_reserved, 3000 * MIB);
    assert_contains(notices_of(report), "cut short");
}

Test(smi, says_what_is_ambiguous_or_missing) {
    const char *text = "2000 MiB, 6000 MiB, 8000 MiB\n3000 MiB, 5000 MiB, 8000 MiB\n";
    assert_refused(text, strlen(text), "column 1 or column 2 could be");
    text = "# gpu   pwr    sm   mem\n    0    43     0     0\n";
    assert_refused(text, strlen(text), "dmon -s m");
}
