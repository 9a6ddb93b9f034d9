#include "analyzer/input/common/sorter.h"

#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/input/files/scratch_file.h"

#define RUN_RECORDS (1 << 19)
#define READ_RECORDS 1024

// A sorted stretch of the file, and the part of it that has been read.
struct run {
    uint64_t first;
    uint64_t read;
    struct record *records;
    size_t at;
    size_t count;
};

struct sorter {
    struct record *fresh; // not in the file
    size_t fresh_at;
    struct run *runs;
    uint32_t order;
    int file;
    struct error failure;
};

struct sorter *sorter_create(void) {
    struct sorter *sorter = zeroed_array(1, sizeof *sorter);
    sorter->file = -1;
    return sorter;
}

void sorter_destroy(struct sorter *sorter) {
    FOR_EACH (run, sorter->runs)
        free(run->records);
    arrfree(sorter->runs);
    arrfree(sorter->fresh);
    if (sorter->file >= 0)
        close(sorter->file);
    free(sorter);
}

static int by_time(const void *left, const void *right) {
    const struct record *a = left;
    const struct record *b = right;
    return ORDER(a->time_ns, b->time_ns)
               ?: ORDER(b->duration_ns, a->duration_ns) ?: ORDER(a->order, b->order);
}

static void spill(struct sorter *sorter) {
    char path[PATH_MAX];
    if (sorter->file < 0 && (sorter->file = scratch_file_create(path, &sorter->failure)) >= 0)
        unlink(path);
    SORT(sorter->fresh, by_time);
    ssize_t size = RUN_RECORDS * sizeof *sorter->fresh;
    if (sorter->file >= 0 && write(sorter->file, sorter->fresh, (size_t)size) != size)
        fail(&sorter->failure, "there is no room for a scratch file. Set TMPDIR");
    struct run run = {.first = arrlenu(sorter->runs) * RUN_RECORDS,
                      .records = zeroed_array(READ_RECORDS, sizeof *run.records)};
    arrput(sorter->runs, run);
    arrdeln(sorter->fresh, 0, RUN_RECORDS);
}

void sorter_add(struct sorter *sorter, struct record record) {
    record.order = sorter->order++;
    arrput(sorter->fresh, record);
    if (arrlen(sorter->fresh) == RUN_RECORDS)
        spill(sorter);
}

static void refill(const struct sorter *sorter, struct run *run) {
    size_t wanted = MIN(READ_RECORDS, RUN_RECORDS - run->read) * sizeof *run->records;
    ssize_t size = pread(sorter->file, run->records, wanted,
                         (off_t)((run->first + run->read) * sizeof *run->records));
    run->at = 0;
    run->count = (size_t)MAX(size, 0) / sizeof *run->records;
    run->read += run->count;
}

bool sorter_rewind(struct sorter *sorter, struct error *error) {
    if (*sorter->failure.message)
        return fail(error, "%s", sorter->failure.message);
    SORT(sorter->fresh, by_time);
    sorter->fresh_at = 0;
    FOR_EACH (run, sorter->runs) {
        run->read = 0;
        refill(sorter, run);
    }
    return true;
}

bool sorter_next(struct sorter *sorter, struct record *record) {
    const struct record *least =
        sorter->fresh_at < arrlenu(sorter->fresh) ? &sorter->fresh[sorter->fresh_at] : NULL;
    struct run *from = NULL;
    FOR_EACH (run, sorter->runs) {
        if (run->at < run->count && (!least || by_time(&run->records[run->at], least) < 0)) {
            least = &run->records[run->at];
            from = run;
        }
    }
    if (!least)
        return false;
    *record = *least;
    if (!from)
        sorter->fresh_at++;
    else if (++from->at == from->count)
        refill(sorter, from);
    return true;
}
