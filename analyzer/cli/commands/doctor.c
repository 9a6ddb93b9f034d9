#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/machine/checkup.h"

static int run_doctor(int argc, char **argv, struct error *error) {
    const char *python = NULL;
    for (int option; (option = option_next(&COMMAND_DOCTOR, argc, argv, error)) != OPTIONS_END;
         python = optarg)
        if (option == OPTION_REFUSED)
            return EXIT_UNUSABLE;
    struct checkup checkup;
    checkup_take(&checkup, python);
    render_checkup(&checkup, stdout);
    checkup_deinit(&checkup);
    return EXIT_DONE;
}

const struct command COMMAND_DOCTOR = {
    .name = "doctor",
    .purpose = "say what this machine has, what will be recorded, and the line to paste",
    .usages = LINES("[--python COMMAND]"),
    .about = LINES(
        "It records a tiny job of its own, which takes a context on the first GPU for a moment."),
    .options = OPTIONS({.name = "python",
                        .key = 'p',
                        .value = "COMMAND",
                        .help = "the job's Python, if that is not the first on the path"}),
    .examples = LINES("doctor"),
    .run = run_doctor,
};
