#include "tracer/python/scan/peek.h"

#include <sys/uio.h>
#include <unistd.h>

#include "schema/basics.h"
#include "tracer/python/scan/scratch.h"

// No system has smaller pages, so each of these can be read whole or not at all.
#define PAGE_WORDS 512
#define PAGE_BYTES (PAGE_WORDS * sizeof(uint64_t))
#define KEPT_PAGES 512
// Most words that are not pointers lie outside these, and cost no system call.
#define LOWEST_ADDRESS (64 * KIB)
#define ADDRESS_LIMIT (1ULL << 48)

struct page {
    uint64_t number;
    uint64_t words[PAGE_WORDS];
};

static ARRAY_OF(struct page) pages;
static pid_t own_pid;

bool peek_begin(void) {
    static const uint64_t KNOWN = 1;
    own_pid = getpid();
    return ARRAY_EXTEND(&pages, KEPT_PAGES) && peek((uintptr_t)&KNOWN, 0) == KNOWN;
}

void peek_end(void) {
    scratch_release(&pages.array);
}

uint64_t peek(uint64_t address, int64_t index) {
    address += (uint64_t)index * sizeof address;
    if (address % sizeof address || address < LOWEST_ADDRESS || address >= ADDRESS_LIMIT)
        return 0;
    uint64_t number = address / PAGE_BYTES;
    struct page *page = &pages.items[number % KEPT_PAGES];
    if (page->number != number) {
        page->number = number;
        if (process_vm_readv(own_pid, &(struct iovec){page->words, PAGE_BYTES}, 1,
                             &(struct iovec){(void *)(number * PAGE_BYTES), PAGE_BYTES}, 1,
                             0) != PAGE_BYTES)
            memset(page->words, 0, PAGE_BYTES);
    }
    return page->words[address / sizeof address % PAGE_WORDS];
}

bool peek_is_text(uint64_t address, const char *text) {
    for (;; address++, text++) {
        if ((char)(peek(address - address % 8, 0) >> address % 8 * 8) != *text)
            return false;
        if (!*text)
            return true;
    }
}
