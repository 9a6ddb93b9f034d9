#include "simulator/cards.h"

#include <ctype.h>
#include <glob.h>
#include <inttypes.h>

#include "schema/basics.h"
#include "simulator/calibration.h"

#define ENDING ".txt"

static struct calibration card_at(const char *path) {
    struct calibration card;
    char cause[PATH_MAX + 128];
    if (!calibration_read(&card, path, cause, sizeof cause))
        fprintf(stderr, "simgpu: %s.\n", cause);
    return card;
}

static int smallest_first(const void *a, const void *b) {
    uint64_t left = card_at(*(char *const *)a).total_bytes;
    uint64_t right = card_at(*(char *const *)b).total_bytes;
    return (left > right) - (left < right);
}

static glob_t card_files(const char *folder) {
    char pattern[2 * PATH_MAX];
    char *end = pattern;
    for (const char *at = folder; *at; *end++ = *at++)
        if (strchr("*?[\\", *at))
            *end++ = '\\';
    snprintf(end, sizeof pattern - (size_t)(end - pattern), "/*" ENDING);
    glob_t files = {0};
    glob(pattern, 0, NULL, &files);
    return files;
}

static bool is_same_name(const char *a, const char *b, const char *b_end) {
    for (;; a++, b++) {
        a += strspn(a, " -_");
        b += strspn(b, " -_");
        if (!*a || b >= b_end || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && b >= b_end;
    }
}

bool cards_find(const char *folder, const char *name, char path[PATH_MAX]) {
    glob_t files = card_files(folder);
    *path = '\0';
    for (size_t i = 0; i < files.gl_pathc && *name; i++) {
        const char *file = strrchr(files.gl_pathv[i], '/') + 1;
        struct calibration card = card_at(files.gl_pathv[i]);
        if (is_same_name(name, file, strrchr(file, '.')) ||
            is_same_name(name, card.name, strchr(card.name, '\0')) ||
            (*card.alias && is_same_name(name, card.alias, strchr(card.alias, '\0'))))
            snprintf(path, PATH_MAX, "%s", files.gl_pathv[i]);
    }
    globfree(&files);
    return *path;
}

void cards_describe(const char *path, FILE *out) {
    struct calibration card = card_at(path);
    const char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    size_t size =
        MIN((size_t)((strrchr(file, '.') ?: strchr(file, '\0')) - file), strcspn(file, " "));
    fprintf(out, "%.*s %" PRIu64 " %" PRIu64 "\n", (int)size, file,
            card.total_bytes - MIN(card.total_bytes, card.driver_bytes), card.context_bytes);
}

void cards_list(const char *folder, FILE *out) {
    glob_t files = card_files(folder);
    if (files.gl_pathc)
        qsort(files.gl_pathv, files.gl_pathc, sizeof *files.gl_pathv, smallest_first);
    for (size_t i = 0; i < files.gl_pathc; i++)
        cards_describe(files.gl_pathv[i], out);
    globfree(&files);
}
