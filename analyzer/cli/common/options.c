#include "analyzer/cli/common/options.h"

#include <stdio.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/spelling.h"
#include "analyzer/base/text.h"
#include "schema/quantities.h"

#define MAX_OPTIONS 16

static void refuse(const struct command *command, int result, char **argv, struct error *error) {
    const char letter[] = {'-', (char)optopt, '\0'};
    const char *given = optopt && !starts_with(argv[optind - 1], "--") ? letter : argv[optind - 1];
    // In "-json" it is the first letter that fails, and the word may not have been passed yet.
    const char *word = given != letter ? given
                       : argv[optind] && strchr(argv[optind], optopt) && *argv[optind] == '-'
                           ? argv[optind]
                           : argv[optind - 1];
    struct guess guess = guess_for(word + strspn(word, "-"));
    for (const struct command_option *option = command->options; option->name; option++)
        guess_consider(&guess, option->name);
    if (result == ':')
        fail(error, "%s needs a value. See analyzer %s --help", given, command->name);
    else if (guess.best)
        fail(error, "%s is not an option. Did you mean --%s?", word, guess.best);
    else
        fail(error, "%s is not an option. See analyzer %s --help", given, command->name);
}

int option_next(const struct command *command, int argc, char **argv, struct error *error) {
    struct option table[MAX_OPTIONS + 1] = {0};
    char letters[2 * MAX_OPTIONS + 3];
    char *letter = stpcpy(letters, command->takes_job ? "+:" : ":");
    for (size_t i = 0; command->options[i].name; i++) {
        const struct command_option *option = &command->options[i];
        int takes = option->ending  ? optional_argument
                    : option->value ? required_argument
                                    : no_argument;
        table[i] = (struct option){option->name, takes, NULL, option->key};
        if (option->has_letter)
            letter = stpcpy(letter, (char[]){option->key, option->value ? ':' : '\0', '\0'});
    }
    int index = -1;
    int key = getopt_long(argc, argv, letters, table, &index);
    if (key == ':' || key == '?') {
        refuse(command, key, argv, error);
        return OPTION_REFUSED;
    }
    const char *ending = index < 0 ? NULL : command->options[index].ending;
    if (ending && !optarg && optind < argc && ends_with(argv[optind], ending))
        optarg = argv[optind++];
    return key;
}

bool take_bytes(const char *option, uint64_t *bytes, struct error *error) {
    return parse_bytes(optarg, bytes) ||
           fail(error, "%s needs a size such as 24GiB or 512MiB, not \"%s\"", option, optarg);
}

bool take_count(const char *option, uint64_t *count, struct error *error) {
    return parse_count(optarg, count) ||
           fail(error, "%s needs a whole number, not \"%s\"", option, optarg);
}

bool take_duration(const char *option, uint64_t *nanoseconds, struct error *error) {
    char seconds[64];
    snprintf(seconds, sizeof seconds, "%ss", optarg);
    return parse_duration(optarg, nanoseconds) || parse_duration(seconds, nanoseconds) ||
           fail(error, "%s needs a time such as 2.5s or 10min, not \"%s\"", option, optarg);
}
