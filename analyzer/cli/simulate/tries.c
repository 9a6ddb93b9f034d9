#include "analyzer/cli/simulate/tries.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/exit_status.h"
#include "analyzer/base/meter.h"
#include "analyzer/cli/common/program_name.h"
#include "analyzer/input/files/scratch_file.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
// Of the output of a job that failed.
#define SHOWN_BYTES 4096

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

bool tries_prepare(struct search *search, const char *option, char **command, struct error *error) {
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

// A file with no name; or -1.
static int open_scratch(struct error *error) {
    char path[PATH_MAX];
    int file = scratch_file_create(path, error);
    if (file >= 0)
        unlink(path);
    return file;
}

static yajl_val read_answer(int file) {
    off_t size = lseek(file, 0, SEEK_END);
    if (size <= 0)
        return NULL;
    AUTO_FREE char *text = zeroed_array((size_t)size + 1, 1);
    return pread(file, text, (size_t)size, 0) == size
               ? json_parse(text, (size_t)size, &(struct error){0})
               : NULL;
}

// It is the job's own output, as it would have come to the terminal.
static void show_end_of(int log) {
    char text[SHOWN_BYTES];
    ssize_t size = pread(log, text, sizeof text, MAX(lseek(log, 0, SEEK_END) - SHOWN_BYTES, 0));
    if (size > 0)
        fwrite(text, 1, (size_t)size, stderr);
}

struct attempt {
    simulate_function *simulate;
    void *context;
    char **command;
    int answer;
    int log;
};

// A process of its own has its own environment. A Ctrl-C ends it, and we go on to say what is
// known.
static int run_apart(const struct attempt *attempt, struct error *error) {
    struct error *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    fflush(NULL);
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = shared == MAP_FAILED ? -1 : fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(attempt->answer, STDOUT_FILENO);
        dup2(attempt->log, STDERR_FILENO);
        int status = attempt->simulate(attempt->context, attempt->command, shared);
        fflush(NULL);
        _exit(status);
    }
    int status = EXIT_UNUSABLE;
    if (pid < 0) {
        fail(error, "cannot start the job: %s", strerror(errno));
    } else {
        sighandler_t before = signal(SIGINT, SIG_IGN);
        waitpid(pid, &status, 0);
        signal(SIGINT, before);
        status = status_as_shell(status);
        *error = *shared;
    }
    if (shared != MAP_FAILED)
        munmap(shared, sizeof *shared);
    return status;
}

static int64_t figure(yajl_val answer, const char *group, const char *key) {
    yajl_val value = json_get(json_get(answer, group), key);
    return YAJL_IS_INTEGER(value) ? YAJL_GET_INTEGER(value) : 0;
}

static const char *string(yajl_val object, const char *key) {
    return YAJL_GET_STRING(json_get(object, key)) ?: "";
}

// NULL if the try has no answer.
static yajl_val try_value(struct search *search, int64_t value, struct attempt attempt,
                          struct error *error) {
    if (meter_is_wanted())
        fprintf(stderr, "%s: trying %s = %" PRId64 "\n", program_name(), search->name, value);
    struct error cause = {""};
    int status = run_apart(&attempt, &cause);
    yajl_val answer = read_answer(attempt.answer);
    bool is_interrupted =
        strcmp(string(json_get(answer, "simulation"), "ending"), "interrupted") == 0;
    if (answer && (status == EXIT_DONE || status == EXIT_FAULT) && !is_interrupted) {
        search->offered = figure(answer, "simulation", "offered");
        arrput(search->tries,
               ((struct search_try){.value = value,
                                    .total = figure(answer, "need", "total"),
                                    .least = figure(answer, "need", "least"),
                                    .peak_allocated = figure(answer, "need", "peak_allocated"),
                                    .fits = status == EXIT_DONE}));
        return answer;
    }
    if (is_interrupted) {
        fail(error, "the search was interrupted");
    } else {
        show_end_of(attempt.log);
        const char *reason = answer ? string(answer, "summary") : cause.message;
        fail(error,
             "with %s = %" PRId64 " there is no answer. %s%s If the job cannot take that value, "
             "give bounds: --largest %s=LOW..HIGH",
             search->name, value, reason, ends_with(reason, ".") ? "" : ".", search->name);
    }
    yajl_tree_free(answer);
    return NULL;
}

yajl_val tries_run(struct search *search, char **command, simulate_function *simulate,
                   void *context, struct error *error) {
    yajl_val best = NULL;
    for (int64_t value; !*error->message && (value = search_next(search));) {
        struct attempt attempt = {simulate, context, with_value(search, command, value),
                                  open_scratch(error), open_scratch(error)};
        yajl_val answer = *error->message ? NULL : try_value(search, value, attempt, error);
        bool is_better = answer && (arrlast(search->tries).fits || !search_largest(search));
        yajl_tree_free(is_better ? best : answer);
        best = is_better ? answer : best;
        close(attempt.answer);
        close(attempt.log);
        arrfree(attempt.command);
    }
    return best;
}
