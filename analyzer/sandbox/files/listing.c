#include "analyzer/sandbox/files/listing.h"

#include <dirent.h>
#include <errno.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/sandbox/files/lookup.h"

// A descriptor's offset says which list it is reading, so that this survives dup() and fork(), and
// rewinddir() starts anew. Every file system takes such an offset, and hardly any gives one.
#define AT_END 0x5a000000
#define MOST_LISTS 0x10000

static struct list {
    struct entry *entries;
    size_t next;
} lists[MOST_LISTS];

// Gives the size of what it wrote.
static int64_t write_entries(const struct tracee *tracee, struct list *list, off_t offset) {
    size_t room = MIN(tracee->arguments[2], MIB);
    AUTO_FREE char *records = zeroed_array(room + 1, 1);
    size_t used = 0;
    for (; list->next < arrlenu(list->entries); list->next++) {
        const struct entry *entry = &list->entries[list->next];
        size_t name_at = offsetof(struct dirent64, d_name);
        size_t size = roundup(name_at + strlen(entry->name) + 1, sizeof(uint64_t));
        if (used + size > room)
            break;
        struct dirent64 head = {entry->inode, offset, (unsigned short)size, entry->type, ""};
        memcpy(records + used, &head, name_at);
        memcpy(records + used + name_at, entry->name, strlen(entry->name) + 1);
        used += size;
    }
    if (!used && list->next < arrlenu(list->entries))
        return -EINVAL;
    return tracee_write(tracee, tracee->arguments[1], records, used) ? (int64_t)used : -EFAULT;
}

int64_t listing_read(struct tracee *tracee, const struct call *call) {
    static int last;
    int descriptor = (int)argument_or(tracee, call->first.folder, 0);
    int64_t offset = tracee_descriptor_number(tracee, descriptor, "pos:");
    struct place folder;
    if (offset == AT_END)
        return 0;
    if (!offset && !lookup_descriptor(tracee, descriptor, &folder) && folder.exists &&
        S_ISDIR(folder.status.st_mode) && view_is_merged(&folder)) {
        last = last % (MOST_LISTS - 1) + 1;
        view_free_list(lists[last].entries);
        lists[last] = (struct list){view_list(&folder), 0};
        offset = AT_END + last;
    }
    if (offset <= AT_END || offset >= AT_END + MOST_LISTS || !lists[offset - AT_END].entries)
        return PROCEED;
    struct list *list = &lists[offset - AT_END];
    int64_t size = write_entries(tracee, list, offset);
    if (list->next == arrlenu(list->entries)) {
        view_free_list(list->entries);
        list->entries = NULL;
        offset = AT_END;
    }
    int64_t moved =
        TRACEE_CALL(tracee, SYS_lseek, (uint64_t)descriptor, (uint64_t)offset, SEEK_SET);
    return moved < 0 ? moved : size;
}
