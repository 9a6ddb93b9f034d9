// `simgpu [OPTION]... -- COMMAND...`: runs a command with the simulated libraries in place of
// NVIDIA's.
#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "schema/basics.h"
#include "schema/quantities.h"
#include "simulator/cards.h"
#include "simulator/settings.h"

enum {
    EXIT_USAGE = 2,
    EXIT_NOT_RUN = 127
};

static const struct {
    const char *name;
    const char *effect;
} QUIRK_TABLE[] = {
#define X(NAME, name, effect) {name, effect},
    QUIRKS(X)
#undef X
};

static void print_usage(FILE *out) {
    fputs("usage: simgpu [OPTION]... -- COMMAND...\n"
          "Runs COMMAND on a simulated GPU, which tracks memory and runs no kernel.\n\n"
          "  --card NAME           be that card; other options win\n"
          "  --list-cards          each card's name, memory and context, or the chosen one's\n"
          "  --capacity SIZE       memory of each device (16GiB)\n"
          "  --overcommit          give more memory than the device says that it has\n"
          "  --devices N           how many devices (1)\n"
          "  --other-process SIZE  memory that someone else holds on each device\n"
          "  --other-growth SIZE   how much more they take with each of the job's launches\n"
          "  --calibration FILE    be the card that tools/gpu-check measured; other options win\n"
          "  --context SIZE        what a context takes unseen (128MiB)\n"
          "  --cupti-version N     what cuptiGetVersion gives: 18 is CUDA 11.8, 130300 is 13.3\n"
          "  --truth FILE          write the device's own counts there at exit, as JSON\n"
          "  --no-values           do not follow the values of PyTorch's small tensors\n"
          "  --rank R              run only this rank of a distributed job\n"
          "  --ranks N             as one of so many, whatever its launcher asks for\n"
          "  --no-uploads          have a push to the Hugging Face Hub only seem to succeed\n"
          "  --made-up-weights     fetch only the headers of the Hub's safetensors files\n"
          "  --changes A,B         make these changes in a PyTorch job, as simulate tries them\n"
          "  --notes FILE          add a line there for each thing assumed or not simulated\n"
          "  --loops shorten|whole with --notes, follow a PyTorch job's loops\n"
          "  --steps N             with --notes, wait for ever after so many optimizer steps\n"
          "  --quirk NAME          misbehave in one more way:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(QUIRK_TABLE); i++)
        fprintf(out, "      %-19s %s\n", QUIRK_TABLE[i].name, QUIRK_TABLE[i].effect);
}

static _Noreturn void refuse(const char *value, const char *expected) {
    fprintf(stderr, "simgpu: '%s' is not %s. See simgpu --help.\n", value, expected);
    exit(EXIT_USAGE);
}

static uint64_t parse_size(const char *text) {
    uint64_t bytes;
    if (!parse_bytes(text, &bytes) || !bytes || bytes > 1024 * GIB)
        refuse(text, "a size such as 4GiB, up to 1024GiB");
    return bytes;
}

static uint64_t parse_number(const char *text, uint64_t least, uint64_t most,
                             const char *expected) {
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    if (*end || !*text || number < least || number > most)
        refuse(text, expected);
    return number;
}

static uint32_t parse_quirk(const char *text) {
    for (size_t i = 0; i < COUNT_OF(QUIRK_TABLE); i++)
        if (strcmp(text, QUIRK_TABLE[i].name) == 0)
            return 1U << i;
    refuse(text, "a quirk");
}

static void set_number(const char *variable, uint64_t number) {
    char text[32];
    snprintf(text, sizeof text, "%llu", (unsigned long long)number);
    setenv(variable, text, 1);
}

// The libraries, the cards and the Python part are in sim/, beside this program.
static const char *own_folder(const char *part) {
    static char folder[PATH_MAX];
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    snprintf(folder, sizeof folder, "%s/sim%s", self ? dirname(self) : ".", part);
    if (access(folder, X_OK) != 0) {
        fprintf(stderr, "simgpu: %s is missing. Build or install again.\n", folder);
        exit(EXIT_NOT_RUN);
    }
    return folder;
}

// By its whole path, since the job may change its folder.
static void set_calibration(const char *path) {
    char cause[PATH_MAX + 128];
    if (!calibration_read(&(struct calibration){0}, path, cause, sizeof cause)) {
        fprintf(stderr, "simgpu: %s.\n", cause);
        exit(EXIT_USAGE);
    }
    AUTO_FREE char *whole = realpath(path, NULL);
    setenv(ENV_CALIBRATION, whole ?: path, 1);
}

static void set_card(const char *name) {
    char path[PATH_MAX];
    if (!cards_find(own_folder("/cards"), name, path))
        refuse(name, "among the cards of --list-cards");
    set_calibration(path);
}

static void list_cards(void) {
    if (getenv(ENV_CALIBRATION))
        cards_describe(getenv(ENV_CALIBRATION), stdout);
    else
        cards_list(own_folder("/cards"), stdout);
}

static void prepend(const char *variable, const char *value) {
    const char *old = getenv(variable);
    AUTO_FREE char *joined = NULL;
    if (old && *old && asprintf(&joined, "%s:%s", value, old) < 0)
        exit(EXIT_NOT_RUN);
    setenv(variable, joined ?: value, 1);
}

// PyTorch's RPATH outranks LD_LIBRARY_PATH, so what it links must be preloaded.
static void put_libraries_first(void) {
    prepend("LD_LIBRARY_PATH", own_folder(""));
    prepend("LD_PRELOAD", PRELOADED_LIBRARIES);
    prepend("PYTHONPATH", own_folder("/python"));
}

int main(int argc, char **argv) {
    static const struct option OPTIONS[] = {
        {"calibration", required_argument, NULL, 'l'},
        {"capacity", required_argument, NULL, 'c'},
        {"devices", required_argument, NULL, 'd'},
        {"other-process", required_argument, NULL, 'o'},
        {"other-growth", required_argument, NULL, 'g'},
        {"context", required_argument, NULL, 'x'},
        {"cupti-version", required_argument, NULL, 'v'},
        {"truth", required_argument, NULL, 't'},
        {"quirk", required_argument, NULL, 'q'},
        {"card", required_argument, NULL, 'k'},
        {"list-cards", no_argument, NULL, 'L'},
        {"overcommit", no_argument, NULL, 'O'},
        {"no-values", no_argument, NULL, 'V'},
        {"no-uploads", no_argument, NULL, 'U'},
        {"made-up-weights", no_argument, NULL, 'W'},
        {"changes", required_argument, NULL, 'G'},
        {"rank", required_argument, NULL, 'r'},
        {"ranks", required_argument, NULL, 'R'},
        {"notes", required_argument, NULL, 'n'},
        {"loops", required_argument, NULL, 'p'},
        {"steps", required_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    uint32_t quirks = 0;
    for (int option; (option = getopt_long(argc, argv, "+h", OPTIONS, NULL)) != -1;) {
        switch (option) {
        case 'c':
            set_number(ENV_CAPACITY, parse_size(optarg));
            break;
        case 'l':
            set_calibration(optarg);
            break;
        case 'd':
            set_number(ENV_DEVICES, parse_number(optarg, 1, SIM_MAX_DEVICES, "from 1 to 16"));
            break;
        case 'o':
            set_number(ENV_OTHER_PROCESS, parse_size(optarg));
            break;
        case 'g':
            set_number(ENV_OTHER_GROWTH, parse_size(optarg));
            break;
        case 'x':
            set_number(ENV_CONTEXT, parse_size(optarg));
            break;
        case 'v':
            set_number(ENV_CUPTI_VERSION, parse_number(optarg, 1, UINT32_MAX, "a CUPTI version"));
            break;
        case 't':
            setenv(ENV_TRUTH, optarg, 1);
            break;
        case 'q':
            set_number(ENV_QUIRKS, quirks |= parse_quirk(optarg));
            break;
        case 'k':
            set_card(optarg);
            break;
        case 'L':
            list_cards();
            return 0;
        case 'O':
            set_number(ENV_OVERCOMMIT, 1);
            break;
        case 'V':
            set_number(ENV_NO_VALUES, 1);
            break;
        case 'U':
            set_number(ENV_NO_UPLOADS, 1);
            break;
        case 'W':
            set_number(ENV_MADE_UP_WEIGHTS, 1);
            break;
        case 'G':
            setenv(ENV_CHANGES, optarg, 1);
            break;
        case 'r':
            set_number(ENV_RANK, parse_number(optarg, 0, INT32_MAX, "a rank"));
            break;
        case 'R':
            set_number(ENV_RANKS, parse_number(optarg, 1, INT32_MAX, "a number of ranks"));
            break;
        case 'n':
            setenv(ENV_NOTES, optarg, 1);
            break;
        case 'p':
            setenv(ENV_LOOPS, optarg, true);
            break;
        case 's':
            set_number(ENV_STEPS, parse_number(optarg, 1, INT64_MAX, "a number of steps"));
            break;
        default:
            print_usage(option == 'h' ? stdout : stderr);
            return option == 'h' ? 0 : EXIT_USAGE;
        }
    }
    if (optind == argc) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    put_libraries_first();
    execvp(argv[optind], argv + optind);
    fprintf(stderr, "simgpu: cannot run %s: %s\n", argv[optind], strerror(errno));
    return EXIT_NOT_RUN;
}
