#include "analyzer/sandbox/files/writes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/sandbox/base/notes.h"
#include "analyzer/sandbox/base/settings.h"
#include "analyzer/sandbox/files/large_files.h"
#include "analyzer/sandbox/files/lookup.h"
#include "analyzer/sandbox/files/room.h"

#define LEAST_HOLE (64 * KIB)
// The kernel writes no more in one call.
#define LONGEST_WRITE 0x7ffff000

static struct { uint64_t key; } * incomplete;

// With its time of birth, since an inode's number is soon used again.
static uint64_t identity_of(const char *path) {
    struct statx status = {0};
    statx(AT_FDCWD, path, 0, STATX_INO | STATX_BTIME, &status);
    return hash_with(hash_with(status.stx_ino, (uint64_t)status.stx_btime.tv_sec),
                     status.stx_btime.tv_nsec);
}

void writes_check_whole(const struct place *place) {
    if (incomplete && hmgeti(incomplete, identity_of(place->real)) >= 0)
        note("no-room", "%s", place->path);
}

static bool is_zeros(const struct tracee *tracee, struct iovec piece) {
    static const char ZEROS[256 * KIB];
    static char data[sizeof ZEROS];
    for (size_t done = 0, size; done < piece.iov_len; done += size) {
        size = MIN(sizeof data, piece.iov_len - done);
        if (!tracee_read(tracee, (uint64_t)piece.iov_base + done, data, size) ||
            memcmp(data, ZEROS, size) != 0)
            return false;
    }
    return true;
}

static bool make_hole(const char *path, off_t offset, off_t size) {
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    off_t end = lseek(file, 0, SEEK_END);
    bool is_made = (offset >= end || fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                               offset, size) == 0) &&
                   (offset + size <= end || ftruncate(file, offset + size) == 0);
    close(file);
    return is_made;
}

static bool is_download(const struct place *place) {
    FOR_EACH (folder, settings.downloads)
        if (path_below(place->path, folder->path))
            return true;
    return false;
}

static bool is_copy(const struct tracee *tracee, int descriptor, struct place *place) {
    return !lookup_descriptor(tracee, descriptor, place) && place->layer == LAYER_COPY &&
           place->exists && S_ISREG(place->status.st_mode) && !lookup_is_output(&place->status);
}

// C++'s streams write what they had buffered and a large block in one writev(). Only the first is
// written then, and the caller comes back with the rest.
static struct iovec first_piece(struct tracee *tracee, bool is_vector) {
    struct iovec pieces[2] = {0};
    if (!is_vector) {
        memcpy(&pieces->iov_base, &tracee->arguments[1], sizeof(uint64_t));
        pieces->iov_len = tracee->arguments[2];
        return *pieces;
    }
    size_t count = MIN(tracee->arguments[2], COUNT_OF(pieces));
    tracee_read(tracee, tracee->arguments[1], pieces, count * sizeof *pieces);
    if (pieces->iov_len && pieces[1].iov_len >= LEAST_HOLE)
        tracee->arguments[2] = 1;
    return pieces[!pieces->iov_len];
}

// The call's `flags` is the argument with its offset.
int64_t writes_write(struct tracee *tracee, const struct call *call) {
    int descriptor = (int)*tracee->arguments;
    int result = large_file_prepare_write(tracee, descriptor);
    struct stat status;
    struct place place;
    bool is_vector = strchr(call->name, 'v');
    if (result || stat(tracee_descriptor(tracee, descriptor).text, &status) != 0 ||
        !S_ISREG(status.st_mode) ||
        (!is_vector && status.st_size < LARGE_FILE && tracee->arguments[2] < LEAST_HOLE) ||
        !is_copy(tracee, descriptor, &place))
        return result ?: PROCEED;
    struct iovec piece = first_piece(tracee, is_vector);
    piece.iov_len = MIN(piece.iov_len, LONGEST_WRITE);
    off_t size = (off_t)piece.iov_len;
    int64_t flags = tracee_descriptor_number(tracee, descriptor, "flags:");
    int64_t given = (int64_t)argument_or(tracee, call->flags, (uint64_t)-1);
    off_t offset = flags & O_APPEND ? status.st_size
                   : given >= 0     ? given
                                    : tracee_descriptor_number(tracee, descriptor, "pos:");
    if (!size || (flags & O_ACCMODE) == O_RDONLY)
        return PROCEED;
    bool is_hole = piece.iov_len >= LEAST_HOLE && is_zeros(tracee, piece);
    // Through a descriptor that also reads, it could be read back unseen.
    bool is_dropped = !is_hole && offset + size >= LARGE_FILE && (flags & O_ACCMODE) == O_WRONLY &&
                      !is_download(&place) && !room_is_left(size);
    if (!(is_hole || is_dropped) || !make_hole(place.real, offset, size))
        return PROCEED;
    if (is_dropped)
        ROW_OF(incomplete, identity_of(place.real));
    if (given < 0)
        TRACEE_CALL(tracee, SYS_lseek, (uint64_t)descriptor, (uint64_t)(offset + size), SEEK_SET);
    return size;
}

int64_t writes_other(struct tracee *tracee, const struct call *call) {
    return large_file_prepare_write(tracee, (int)argument_or(tracee, call->first.folder, 0))
               ?: PROCEED;
}

int64_t writes_lock(struct tracee *tracee, const struct call *call) {
    struct flock lock;
    return tracee_read(tracee, tracee->arguments[2], &lock, sizeof lock) && lock.l_type == F_WRLCK
               ? writes_other(tracee, call)
               : PROCEED;
}

int64_t writes_allocate(struct tracee *tracee, const struct call *call) {
    struct place place;
    off_t end = (off_t)(tracee->arguments[2] + tracee->arguments[3]);
    int64_t result = writes_other(tracee, call);
    if (result != PROCEED || tracee->arguments[1] || end < LARGE_FILE ||
        !is_copy(tracee, (int)*tracee->arguments, &place))
        return result;
    return end <= place.status.st_size || truncate(place.real, end) == 0 ? 0 : -errno;
}

// The kernel's copy would fill the holes. Told that it cannot, a program reads and writes instead.
int64_t writes_transfer(struct tracee *tracee, const struct call *call) {
    struct place place;
    struct stat source;
    struct proc_path from =
        tracee_descriptor(tracee, (int)argument_or(tracee, call->second.folder, 0));
    int64_t result = writes_other(tracee, call);
    return result == PROCEED && stat(from.text, &source) == 0 && source.st_size >= LARGE_FILE &&
                   (source.st_blocks * 512 < source.st_size / 2 || !room_is_left(source.st_size)) &&
                   is_copy(tracee, (int)argument_or(tracee, call->first.folder, 0), &place)
               ? -EINVAL
               : result;
}
