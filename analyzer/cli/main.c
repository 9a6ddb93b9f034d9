#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "analyzer/base/escape.h"
#include "analyzer/base/meter.h"
#include "analyzer/base/text.h"
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/commands/manual.h"
#include "analyzer/cli/common/program_name.h"
#include "schema/basics.h"

static bool is_help(const char *argument) {
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

// After a job's name, --help belongs to the job.
static bool asks_for_help(const struct command *command, char **arguments) {
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++) {
        if (is_help(*arguments))
            return true;
        if (command->takes_job && **arguments != '-')
            break;
    }
    return false;
}

static int dispatch(int argc, char **argv, struct error *error) {
    if (is_help(argv[0])) {
        manual_print_commands(stdout);
        return EXIT_DONE;
    }
    if (strcmp(argv[0], "--version") == 0) {
        puts("vramtrace " VRAMTRACE_VERSION);
        return EXIT_DONE;
    }
    const struct command *command = command_named(argv[0], error);
    if (!command)
        return EXIT_UNUSABLE;
    if (!asks_for_help(command, argv + 1))
        return command->run(argc, argv, error);
    manual_print_command(command, stdout);
    return EXIT_DONE;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        manual_print_commands(stderr);
        return EXIT_UNUSABLE;
    }
    meter_start();
    struct error error = {""};
    int status = dispatch(argc - 1, argv + 1, &error);
    meter_clear();
    if (!*error.message && (fflush(stdout) != 0 || ferror(stdout))) {
        fail(&error, "cannot write the answer: %s", strerror(errno));
        status = EXIT_UNUSABLE;
    }
    if (*error.message) {
        AUTO_FREE char *named = with_program_name(error.message);
        AUTO_FREE char *message = escape_for_terminal(named);
        fprintf(stderr, "%s: %s%s\n", program_name(), message, ends_with(message, "?") ? "" : ".");
    }
    return status;
}
