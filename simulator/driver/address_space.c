// Device addresses. They are real, unreadable address space, so a tool that follows one crashes
// as it would on hardware; and a freed one is the next to be handed out.
#include <string.h>
#include <sys/mman.h>

#include "simulator/driver/driver.h"

#define SLOT_BYTES 512
#define SLOTS (PAGE_BYTES / SLOT_BYTES)
#define LARGEST_SHARING_BYTES MIB

struct page {
    struct page *next;
    uint64_t address;
    size_t taken_slots;
    uint8_t taken[SLOTS];
};

static struct page *shared_pages[SIM_MAX_DEVICES];

uint64_t addresses_reserve(uint64_t bytes) {
    bytes = round_up(bytes, PAGE_BYTES);
    char *start = mmap(NULL, bytes + PAGE_BYTES, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return 0;
    uint64_t address = round_up((uint64_t)start, PAGE_BYTES);
    uint64_t before = address - (uint64_t)start;
    if (before)
        munmap(start, before);
    munmap(start + before + bytes, PAGE_BYTES - before);
    return address;
}

void addresses_release(uint64_t address, uint64_t bytes) {
    munmap((void *)address, round_up(bytes, PAGE_BYTES));
}

static uint64_t take_whole_pages(int device, uint64_t bytes) {
    // Rounding an absurd request could wrap it to a small one.
    uint64_t rounded = bytes > sim_settings()->limit ? bytes : round_up(bytes, PAGE_BYTES);
    if (device_charge(device, SIM_BLOCKS, rounded) != CUDA_SUCCESS)
        return 0;
    uint64_t address = addresses_reserve(bytes);
    if (!address)
        sim_abort("out of address space");
    return address;
}

static void give_back_whole_pages(int device, uint64_t address, uint64_t bytes) {
    addresses_release(address, bytes);
    device_refund(device, SIM_BLOCKS, round_up(bytes, PAGE_BYTES));
}

static uint64_t take_slots(struct page *page, size_t count) {
    static const uint8_t FREE[SLOTS];
    uint8_t *first =
        page->taken_slots + count <= SLOTS ? memmem(page->taken, SLOTS, FREE, count) : NULL;
    if (!first)
        return 0;
    memset(first, 1, count);
    page->taken_slots += count;
    return page->address + (uint64_t)(first - page->taken) * SLOT_BYTES;
}

uint64_t pages_take(int device, uint64_t bytes) {
    if (bytes > LARGEST_SHARING_BYTES)
        return take_whole_pages(device, bytes);
    size_t count = round_up(bytes, SLOT_BYTES) / SLOT_BYTES;
    for (struct page *page = shared_pages[device]; page; page = page->next) {
        uint64_t address = take_slots(page, count);
        if (address)
            return address;
    }
    uint64_t address = take_whole_pages(device, PAGE_BYTES);
    if (!address)
        return 0;
    struct page *page = sim_zeroed(sizeof *page);
    page->address = address;
    page->next = shared_pages[device];
    shared_pages[device] = page;
    return take_slots(page, count);
}

void pages_give_back(int device, uint64_t address, uint64_t bytes) {
    if (bytes > LARGEST_SHARING_BYTES) {
        give_back_whole_pages(device, address, bytes);
        return;
    }
    struct page **link = &shared_pages[device];
    while (address - (*link)->address >= PAGE_BYTES)
        link = &(*link)->next;
    struct page *page = *link;
    size_t count = round_up(bytes, SLOT_BYTES) / SLOT_BYTES;
    memset(page->taken + (address - page->address) / SLOT_BYTES, 0, count);
    page->taken_slots -= count;
    if (!page->taken_slots) {
        give_back_whole_pages(device, page->address, PAGE_BYTES);
        *link = page->next;
        free(page);
    }
}
