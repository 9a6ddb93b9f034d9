// The analyzer's commands. Each takes its own name and arguments, and returns the exit status; if
// it leaves a message in `error`, `main` prints it.
#pragma once

#include "analyzer/exit_status.h"
#include "analyzer/recording.h"
#include "schema/error.h"

struct command {
    const char *name;
    const char *purpose;
    const char *help;
    int (*run)(int argc, char **argv, struct error *error);
};

extern const struct command COMMAND_REPORT;
extern const struct command COMMAND_RUN;
extern const struct command COMMAND_FIT;
extern const struct command COMMAND_SPLIT;
extern const struct command COMMAND_DIFF;
extern const struct command COMMAND_CHECK;
extern const struct command COMMAND_IMPORT;
extern const struct command COMMAND_EXPORT;
extern const struct command COMMAND_SQL;

// Words the complaint about what getopt_long has just returned, and returns false.
bool refuse_option(int option, char **argv, struct error *error);

// The value of the option that getopt_long has just returned.
bool take_bytes(const char *option, uint64_t *bytes, struct error *error);
bool take_count(const char *option, uint64_t *count, struct error *error);

bool is_folder(const char *path);
// Adds a file to an stb_ds array, or the traces in a folder.
bool add_inputs(char *argument, char ***paths, struct texts *texts, struct error *error);

// One recording or log. The caller frees `logs`.
struct input input_of_argument(char *path);
// One recording or log. The caller deinitializes the recording whether or not this succeeds.
bool read_argument(char *path, struct wishes wishes, struct recording *recording,
                   struct error *error);

struct report_options {
    bool as_json;
    struct wished_moment *moments; // an stb_ds array
};

// Prints a report for each trace, beside all the logs; or with no trace, one for the logs. Both are
// stb_ds arrays. A trace that cannot be read does not stop the rest.
bool print_reports(char **paths, char **logs, struct report_options options, struct error *error);
