#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/commands/manual.h"

static int run_help(int argc, char **argv, struct error *error) {
    int key = option_next(&COMMAND_HELP, argc, argv, error);
    if (key == OPTION_REFUSED)
        return EXIT_UNUSABLE;
    if (key == 'm') {
        manual_print_man_page(stdout);
    } else if (key == 'c') {
        manual_print_completion(stdout);
    } else if (optind == argc) {
        manual_print_commands(stdout);
    } else {
        const struct command *command = command_named(argv[optind], error);
        if (!command)
            return EXIT_UNUSABLE;
        manual_print_command(command, stdout);
    }
    return EXIT_DONE;
}

const struct command COMMAND_HELP = {
    .name = "help",
    .purpose = "describe a command, or print the man page or the shell's completion",
    .usages = LINES("[COMMAND | --man | --completion]"),
    .about = LINES("To complete commands and options in bash: source <(analyzer help "
                   "--completion). In zsh, run bashcompinit first."),
    .options = OPTIONS({.name = "man", .key = 'm', .help = "print the man page"},
                       {.name = "completion", .key = 'c', .help = "print the completion script"}),
    .examples = LINES("help report", "help --man > vramtrace.1"),
    .run = run_help,
};
