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

Test(smi, the_last_process_counts_if_its_row_is_whole) {
    const char *rows = "timestamp, pid, used_gpu_memory [MiB]\n"
                       "2026/01/03 10:00:00.000, 7, 2000 MiB\n2026/01/03 10:00:00.000, 8, 900 MiB\n"
                       "2026/01/03 10:00:05.000, 7, 2100 MiB\n2026/01/03 10:00:05.000, 8, 9";
    assert_equal(read_text(format("%s00 MiB", rows))->memory.final_reserved, 3000 * MIB);
    assert_equal(read_text(rows)->memory.final_reserved, 2900 * MIB);
}

Test(smi, says_what_is_ambiguous_or_missing) {
    assert_refused("", 0, "is empty");
    const char *text = "2000 MiB, 6000 MiB, 8000 MiB\n3000 MiB, 5000 MiB, 8000 MiB\n";
    assert_refused(text, strlen(text), "column 1 or column 2 could be");
    text = "# gpu   pwr    sm   mem\n    0    43     0     0\n";
    assert_refused(text, strlen(text), "dmon -s m");
}

#define DATE "Sat Jan %1$2d %2$02d:%3$02d:00 2026"
#define STAMP "2026/01/%1$02d %2$02d:%3$02d:00"

Test(smi, tells_processes_apart_in_every_form) {
    const char *const FORMS[][2] = {
        {"#Date Time gpu pid type fb command\n#YYYYMMDD HH:MM:SS Idx # C/G MB name\n",
         " 202601%1$02d %2$02d:%3$02d:00 0 502 C 5000 other\n"
         " 202601%1$02d %2$02d:%3$02d:00 0 411 C %4$d python\n"
         " 202601%1$02d %2$02d:%3$02d:00 1 - - - -\n"},
        {"timestamp, pid, process_name, used_gpu_memory [MiB]\n",
         STAMP ".001, 502, other, 5000 MiB\n" STAMP ".002, 411, python, %4$d MiB\n"},
        {"timestamp, gpu_uuid, pid, name, used_memory [MiB]\n",
         STAMP ", GPU-ab, 502, other, 5000\n" STAMP ", GPU-ab, 411, python, %4$d\n"},
        {"", STAMP ".001, 502, other, 5000\n" STAMP ".002, 411, python, %4$d\n"},
        {"", DATE "\n+-----+\n| Fan  Temp  Perf |  Memory-Usage |\n"
                  "|   0  Tesla T4      On  | 00000000:00:04.0 Off |\n"
                  "| N/A   30C    P0    50W /  70W |  7490MiB /  8000MiB |\n| Processes:  |\n"
                  "|    0   N/A  N/A   502   C+G   other   5000MiB |\n"
                  "|    0    411   C   python   %4$dMiB |\n"},
        {"",
         "node7   " DATE "  550.54.15\n"
         "[0] Tesla T4 | 35'C,  90 %% |  7490 /  8000 MB | other/502(5000M) python/411(%4$dM)\n"},
        {"", "\n==============NVSMI LOG==============\n\nTimestamp     : " DATE "\n"
             "GPU 00000000:01:00.0\n    Product Name : Tesla T4\n    FB Memory Usage\n"
             "        Total : 8000 MiB\n        Used : 7490 MiB\n    BAR1 Memory Usage\n"
             "        Total : 256 MiB\n        Used : 2 MiB\n    Processes\n"
             "        Process ID : 502\n            Name : other\n"
             "            Used GPU Memory : 5000 MiB\n        Process ID : 411\n"
             "            Name : python\n            Used GPU Memory : %4$d MiB\n"},
        {"",
         "<nvidia_smi_log>\n\t<timestamp>" DATE "</timestamp>\n\t<gpu id=\"00000000:01:00.0\">\n"
         "\t\t<fb_memory_usage>\n<total>8000 MiB</total>\n<used>7490 MiB</used>\n<processes>\n"
         "<pid>502</pid>\n<used_memory>5000 MiB</used_memory>\n<pid>411</pid>\n"
         "<process_name>python</process_name>\n<used_memory>%4$d MiB</used_memory>\n"},
        {"", "{\n  \"query_time\": \"2026-01-%1$02dT%2$02d:%3$02d:00.5\",\n  \"index\": 0,\n"
             "  \"memory.used\": 7490,\n  \"memory.total\": 8000,\n  \"processes\": [\n"
             "  \"gpu_memory_usage\": 5000,\n  \"pid\": 502\n  \"command\": \"python\",\n"
             "  \"gpu_memory_usage\": %4$d,\n  \"pid\": 411\n}\n"},
    };
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        const struct report *report = read_text(log_of(FORMS[i][0], FORMS[i][1]));
        cr_assert(
            starts_with(report->headline, "Process 411 (python) on GPU 0 grows 10.0 MiB a min"),
            "%zu: %s", i, report->headline);
        assert_equal(arrlen(report->processes), 2);
        assert_equal(report->processes[0].peak, 2490 * MIB);
        assert_equal(report->processes[1].pid, 502);
        assert_equal(report->processes[1].verdict, VERDICT_STABLE);
        assert_equal(report->memory.peak_reserved, 7490 * MIB);
        cr_assert_eq(report->rows_not_understood, 0, "%zu: %s", i, notices_of(report));
    }
}

Test(smi, reads_dcgm) {
    const char *const FORMS[][2] = {
        {"#Entity   GPUTL  FBTTL  FBUSD\nID\n",
         "GPU 0  %1$d  8000  300\nGPU 1  %2$d%3$d  8000  %4$d\n"},
        {"", DATE "\n# HELP DCGM_FI_DEV_FB_FREE Framebuffer memory free (in MiB).\n"
                  "DCGM_FI_DEV_FB_USED{gpu=\"0\",modelName=\"T4\"} 300\n"
                  "DCGM_FI_DEV_FB_USED{gpu=\"1\",modelName=\"T4\"} %4$d\n"}};
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        const struct report *report = read_text(log_of(FORMS[i][0], FORMS[i][1]));
        assert_contains(report->headline, "GPU 1 grows");
        assert_equal(report->memory.final_reserved, 2790 * MIB);
        assert_equal(report->rows_not_understood, 0);
    }
}

Test(smi, counts_the_lines_that_it_did_not_understand) {
    const struct report *report = read_text(
        format("%sKilled\n2026/01/04 01:00:00.000, 0, [N/A], [N/A]\n", log_of(HEADING, PLAIN)));
    assert_equal(report->rows, ROWS + 3);
    assert_contains(
        notices_of(report),
        "2 of its 53 lines could not be understood, and were left out. The first is \"Killed\"");
}
