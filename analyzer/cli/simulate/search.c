#include "analyzer/cli/simulate/search.h"

#include <ctype.h>
#include <inttypes.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/exit_status.h"
#include "analyzer/base/meter.h"
#include "analyzer/cli/common/program_name.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static bool take_bound(const char **text, int64_t *bound) {
    if (isdigit((unsigned char)**text))
        *bound = strtoll(*text, (char **)text, 10);
    return *bound >= 1 && *bound <= LARGEST_VALUE;
}

static bool take_bounds(const char *text, struct search *search) {
    if (!*text)
        return true;
    if (*text++ != '=' || !take_bound(&text, &search->low) || !starts_with(text, ".."))
        return false;
    text += strlen("..");
    return take_bound(&text, &search->high) && !*text && search->low <= search->high;
}

bool search_init(struct search *search, const char *option, char **command, struct error *error) {
    int size = (int)strspn(option, NAME_LETTERS);
    *search = (struct search){.low = 1, .high = LARGEST_VALUE};
    search->name = text_format(&search->texts, "%.*s", size, option);
    if (!size || !take_bounds(option + size, search))
        return fail(error,
                    "--largest takes a name, and perhaps bounds from 1 to %s, as in batch or "
                    "length=128..8192; not \"%s\"",
                    as_count(LARGEST_VALUE).text, option);
    const char *placeholder = text_format(&search->texts, "{%s}", search->name);
    for (; *command; command++)
        if (strstr(*command, placeholder))
            return true;
    return fail(error, "the command has no %s. Put that where the number goes: --batch-size %s",
                placeholder, placeholder);
}

// An stb_ds array that ends with NULL.
static char **with_value(struct search *search, char **command, int64_t value) {
    const char *placeholder = text_format(&search->texts, "{%s}", search->name);
    char **words = NULL;
    for (; *command; command++) {
        const char *word = *command;
        for (const char *at; (at = strstr(word, placeholder));)
            word = text_format(&search->texts, "%.*s%" PRId64 "%s", (int)(at - word), word, value,
                               at + strlen(placeholder));
        arrput(words, (char *)word);
    }
    arrput(words, NULL);
    return words;
}

static bool add_try(struct search *search, int64_t value, const struct try *try,
                    struct error *error) {
    if (try_has_verdict(try)) {
        search->offered = answer_figure(try->answer, "simulation", "offered");
        arrput(search->tries,
               ((struct search_try){.value = value,
                                    .total = answer_figure(try->answer, "need", "total"),
                                    .least = answer_figure(try->answer, "need", "least"),
                                    .peak_allocated =
                                        answer_figure(try->answer, "need", "peak_allocated"),
                                    .fits = try->status == EXIT_DONE}));
        return true;
    }
    try_show_output(try);
    const char *reason = YAJL_GET_STRING(json_get(try->answer, "summary")) ?: try->error.message;
    return fail(error,
                "with %s = %" PRId64 " there is no answer. %s%s If the job cannot take that value, "
                "give bounds: --largest %s=LOW..HIGH",
                search->name, value, reason, ends_with(reason, ".") ? "" : ".", search->name);
}

yajl_val search_run(struct search *search, char **command, struct runner *runner,
                    struct error *error) {
    yajl_val best = NULL;
    for (int64_t values[2]; !*error->message && (values[0] = search_next(search));) {
        values[1] = tries_at_once(runner) > 1 ? search_beside(search, values[0]) : 0;
        size_t count = values[1] ? 2 : 1;
        struct try tries[2] = {0};
        for (size_t i = 0; i < count; i++) {
            tries[i].command = with_value(search, command, values[i]);
            if (meter_is_wanted())
                fprintf(stderr, "%s: trying %s = %" PRId64 "\n", program_name(), search->name,
                        values[i]);
        }
        tries_run(runner, tries, count);
        if (runner->is_interrupted)
            fail(error, "the search was interrupted");
        for (size_t i = 0; i < count; i++) {
            // The second was run only in case. If it is needed, it comes up again.
            bool counts = !*error->message && (!i || try_has_verdict(&tries[i]));
            if (counts && add_try(search, values[i], &tries[i], error) &&
                (search_largest(search) == values[i] || !best)) {
                yajl_tree_free(best);
                best = tries[i].answer;
                tries[i].answer = NULL;
            }
            arrfree(tries[i].command);
            try_deinit(&tries[i]);
        }
    }
    return best;
}
