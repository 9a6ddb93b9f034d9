// The analyzer's commands. Each takes its own name and arguments, and returns the exit status; if
// it leaves a message in `error`, `main` prints it.
#pragma once

#include "analyzer/exit_status.h"
#include "schema/error.h"

struct command {
    const char *name;
    const char *purpose;
    const char *help;
    int (*run)(int argc, char **argv, struct error *error);
};

extern const struct command COMMAND_REPORT;
extern const struct command COMMAND_RUN;

// Words the complaint about what getopt_long has just returned, and returns EXIT_UNUSABLE.
int refuse_option(int option, char **argv, struct error *error);

// Prints a report for each trace, beside all the logs; or with no trace, one for the logs. Both are
// stb_ds arrays. A trace that cannot be read does not stop the rest.
bool print_reports(char **paths, char **logs, bool as_json, struct error *error);
