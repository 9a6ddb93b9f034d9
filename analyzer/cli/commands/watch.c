#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/base/escape.h"
#include "analyzer/base/meter.h"
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/common/job_state.h"
#include "analyzer/cli/common/program_name.h"
#include "analyzer/cli/common/terminal.h"
#include "analyzer/diagnose/explain.h"
#include "analyzer/engine/recording.h"
#include "analyzer/output/render.h"
#include "schema/clock.h"

#define DEFAULT_INTERVAL_NS (2 * NS_PER_SECOND)
// Resting this many times as long as an update took leaves the core to the job.
#define REST_PER_WORK 4
// A long trace is read in parts, with something on the screen after each: soon, and then steadily.
#define FIRST_PART_NS (50 * NS_PER_MS)
#define PART_NS NS_PER_SECOND
#define HOME_AND_CLEAR "\033[H\033[2J"

struct options {
    uint64_t interval_ns;
    bool as_json;
    bool is_once;
    struct style style;
};

static bool draw(const struct summary *run, const struct report *report, struct style style,
                 struct error *error) {
    struct timeline timeline;
    struct view view = {.device = ALL_DEVICES, .columns = style.width - TIMELINE_MARGIN};
    bool is_made = timeline_make(&timeline, run, report, view, error);
    if (is_made) {
        fputs(HOME_AND_CLEAR, stdout);
        render_timeline_text(report, &timeline, style, stdout);
        putchar('\n');
    }
    timeline_deinit(&timeline);
    return is_made;
}

struct watch {
    struct recording recording;
    bool is_behind;
    bool is_over;
};

// What has been read so far is no status of the job's, so it is not given to a program as one.
static bool show(struct watch *watch, struct options options, bool is_drawn, struct error *error) {
    const struct summary *run = watch->recording.summary;
    if (watch->is_behind && !is_drawn)
        return true;
    struct report report;
    explain(run, &report);
    bool is_shown = !is_drawn || draw(run, &report, options.style, error);
    if (is_shown && watch->is_behind) {
        printf("Reading the trace: this is its first %s.\n", as_duration(report.seconds).text);
    } else if (is_shown) {
        enum job_state state = job_state_of(run, &report);
        watch->is_over = state != JOB_RUNNING;
        (options.as_json ? render_status_json : render_status_text)(&report, state, stdout);
    }
    report_deinit(&report);
    return is_shown && fflush(stdout) == 0;
}

static bool update(struct watch *watch, const char *path, struct options options,
                   struct error *error) {
    bool is_drawn = terminal_is_live() && !options.as_json && !options.is_once;
    struct engine_options wanted = {
        .contents.view = {.device = ALL_DEVICES, .columns = is_drawn ? GREATEST_WIDTH : 0}};
    bool is_first = !watch->recording.summary;
    if (!recording_follow(&watch->recording, path, wanted, is_first ? FIRST_PART_NS : PART_NS,
                          &watch->is_behind, error))
        return false;
    if (is_first && watch->is_behind && !is_drawn && !options.is_once)
        fprintf(stderr, "%s: reading the trace so far\n", program_name());
    return show(watch, options, is_drawn, error);
}

// The tracer creates the file, and then writes to it.
static bool is_to_come(const char *path) {
    struct stat status;
    return stat(path, &status) != 0 ? errno == ENOENT : S_ISREG(status.st_mode) && !status.st_size;
}

static void wait_for(const char *path, uint64_t interval_ns) {
    AUTO_FREE char *name = escape_for_terminal(path);
    for (bool is_said = false; is_to_come(path); is_said = true) {
        if (!is_said)
            fprintf(stderr, "%s: waiting for %s\n", program_name(), name);
        clock_rest(interval_ns);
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
    struct watch watch = {0};
    bool is_read;
    for (;;) {
        uint64_t start_ns = clock_now();
        options.style = terminal_style();
        options.style.is_ascii = is_ascii;
        is_read = update(&watch, argv[optind], options, error);
        if (!is_read || watch.is_over || (options.is_once && !watch.is_behind))
            break;
        meter_stop();
        if (!watch.is_behind)
            clock_rest(MAX(options.interval_ns, REST_PER_WORK * (clock_now() - start_ns)));
    }
    recording_deinit(&watch.recording);
    return is_read ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_WATCH = {
    .name = "watch",
    .purpose = "follow a running job: its growth, the top line and the time left",
    .usages = LINES("[OPTION]... TRACE"),
    .about = LINES("It waits for the trace to appear, and ends when the job does. A terminal gets "
                   "the timeline; a pipe gets a line for each update."),
    .options =
        OPTIONS({.name = "interval", .key = 'i', .value = "TIME", .help = "between updates (2s)"},
                {.name = "once", .key = '1', .help = "give one update"},
                {.name = "ascii", .key = 'a', .help = "draw with only ASCII"},
                {.name = "json", .key = 'j', .help = "print each update as a line of JSON"}),
    .examples = LINES("watch trace.db"),
    .run = run_watch,
};
