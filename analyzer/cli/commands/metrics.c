#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/meter.h"
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/common/new_file.h"
#include "analyzer/cli/metrics/server.h"
#include "schema/clock.h"

#define DEFAULT_INTERVAL_NS (5 * NS_PER_SECOND)
#define SHORTEST_INTERVAL_NS (100 * NS_PER_MS)
#define FIRST_WORDS "# HELP vramtrace_"

static void catch_up(struct monitor *monitor) {
    while (monitor_advance(monitor) || monitor->is_behind) {
    }
}

static bool holds_metrics(const char *path) {
    char start[sizeof FIRST_WORDS] = "";
    FILE *file = fopen(path, "re");
    bool is_ours = file && fgets(start, sizeof start, file) && strcmp(start, FIRST_WORDS) == 0;
    if (file)
        fclose(file);
    return is_ours;
}

// Whole or not at all, since a collector may read it at any moment; and as another user.
static bool write_file(const struct monitor *monitor, const char *path, struct error *error) {
    AUTO_FREE char *draft = NULL;
    if (asprintf(&draft, "%s.%d.tmp", path, getpid()) < 0)
        return fail(error, "out of memory");
    FILE *file = new_file_create(draft, error);
    if (!file)
        return false;
    mode_t mask = umask(0);
    umask(mask);
    fchmod(fileno(file), 0666 & ~mask);
    monitor_print(monitor, file);
    return new_file_close(file, draft, true, error) &&
           (rename(draft, path) == 0 || fail(error, "cannot write %s: %s", path, strerror(errno)));
}

static bool keep_file(struct monitor *monitor, const char *path, uint64_t interval_ns,
                      struct error *error) {
    catch_up(monitor);
    FILE *claimed = new_file_replace(path, holds_metrics(path) ? "" : ".prom", error);
    if (!claimed)
        return false;
    fclose(claimed);
    while (write_file(monitor, path, error)) {
        if (monitor->is_over)
            return monitor_check(monitor, error);
        clock_rest(interval_ns);
        catch_up(monitor);
    }
    return false;
}

// With a path, to that pipe or device.
static bool print_once(struct monitor *monitor, const char *path, struct error *error) {
    catch_up(monitor);
    FILE *file = monitor->traces ? new_file_replace(path, ".prom", error) : stdout;
    if (!file)
        return false;
    if (monitor->traces)
        monitor_print(monitor, file);
    return new_file_close(file, path, true, error) && monitor_check(monitor, error);
}

static bool is_stream(const char *path) {
    struct stat status;
    return strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

static bool do_all_exist(char **inputs, struct error *error) {
    for (; *inputs; inputs++)
        if (access(*inputs, R_OK) != 0)
            return fail(error, "cannot read %s: %s", *inputs, strerror(errno));
    return true;
}

static int run_metrics(int argc, char **argv, struct error *error) {
    const char *address = NULL;
    const char *path = NULL;
    uint64_t interval_ns = DEFAULT_INTERVAL_NS;
    for (int option; (option = option_next(&COMMAND_METRICS, argc, argv, error)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED ||
            (option == 'i' && !take_duration("--interval", &interval_ns, error)))
            return EXIT_UNUSABLE;
        address = option == 'l' ? optarg : address;
        path = option == 'o' ? optarg : path;
    }
    if (optind == argc || (address && path)) {
        fail(error, optind == argc ? "name a trace or a folder: analyzer metrics traces/"
                                   : "give --listen or -o, not both");
        return EXIT_UNUSABLE;
    }
    interval_ns = MAX(interval_ns, SHORTEST_INTERVAL_NS);
    meter_stop();
    struct monitor monitor = {.inputs = argv + optind};
    bool is_done = address                    ? metrics_serve(&monitor, address, interval_ns, error)
                   : path && !is_stream(path) ? do_all_exist(monitor.inputs, error) &&
                                                    keep_file(&monitor, path, interval_ns, error)
                                              : print_once(&monitor, path, error);
    monitor_deinit(&monitor);
    return is_done ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_METRICS = {
    .name = "metrics",
    .purpose = "follow running jobs for Prometheus: the ledger, growth and the time left",
    .usages = LINES("[--listen ADDRESS | -o FILE] [--interval TIME] INPUT..."),
    .about = LINES("An input is a trace, or a folder in which traces may come and go. With neither "
                   "--listen nor -o, the metrics are printed once."),
    .options =
        OPTIONS({.name = "listen",
                 .key = 'l',
                 .value = "ADDRESS",
                 .help = "serve /metrics on a port of localhost, or on HOST:PORT"},
                OUTPUT_OPTION("keep this file up to date until every job has ended"),
                {.name = "interval", .key = 'i', .value = "TIME", .help = "between updates (5s)"}),
    .examples = LINES("metrics trace.db", "metrics --listen 9477 traces/"),
    .run = run_metrics,
};
