#include "analyzer/cli/commands/commands.h"

#include <string.h>
#include <unistd.h>

#include "analyzer/base/spelling.h"

#define X(NAME) &COMMAND_##NAME,
const struct command *const COMMANDS[] = {EACH_COMMAND(X) NULL};
#undef X

const struct command *command_named(const char *name, struct error *error) {
    struct guess guess = guess_for(name + strspn(name, "-"));
    for (const struct command *const *command = COMMANDS; *command; command++) {
        if (strcmp(name, (*command)->name) == 0)
            return *command;
        guess_consider(&guess, (*command)->name);
    }
    if (guess.best)
        fail(error, "%s is not a command. Did you mean %s?", name, guess.best);
    else if (access(name, F_OK) == 0)
        fail(error, "%s is not a command. Did you mean analyzer report %s?", name, name);
    else
        fail(error, "%s is not a command. See analyzer --help", name);
    return NULL;
}
