// What a command is called, what it takes, and how it is described. The parser, --help, the man
// page and shell completion all read these tables, so they cannot disagree.
#pragma once

#include <getopt.h>
#include <stdint.h>

#include "analyzer/base/exit_status.h"
#include "schema/error.h"

struct command_option {
    const char *name;
    char key;          // what option_next returns for it
    const char *value; // what help calls its value, or NULL if it has none
    const char *help;
    bool has_letter; // its key is also its short form
    // If given, the value may be left out; and the next argument is the value if it ends like this.
    const char *ending;
};

#define LIST(type, ...) ((const type[]){__VA_ARGS__, {0}})
#define OPTIONS(...) LIST(struct command_option, __VA_ARGS__)
#define LINES(...) ((const char *const[]){__VA_ARGS__, NULL})

#define JSON_OPTION \
    { .name = "json", .key = 'j', .help = "print the answer as JSON" }
#define OUTPUT_OPTION(text) \
    { .name = "output", .key = 'o', .value = "FILE", .help = (text), .has_letter = true }

// A command takes its own name and arguments, and returns the exit status. If it leaves a message
// in `error`, `main` prints it.
struct command {
    const char *name;
    const char *purpose;
    const char *const *usages;
    const char *const *about; // paragraphs; one that starts with a space is kept as it is
    const struct command_option *options;
    const char *const *examples;
    int (*run)(int argc, char **argv, struct error *error);
    bool takes_job; // its options end at the first other argument
};

enum {
    OPTIONS_END = -1,
    OPTION_REFUSED = '?'
};

// The next option's key, with its value in `optarg`. After the last, `optind` is the first of the
// other arguments.
int option_next(const struct command *command, int argc, char **argv, struct error *error);

// The value of the option that option_next has just returned.
bool take_bytes(const char *option, uint64_t *bytes, struct error *error);
bool take_count(const char *option, uint64_t *count, struct error *error);
bool take_duration(const char *option, uint64_t *nanoseconds, struct error *error);
