#include "tracer/python/scan/native_arrays.h"

#include "schema/basics.h"
#include "tracer/python/scan/peek.h"
#include "tracer/python/scan/recent_blocks.h"
#include "tracer/python/scan/scratch.h"

#define MOST_LINKS 12
#define MOST_CHAINS 4
#define MOST_PAIRS 2048
#define MOST_OBJECT_WORDS 128
// Of an object whose size the heap does not give.
#define USUAL_OBJECT_WORDS 8
#define SEARCHES_IN_A_SCAN 24

// Each link is the number of a word in the object that the one before leads to.
struct chain {
    uint8_t count;
    uint8_t links[MOST_LINKS];
};

struct pair {
    uint64_t first;
    uint64_t second;
    struct chain chain;
};

static struct array_class {
    // Two arrays that have no block yet may lead to others' by chance. So the chain that has fitted
    // most often is tried first, and a new one takes the last place.
    struct known_chain {
        struct chain chain;
        uint64_t fits;
    } known[MOST_CHAINS];
    unsigned chain_count;
    python_object *unexplained; // the last of this scan that no chain fitted
    unsigned searches;
} classes[SCANNED_LIMIT];

void native_arrays_begin(void) {
    for (struct array_class *class = classes; class < classes + SCANNED_LIMIT; class ++) {
        class->unexplained = NULL;
        class->searches = 0;
    }
}

// By the size that malloc keeps before a chunk. std::make_shared puts two words of its own first.
static unsigned words_in(uint64_t object) {
    for (int before = 0; before <= 2; before += 2) {
        uint64_t words = (peek(object, -1 - before) & ~7ULL) / sizeof object;
        if (object % 16 == 0 && words >= 4 && words % 2 == 0 && words <= 4 * MOST_OBJECT_WORDS)
            return (unsigned)MIN(words - 1 - before, MOST_OBJECT_WORDS);
    }
    return USUAL_OBJECT_WORDS;
}

// Other Python objects are the walk's own business.
static bool is_native_object(uint64_t address) {
    return (peek(address, 0) || peek(address, 1)) && !object_at(address) &&
           !recent_blocks_have(address);
}

static struct chain search(python_object *first, python_object *second) {
    ARRAY_OF(struct pair) pairs = {0};
    struct scratch_map seen = {0};
    struct chain found = {0};
    ARRAY_ADD(&pairs, (struct pair){.first = (uintptr_t)first, .second = (uintptr_t)second});
    for (size_t i = 0; i < pairs.count && !found.count; i++) {
        struct pair pair = pairs.items[i];
        size_t words =
            i ? words_in(pair.first)
              : MIN((size_t)type_of(first)->basic_size / sizeof first, MOST_OBJECT_WORDS);
        for (size_t word = 0; word < words && !found.count; word++) {
            struct pair next = {peek(pair.first, (int64_t)word), peek(pair.second, (int64_t)word),
                                pair.chain};
            next.chain.links[next.chain.count++] = (uint8_t)word;
            if (next.first == next.second)
                continue;
            if (recent_blocks_have(next.first) && recent_blocks_have(next.second))
                found = next.chain;
            else if (next.chain.count < MOST_LINKS && pairs.count < MOST_PAIRS &&
                     is_native_object(next.first) && is_native_object(next.second) &&
                     !scratch_map_get(&seen, next.first) && scratch_map_set(&seen, next.first, 1))
                ARRAY_ADD(&pairs, next);
        }
    }
    scratch_release(&pairs.array);
    scratch_map_release(&seen);
    return found;
}

static uint64_t follow(const struct chain *chain, python_object *array) {
    uint64_t address = (uintptr_t)array;
    for (unsigned i = 0; i < chain->count; i++)
        address = peek(address, chain->links[i]);
    return address;
}

static void count_fit(struct array_class *class, unsigned index) {
    struct known_chain fitted = class->known[index];
    fitted.fits++;
    for (; index && class->known[index - 1].fits < fitted.fits; index--)
        class->known[index] = class->known[index - 1];
    class->known[index] = fitted;
}

// The analyzer ignores an address that is in no block, so the first chain's is worth giving.
uint64_t native_array_data(python_object *array, enum scanned_class kind) {
    struct array_class *class = &classes[kind];
    for (unsigned i = 0; i < class->chain_count; i++) {
        uint64_t address = follow(&class->known[i].chain, array);
        if (recent_blocks_have(address)) {
            count_fit(class, i);
            return address;
        }
    }
    python_object *other = class->unexplained;
    class->unexplained = array;
    if (other && class->searches++ < SEARCHES_IN_A_SCAN) {
        struct chain chain = search(array, other);
        if (chain.count) {
            class->chain_count = MIN(class->chain_count + 1, MOST_CHAINS);
            class->known[class->chain_count - 1] = (struct known_chain){.chain = chain};
            return follow(&chain, array);
        }
    }
    return class->chain_count ? follow(&class->known->chain, array) : 0;
}
