#include "analyzer/cli/simulate/simulator.h"

#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/cli/machine/own_files.h"

static const char *card_option(const char *card) {
    return strchr(card, '/') ? "--calibration" : "--card";
}

// With no card, all of them. An stb_ds array; NULL if simgpu refuses.
static struct card *list_cards(const char *simgpu, const char *card, struct texts *texts) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    if (card && !strchr(card, '/'))
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    const char *const *words =
        card ? (const char *[]){simgpu, card_option(card), card, "--list-cards", NULL}
             : (const char *[]){simgpu, "--list-cards", NULL};
    pid_t child = 0;
    posix_spawn(&child, simgpu, &actions, NULL, (char *const *)words, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    FILE *rows = fdopen(ends[0], "r");
    struct card *cards = NULL;
    AUTO_FREE char *row = NULL;
    for (size_t size = 0; getline(&row, &size, rows) > 0;) {
        char *rest = row + strcspn(row, " ");
        struct card each = {.name = text_format(texts, "%.*s", (int)(rest - row), row)};
        each.offered = strtoll(rest, &rest, 10);
        each.context = strtoll(rest, &rest, 10);
        arrput(cards, each);
    }
    fclose(rows);
    if (child)
        waitpid(child, NULL, 0);
    return cards;
}

struct card *simulator_list_cards(struct texts *texts) {
    char simgpu[PATH_MAX];
    return own_file_find("simgpu", simgpu, &(struct error){0}) ? list_cards(simgpu, NULL, texts)
                                                               : NULL;
}

bool simulator_find_cards(const struct simulator_request *request, struct simulation *simulation,
                          struct error *error) {
    char simgpu[PATH_MAX];
    if (!own_file_find("simgpu", simgpu, error))
        return false;
    struct texts *texts = &simulation->texts;
    simulation->cards = list_cards(simgpu, NULL, texts);
    struct card *chosen = list_cards(simgpu, request->card, texts);
    if (chosen) {
        simulation->card = *chosen;
        if (request->memory)
            simulation->card = (struct card){NULL, (int64_t)request->memory,
                                             (int64_t)request->context ?: chosen->context};
        arrfree(chosen);
        return true;
    }
    if (!simulation->cards)
        return fail(error, "%s lists no cards. Install vramtrace again", simgpu);
    const char *names = NULL;
    FOR_EACH (card, simulation->cards)
        names = names ? text_format(texts, "%s, %s", names, card->name) : card->name;
    return fail(error,
                "'%s' is not one of the cards: %s. For another, give its size: --memory to "
                "simulate, or --limit to fit",
                request->card, names);
}

// `accelerate launch` counts the devices to choose between one process and several.
static uint64_t devices_for(const struct simulator_request *request) {
    static const char OPTION[] = "--num_processes";
    for (char **word = request->command; *word && !request->ranks; word++) {
        if (!starts_with(*word, OPTION) && !starts_with(*word, "--num-processes"))
            continue;
        const char *rest = *word + strlen(OPTION);
        const char *count = *rest == '=' ? rest + 1 : word[1] ?: "";
        return MIN(MAX(strtoull(count, NULL, 10), 1), MOST_DEVICES);
    }
    return MIN(MAX(request->ranks, 1), CARDS_IN_A_NODE);
}

static void add_number(const char ***words, const char *option, uint64_t number,
                       struct texts *texts) {
    arrput(*words, text_format(texts, "--%s=%" PRIu64, option, number));
}

bool simulator_add_command(const char ***words, const struct simulator_request *request,
                           const struct simulation *simulation, const char *notes_path,
                           struct texts *texts, struct error *error) {
    char simgpu[PATH_MAX];
    if (!own_file_find("simgpu", simgpu, error))
        return false;
    const char *const always[] = {text_format(texts, "%s", simgpu),
                                  card_option(request->card),
                                  request->card,
                                  "--overcommit",
                                  "--no-uploads",
                                  request->runs_whole_loops ? "--loops=whole" : "--loops=shorten",
                                  "--notes",
                                  notes_path};
    memcpy(arraddnptr(*words, COUNT_OF(always)), always, sizeof always);
    if (request->memory)
        add_number(words, "capacity", (uint64_t)simulation->card.offered, texts);
    if (request->context)
        add_number(words, "context", request->context, texts);
    if (request->changes)
        arrput(*words, text_format(texts, "--changes=%s", request->changes));
    if (request->makes_up_weights)
        arrput(*words, "--made-up-weights");
    if (request->steps)
        add_number(words, "steps", request->steps, texts);
    if (request->ranks)
        add_number(words, "ranks", request->ranks, texts);
    add_number(words, "rank", request->rank, texts);
    add_number(words, "devices", request->devices ?: devices_for(request), texts);
    arrput(*words, "--");
    for (char **word = request->command; *word; word++)
        arrput(*words, *word);
    arrput(*words, NULL);
    return true;
}
