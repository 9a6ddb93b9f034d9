#include "tracer/python/heap_walk.h"

#include <dlfcn.h>
#include <stdint.h>
#include <sys/mman.h>

#include "schema/clock.h"

// Only the pages that are touched take memory: about 25 bytes an object, until the walk ends.
#define MAX_OBJECTS (1 << 22)
#define FIRST_SLOTS (1 << 12)
#define OBJECTS_PER_LOOK_AT_CLOCK 4096

typedef int visitor(python_object *object, void *context);

// The start of every object and type, from CPython 3.9 to 3.14.
struct type {
    char before_flags[168];
    unsigned long flags;
    const char *documentation;
    int (*traverse)(python_object *object, visitor *visit, void *context);
};
struct object {
    uint32_t references; // the low half, which is all of it for an object that can die
    struct type *type;
};
enum {
    TYPE_IS_MADE_AT_RUN_TIME = 1 << 9,
    UNREACHED = -4,
    FENCE = -5
};

struct node {
    python_object *object;
    int32_t parent;
    // While unreached, its references that no unreached object accounts for. In the end, its place
    // in the result plus 1, or 0.
    uint32_t tally;
};

struct space {
    struct node nodes[MAX_OBJECTS];
    int32_t queue[MAX_OBJECTS];
    int32_t slots[2 * MAX_OBJECTS]; // a node's index plus 1
};

struct walk {
    struct heap_walk_plan plan;
    int (*can_refer)(python_object *object);
    uint64_t deadline_ns;
    struct space *space;
    size_t slot_count;
    int32_t count;
    int32_t queued;
    int32_t expanded;
    int32_t parent;
    bool is_over;
};

#define FOR_EACH_ITEM(item, list) \
    for (ssize_t item##_at = 0, item##_end = py.PyList_Size(list); item##_at < item##_end; \
         item##_at++) \
        for (python_object *item = py.PyList_GetItem(list, item##_at); item; item = NULL)

static struct type *type_of(python_object *object) {
    return ((struct object *)object)->type;
}

static bool is_a(python_object *object, python_object *type) {
    return py.PyType_IsSubtype((python_object *)type_of(object), type);
}

static bool is_wanted(const struct walk *walk, python_object *object) {
    FOR_EACH_ITEM (type, walk->plan.wanted_types)
        if (is_a(object, type))
            return true;
    return false;
}

static int32_t *slot_of(struct walk *walk, python_object *object) {
    size_t slot = (uintptr_t)object * 0x9e3779b97f4a7c15 >> 32;
    for (;; slot++) {
        int32_t *entry = &walk->space->slots[slot & (walk->slot_count - 1)];
        if (!*entry || walk->space->nodes[*entry - 1].object == object)
            return entry;
    }
}

static struct node *find(struct walk *walk, python_object *object) {
    int32_t entry = *slot_of(walk, object);
    return entry ? &walk->space->nodes[entry - 1] : NULL;
}

static struct node *add(struct walk *walk, python_object *object, int32_t parent) {
    if (walk->count == MAX_OBJECTS) {
        walk->is_over = true;
        return NULL;
    }
    if ((size_t)walk->count * 2 == walk->slot_count) {
        memset(walk->space->slots, 0, walk->slot_count * sizeof *walk->space->slots);
        walk->slot_count *= 2;
        for (int32_t i = 0; i < walk->count; i++)
            *slot_of(walk, walk->space->nodes[i].object) = i + 1;
    }
    struct node *node = &walk->space->nodes[walk->count++];
    *node = (struct node){object, parent, 0};
    *slot_of(walk, object) = walk->count;
    return node;
}

static int reach(python_object *object, void *context) {
    struct walk *walk = context;
    // Through a class, any instance leads to libraries' caches, and from those to anything. A class
    // that holds tensors is reached by its own name.
    bool is_own_class =
        walk->parent >= 0 && (void *)type_of(walk->space->nodes[walk->parent].object) == object;
    if (is_own_class || !walk->can_refer(object))
        return 0;
    struct node *node = find(walk, object) ?: add(walk, object, UNREACHED);
    if (node &&
        (node->parent == UNREACHED || (node->parent == FENCE && walk->parent == WALK_ROOT))) {
        *node = (struct node){object, walk->parent, 0};
        walk->space->queue[walk->queued++] = (int32_t)(node - walk->space->nodes);
    }
    return walk->is_over;
}

static bool goes_on(struct walk *walk, int32_t count) {
    walk->is_over |= count % OBJECTS_PER_LOOK_AT_CLOCK == 0 && clock_now() > walk->deadline_ns;
    return !walk->is_over;
}

static void traverse(struct walk *walk, python_object *object, visitor *visit) {
    if (type_of(object)->traverse)
        type_of(object)->traverse(object, visit, walk);
}

static void expand(struct walk *walk) {
    while (walk->expanded < walk->queued && goes_on(walk, walk->expanded)) {
        walk->parent = walk->space->queue[walk->expanded++];
        traverse(walk, walk->space->nodes[walk->parent].object, reach);
    }
}

static void start_at(struct walk *walk, python_object *object, int32_t kind) {
    walk->parent = kind;
    reach(object, walk);
}

static int account_for(python_object *object, void *context) {
    struct node *node = find(context, object);
    if (node && node->parent == UNREACHED && node->tally)
        node->tally--;
    return 0;
}

// As the collector does it: what has references from elsewhere is alive, and the rest is garbage.
static void walk_the_rest(struct walk *walk) {
    int32_t first = walk->count;
    FOR_EACH_ITEM (object, walk->plan.everything) {
        struct node *node = find(walk, object) ? NULL : add(walk, object, UNREACHED);
        if (node)
            node->tally = ((struct object *)object)->references - 1; // the list's own
    }
    struct node *rest = walk->space->nodes + first;
    int32_t count = walk->count - first;
    for (int32_t i = 0; i < count && goes_on(walk, i); i++)
        traverse(walk, rest[i].object, account_for);
    for (int32_t i = 0; i < count && !walk->is_over; i++)
        if (rest[i].tally)
            start_at(walk, rest[i].object, WALK_NATIVE);
    expand(walk);
    // A path through garbage says most if it starts at an instance of one of the job's classes, and
    // least if at the tensor itself.
    python_object *tensor_type = count ? py.PyList_GetItem(walk->plan.wanted_types, 0) : NULL;
    for (int rank = 0; rank < 3; rank++) {
        for (int32_t i = 0; i < count && !walk->is_over; i++) {
            python_object *object = rest[i].object;
            if (rest[i].parent == UNREACHED && (rank == 2 || !is_a(object, tensor_type)) &&
                (rank || type_of(object)->flags & TYPE_IS_MADE_AT_RUN_TIME)) {
                start_at(walk, object, WALK_GARBAGE);
                expand(walk);
            }
        }
    }
}

// Python may collect garbage whenever we allocate, so the caller has switched that off.
static python_object *list_paths(struct walk *walk) {
    struct node *nodes = walk->space->nodes;
    for (int32_t i = walk->queued; i-- > 0;) {
        struct node *node = &nodes[walk->space->queue[i]];
        node->tally = node->tally || is_wanted(walk, node->object);
        if (node->tally && node->parent >= 0)
            nodes[node->parent].tally = 1;
    }
    python_object *result = py.PyList_New(0);
    for (int32_t i = 0; i < walk->queued && result; i++) {
        struct node *node = &nodes[walk->space->queue[i]];
        if (!node->tally)
            continue;
        node->tally = (uint32_t)py.PyList_Size(result) + 1;
        python_object *pair =
            py.Py_BuildValue("Oi", node->object,
                             node->parent < 0 ? node->parent : (int)nodes[node->parent].tally - 1);
        if (!pair || py.PyList_Append(result, pair) != 0) {
            py.Py_DecRef(result);
            result = NULL;
        }
        py.Py_DecRef(pair);
    }
    return result;
}

python_object *heap_walk(struct heap_walk_plan plan) {
    struct walk walk = {
        .plan = plan,
        .can_refer = dlsym(RTLD_DEFAULT, "PyObject_IS_GC"),
        .deadline_ns = clock_now() + (uint64_t)(MAX(plan.seconds, 0) * NS_PER_SECOND),
        .space = mmap(NULL, sizeof *walk.space, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
        .slot_count = FIRST_SLOTS,
    };
    if (walk.space == MAP_FAILED)
        return py.PyErr_NoMemory();
    FOR_EACH_ITEM (fence, plan.fences)
        if (!*slot_of(&walk, fence))
            add(&walk, fence, FENCE);
    FOR_EACH_ITEM (group, plan.root_groups) {
        FOR_EACH_ITEM (root, group)
            start_at(&walk, root, WALK_ROOT);
        expand(&walk);
    }
    walk_the_rest(&walk);
    python_object *result = list_paths(&walk);
    munmap(walk.space, sizeof *walk.space);
    return result;
}
