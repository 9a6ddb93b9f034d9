#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "analyzer/commands/commands.h"
#include "analyzer/support/escape.h"
#include "schema/basics.h"

static const struct command *const COMMANDS[] = {&COMMAND_REPORT, &COMMAND_RUN,    &COMMAND_FIT,
                                                 &COMMAND_SPLIT,  &COMMAND_DIFF,   &COMMAND_CHECK,
                                                 &COMMAND_IMPORT, &COMMAND_EXPORT, &COMMAND_SQL};

static void print_usage(FILE *out) {
    fputs("usage: analyzer COMMAND [ARGUMENT]...\n\n", out);
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        fprintf(out, "  %-8s %s\n", COMMANDS[i]->name, COMMANDS[i]->purpose);
    fputs("\nanalyzer COMMAND --help says more.\n", out);
}

static bool is_help(const char *argument) {
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

// Only among the leading options: a later --help belongs to the job.
static bool asks_for_help(char **arguments) {
    for (; *arguments && **arguments == '-' && strcmp(*arguments, "--") != 0; arguments++)
        if (is_help(*arguments))
            return true;
    return false;
}

static int dispatch(int argc, char **argv, struct error *error) {
    if (is_help(argv[0]) || strcmp(argv[0], "help") == 0) {
        print_usage(stdout);
        return EXIT_DONE;
    }
    if (strcmp(argv[0], "--version") == 0) {
        puts("vramtrace " VRAMTRACE_VERSION);
        return EXIT_DONE;
    }
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
        if (strcmp(argv[0], COMMANDS[i]->name) != 0)
            continue;
        if (!asks_for_help(argv + 1))
            return COMMANDS[i]->run(argc, argv, error);
        fputs(COMMANDS[i]->help, stdout);
        return EXIT_DONE;
    }
    fail(error, "%s is not a command. See analyzer --help", argv[0]);
    return EXIT_UNUSABLE;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_UNUSABLE;
    }
    struct error error = {""};
    int status = dispatch(argc - 1, argv + 1, &error);
    if (!*error.message && (fflush(stdout) != 0 || ferror(stdout))) {
        fail(&error, "cannot write the answer: %s", strerror(errno));
        status = EXIT_UNUSABLE;
    }
    if (*error.message) {
        AUTO_FREE char *message = escape_for_terminal(error.message);
        fprintf(stderr, "analyzer: %s.\n", message);
    }
    return status;
}
