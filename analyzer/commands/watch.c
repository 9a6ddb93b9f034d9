#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/commands/commands.h"
#include "analyzer/commands/terminal.h"
#include "analyzer/explain.h"
#include "analyzer/render/render.h"
#include "analyzer/support/escape.h"
#include "analyzer/support/meter.h"
#include "schema/clock.h"

#define DEFAULT_INTERVAL_NS (2 * NS_PER_SECOND)
// Each update reads the whole trace. Resting this many times as long leaves the core to the job.
#define REST_PER_WORK 4
// A job commits every second, even when it is idle. A network's disk can be far behind.
#define SILENCE_SECONDS 120
#define HOME_AND_CLEAR "\033[H\033[2J"

struct options {
    uint64_t interval_ns;
    bool as_json;
    bool is_once;
    struct style style;
};

static void rest(uint64_t nanoseconds) {
    nanosleep(&(struct timespec){(time_t)(nanoseconds / NS_PER_SECOND),
                                 (long)(nanoseconds % NS_PER_SECOND)},
              NULL);
}

// A job that was killed never marks its trace as finished. Its pid may be a container's, so that
// counts only once the file has stopped changing.
static enum job_state state_of(const struct recording *recording, const struct report *report) {
    if (report->is_finished || report->was_stopped)
        return report->is_finished ? JOB_ENDED : JOB_UNRECORDED;
    struct stat status;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    pid_t pid = (pid_t)trace_pid(recording->trace);
    bool is_here = pid > 0 && strcmp(host, report->host) == 0;
    bool is_gone = is_here && kill(pid, 0) != 0 && errno == ESRCH;
    if (stat(recording->path, &status) != 0)
        return JOB_UNRECORDED;
    if (time(NULL) - status.st_mtime <= (is_gone ? 2 : SILENCE_SECONDS))
        return JOB_RUNNING;
    return is_gone ? JOB_KILLED : JOB_UNRECORDED;
}

static bool draw(struct recording *recording, const struct report *report, struct style style,
                 struct error *error) {
    struct timeline timeline;
    struct view view = {.device = ALL_DEVICES, .columns = style.width - TIMELINE_MARGIN};
    bool is_made = timeline_make(&timeline, recording, report, view, error);
    if (is_made) {
        fputs(HOME_AND_CLEAR, stdout);
        render_timeline_text(report, &timeline, style, stdout);
        putchar('\n');
    }
    timeline_deinit(&timeline);
    return is_made;
}

static bool update(const char *path, struct options options, bool *is_over, struct error *error) {
    struct recording recording;
    struct report report;
    bool is_read = explain_and_keep((struct input){path, NULL}, NULL, &recording, &report, error);
    bool is_drawn = terminal_is_live() && !options.as_json && !options.is_once;
    is_read = is_read && (!is_drawn || draw(&recording, &report, options.style, error));
    if (is_read) {
        enum job_state state = state_of(&recording, &report);
        *is_over = state != JOB_RUNNING;
        (options.as_json ? render_status_json : render_status_text)(&report, state, stdout);
    }
    report_deinit(&report);
    recording_deinit(&recording);
    return is_read && fflush(stdout) == 0;
}

static void wait_for(const char *path, uint64_t interval_ns) {
    struct stat status;
    AUTO_FREE char *name = escape_for_terminal(path);
    for (bool is_said = false; stat(path, &status) != 0 && errno == ENOENT; is_said = true) {
        if (!is_said)
            fprintf(stderr, "analyzer: waiting for %s\n", name);
        rest(interval_ns);
    }
}

static int run_watch(int argc, char **argv, struct error *error) {
    struct options options = {.interval_ns = DEFAULT_INTERVAL_NS};
    bool is_ascii = false;
    for (int option; (option = option_next(&COMMAND_WATCH, argc, argv, error)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED ||
            (option == 'i' && !take_duration("--interval", &options.interval_ns, error)))
            return EXIT_UNUSABLE;
        options.as_json |= option == 'j';
        options.is_once |= option == '1';
        is_ascii |= option == 'a';
    }
    if (argc - optind != 1) {
        fail(error, "name one trace: analyzer watch trace.db");
        return EXIT_UNUSABLE;
    }
    if (!options.is_once)
        wait_for(argv[optind], MAX(options.interval_ns, 100 * NS_PER_MS));
    for (bool is_over = false;;) {
        uint64_t start_ns = clock_now();
        options.style = terminal_style();
        options.style.is_ascii = is_ascii;
        if (!update(argv[optind], options, &is_over, error))
            return EXIT_UNUSABLE;
        if (is_over || options.is_once)
            return EXIT_DONE;
        meter_stop();
        rest(MAX(options.interval_ns, REST_PER_WORK * (clock_now() - start_ns)));
    }
}

const struct command COMMAND_WATCH = {
    .name = "watch",
    .purpose = "follow a running job: its growth, the top line and the time left",
    .usages = LINES("[OPTION]... TRACE"),
    .about = LINES("It waits for the trace to appear, and ends when the job does. A terminal gets "
                   "the timeline; a pipe gets a line for each update."),
    .options = OPTIONS({.name = "interval",
                        .key = 'i',
                        .value = "TIME",
                        .help = "between updates (2s); longer once the trace is slow to read"},
                       {.name = "once", .key = '1', .help = "give one update"},
                       {.name = "ascii", .key = 'a', .help = "draw with only ASCII"},
                       {.name = "json", .key = 'j', .help = "print each update as a line of JSON"}),
    .examples = LINES("watch trace.db"),
    .run = run_watch,
};
