#include <getopt.h>

#include "analyzer/commands/commands.h"
#include "analyzer/export/database.h"
#include "analyzer/support/containers.h"

#define EXAMPLE \
    "analyzer sql trace.db 'SELECT file, line, sum(bytes) FROM allocations GROUP BY 1, 2'"

static bool take_options(int argc, char **argv, enum row_style *style, struct error *error) {
    static const struct option OPTIONS[] = {
        {"csv", no_argument, NULL, 'c'}, {"json", no_argument, NULL, 'j'}, {0}};
    for (int option; (option = getopt_long(argc, argv, ":", OPTIONS, NULL)) != -1;) {
        if (option != 'c' && option != 'j')
            return refuse_option(option, argv, error);
        *style = option == 'c' ? ROWS_CSV : ROWS_JSON;
    }
    return argc - optind == 2 || fail(error, "give an input and a query: " EXAMPLE);
}

static int run_sql(int argc, char **argv, struct error *error) {
    enum row_style style = ROWS_TEXT;
    if (!take_options(argc, argv, &style, error))
        return EXIT_UNUSABLE;
    struct input input = input_of_argument(argv[optind]);
    struct database database;
    bool is_done = database_open(&database, input, error) &&
                   database_print(&database, argv[optind + 1], style, stdout, error);
    database_close(&database);
    arrfree(input.logs);
    return is_done ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_SQL = {
    "sql",
    "query a run's events with SQLite",
    "usage: analyzer sql [--csv | --json] INPUT QUERY\n"
    "The input is never changed. The tables:\n\n"
    "  events        id, kind, time_ns, and each field that the kind has\n"
    "  allocations   id, time_ns, device, address, bytes, origin, stream, stack, file, line, "
    "function\n"
    "  kernels       id, start_ns, duration_ns, device, stream, name\n"
    "  compiles      id, time_ns, duration_ns, engine, name, signature, reason, stack, file, line\n"
    "  sites         stack, file, line, function, source: the user's own line in each stack\n"
    "  stacks        id, parent, module, function, file, line, source\n"
    "  devices, run, notices\n\n"
    "example: " EXAMPLE "\n",
    run_sql,
};
