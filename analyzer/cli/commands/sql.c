#include "analyzer/base/containers.h"
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/common/arguments.h"
#include "analyzer/output/export/database.h"

#define EXAMPLE "sql trace.db 'SELECT file, line, sum(bytes) FROM allocations GROUP BY 1, 2'"

static bool take_options(int argc, char **argv, enum row_style *style, struct error *error) {
    for (int option; (option = option_next(&COMMAND_SQL, argc, argv, error)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return false;
        *style = option == 'c' ? ROWS_CSV : ROWS_JSON;
    }
    return argc - optind == 2 || fail(error, "give an input and a query: analyzer " EXAMPLE);
}

static int run_sql(int argc, char **argv, struct error *error) {
    enum row_style style = ROWS_TEXT;
    if (!take_options(argc, argv, &style, error))
        return EXIT_UNUSABLE;
    struct input input = input_of_argument(argv[optind]);
    struct database database;
    bool is_done =
        database_open(&database, input, error) &&
        (!strcasestr(argv[optind + 1], "tensors") || database_add_tensors(&database, error)) &&
        database_print(&database, argv[optind + 1], style, stdout, error);
    database_close(&database);
    arrfree(input.logs);
    return is_done ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_SQL = {
    .name = "sql",
    .purpose = "query a run's events with SQLite",
    .usages = LINES("[--csv | --json] INPUT QUERY"),
    .about = LINES(
        "The input is never changed. The tables:",
        "  events        id, kind, time_ns, and each field that the kind has",
        "  allocations   id, time_ns, device, address, bytes, origin, stream, stack, file, line, "
        "function, shape",
        "  tensors       bytes, count, dtype, shape, operator, role, age, since_step, file, line, "
        "holder",
        "  kernels       id, start_ns, duration_ns, device, stream, name",
        "  compiles      id, time_ns, duration_ns, engine, name, signature, reason, stack, file, "
        "line",
        "  sites         stack, file, line, function, source: the user's own line in each stack",
        "  stacks        id, parent, module, function, file, line, source",
        "  devices, run, notices"),
    .options = OPTIONS({.name = "csv", .key = 'c', .help = "print the rows as CSV"}, JSON_OPTION),
    .examples = LINES(EXAMPLE),
    .run = run_sql,
};
