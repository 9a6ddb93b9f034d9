#include "analyzer/input/snapshot/pickle.h"

#include <endian.h>

#include "analyzer/base/containers.h"

#define BUFFER_BYTES (256 << 10)
#define MAX_NESTING 256
#define MAX_STACK (1 << 22)
// A memo's numbers count up from 0, but a pickler may skip some.
#define MAX_MEMO_GAP (1 << 16)

// As Python's pickletools names them.
enum opcode {
    MARK = '(',
    EMPTY_TUPLE = ')',
    STOP = '.',
    POP = '0',
    POP_MARK = '1',
    BINBYTES = 'B',
    SHORT_BINBYTES = 'C',
    BINFLOAT = 'G',
    BININT = 'J',
    BININT1 = 'K',
    BININT2 = 'M',
    NONE = 'N',
    BINPERSID = 'Q',
    REDUCE = 'R',
    BINSTRING = 'T',
    SHORT_BINSTRING = 'U',
    BINUNICODE = 'X',
    EMPTY_LIST = ']',
    APPEND = 'a',
    GLOBAL = 'c',
    APPENDS = 'e',
    BINGET = 'h',
    LONG_BINGET = 'j',
    BINPUT = 'q',
    LONG_BINPUT = 'r',
    SETITEM = 's',
    TUPLE = 't',
    SETITEMS = 'u',
    EMPTY_DICT = '}',
    PROTO = 0x80,
    TUPLE1 = 0x85,
    TUPLE3 = 0x87,
    NEWTRUE,
    NEWFALSE,
    LONG1,
    LONG4,
    SHORT_BINUNICODE,
    BINUNICODE8,
    BINBYTES8,
    EMPTY_SET,
    ADDITEMS,
    FROZENSET,
    STACK_GLOBAL = 0x93,
    MEMOIZE,
    FRAME
};

// The bytes of the number that follows each.
static const uint8_t ARGUMENT_BYTES[256] = {
    [BINBYTES] = 4,         [SHORT_BINBYTES] = 1, [BINFLOAT] = 8,    [BININT] = 4,
    [BININT1] = 1,          [BININT2] = 2,        [BINSTRING] = 4,   [SHORT_BINSTRING] = 1,
    [BINUNICODE] = 4,       [BINGET] = 1,         [LONG_BINGET] = 4, [BINPUT] = 1,
    [LONG_BINPUT] = 4,      [PROTO] = 1,          [LONG1] = 1,       [LONG4] = 4,
    [SHORT_BINUNICODE] = 1, [BINUNICODE8] = 8,    [BINBYTES8] = 8,   [FRAME] = 8};
#define LONGEST_OPCODE 9

struct machine {
    struct stream *stream;
    struct pickle *pickle;
    uint8_t *buffer;
    const uint8_t *at;
    const uint8_t *end;
    pickled *stack;
    size_t depth;
    size_t marks[MAX_NESTING];
    size_t mark_count;
    pickled *memo;   // an stb_ds array
    uint64_t offset; // of the buffer in the file
};

static bool have(struct machine *machine, size_t wanted) {
    size_t left = (size_t)(machine->end - machine->at);
    if (left >= wanted)
        return true;
    machine->offset += (uint64_t)(machine->at - machine->buffer);
    machine->at = memmove(machine->buffer, machine->at, left);
    left += stream_read(machine->stream, machine->buffer + left, BUFFER_BYTES - left);
    machine->end = machine->at + left;
    return left >= wanted;
}

static bool push(struct machine *machine, pickled value) {
    machine->stack[machine->depth++] = value;
    return true;
}

// Takes a text or a long number. Only its first bytes are kept.
static bool push_sized(struct machine *machine, uint64_t size, bool is_number) {
    size_t kept = MIN(size, BUFFER_BYTES);
    if ((machine->pickle->is_cut = !have(machine, kept)))
        return false;
    uint64_t number = is_number && kept && machine->at[kept - 1] >> 7 ? UINT64_MAX : 0;
    memcpy(&number, machine->at, MIN(kept, sizeof number));
    pickled value = is_number ? pickle_add_number(machine->pickle, le64toh(number))
                              : pickle_add_text(machine->pickle, (const char *)machine->at, kept);
    for (; size; size -= kept) {
        if ((machine->pickle->is_cut = !have(machine, 1)))
            return false;
        kept = MIN(size, (size_t)(machine->end - machine->at));
        machine->at += kept;
    }
    return push(machine, value);
}

static size_t floor_of(const struct machine *machine) {
    return machine->mark_count ? machine->marks[machine->mark_count - 1] : 0;
}

// Moves the top `count` values into the container below them, or into a new list.
static bool gather(struct machine *machine, size_t count, bool is_new) {
    if (machine->depth - floor_of(machine) < count + !is_new)
        return false;
    machine->depth -= count;
    pickled container = is_new ? pickle_add_container(machine->pickle, PICKLED_LIST)
                               : machine->stack[machine->depth - 1];
    return pickle_append(machine->pickle, container, machine->stack + machine->depth, count) &&
           (!is_new || push(machine, container));
}

static bool gather_marked(struct machine *machine, bool is_new) {
    return machine->mark_count &&
           gather(machine, machine->depth - machine->marks[--machine->mark_count], is_new);
}

static bool remember(struct machine *machine, uint64_t index) {
    size_t count = arrlenu(machine->memo);
    uint64_t bytes_read = machine->offset + (uint64_t)(machine->at - machine->buffer);
    if (!machine->depth || index > bytes_read + MAX_MEMO_GAP)
        return false;
    for (; count <= index; count++)
        arrput(machine->memo, 0);
    machine->memo[index] = machine->stack[machine->depth - 1];
    return true;
}

static bool execute(struct machine *machine, uint8_t opcode, uint64_t argument) {
    struct pickle *pickle = machine->pickle;
    switch (opcode) {
    case BINGET:
    case LONG_BINGET:
        return argument < arrlenu(machine->memo) && push(machine, machine->memo[argument]);
    case BINPUT:
    case LONG_BINPUT:
        return remember(machine, argument);
    case MEMOIZE:
        return remember(machine, arrlenu(machine->memo));
    case PROTO:
    case FRAME:
        return true;
    case MARK:
        machine->marks[machine->mark_count++] = machine->depth;
        return true;
    case POP:
        return machine->depth > floor_of(machine) && machine->depth--;
    case POP_MARK:
        return gather_marked(machine, true) && machine->depth--;
    case NONE:
    case BINFLOAT:
        return push(machine, 0);
    case NEWTRUE:
    case NEWFALSE:
        return push(machine, pickle_add_number(pickle, opcode == NEWTRUE));
    case BININT:
    case BININT1:
    case BININT2:
        return push(machine, pickle_add_number(pickle, (uint64_t)(int64_t)(int32_t)argument));
    case LONG1:
    case LONG4:
        return push_sized(machine, argument, true);
    case BINUNICODE:
    case SHORT_BINUNICODE:
    case BINUNICODE8:
    case BINSTRING:
    case SHORT_BINSTRING:
    case BINBYTES:
    case SHORT_BINBYTES:
    case BINBYTES8:
        return push_sized(machine, argument, false);
    case EMPTY_LIST:
    case EMPTY_TUPLE:
    case EMPTY_SET:
        return push(machine, pickle_add_container(pickle, PICKLED_LIST));
    case EMPTY_DICT:
        return push(machine, pickle_add_container(pickle, PICKLED_DICT));
    case TUPLE1 ... TUPLE3:
        return gather(machine, opcode - TUPLE1 + 1U, true);
    case APPEND:
    case SETITEM:
        return gather(machine, opcode == APPEND ? 1 : 2, false);
    case TUPLE:
    case FROZENSET:
        return gather_marked(machine, true);
    case APPENDS:
    case SETITEMS:
    case ADDITEMS:
        return gather_marked(machine, false);
    default:
        return false;
    }
}

// Nearly all of a snapshot is references to frames, so they have a loop of their own.
static void take_references(struct machine *machine) {
    const uint8_t *at = machine->at;
    const pickled *memo = machine->memo;
    size_t memo_count = arrlenu(memo);
    pickled *out = machine->stack + machine->depth;
    while (machine->end - at >= LONGEST_OPCODE) {
        uint32_t index = at[1];
        if (*at == LONG_BINGET)
            index |= (uint32_t)at[2] << 8 | (uint32_t)at[3] << 16 | (uint32_t)at[4] << 24;
        if ((*at != LONG_BINGET && *at != BINGET) || index >= memo_count)
            break;
        *out++ = memo[index];
        at += *at == LONG_BINGET ? 5 : 2;
    }
    machine->depth = (size_t)(out - machine->stack);
    machine->at = at;
}

// Puts what was still open into its containers. A list of one item has no mark, and shows as a
// list followed by something that is not a key.
static void close_all(struct machine *machine) {
    for (bool is_open = true; is_open; is_open = gather_marked(machine, false)) {
        size_t floor = floor_of(machine);
        bool is_in_list = floor && pickled_kind(machine->stack[floor - 1]) == PICKLED_LIST;
        while (!is_in_list && machine->depth >= floor + 2 &&
               pickled_kind(machine->stack[machine->depth - 2]) == PICKLED_LIST &&
               pickled_kind(machine->stack[machine->depth - 1]) >= PICKLED_LIST)
            gather(machine, 1, false);
    }
}

static bool refuse(const struct machine *machine, uint8_t opcode, struct error *error) {
    if (opcode == GLOBAL || opcode == STACK_GLOBAL || opcode == REDUCE || opcode == BINPERSID)
        return fail(error, "it holds Python objects, and a memory snapshot has only lists, dicts, "
                           "text and numbers. Nothing in it was run");
    return fail(error, "it is damaged near byte %llu",
                (unsigned long long)machine->offset + (size_t)(machine->at - machine->buffer));
}

static bool run(struct machine *machine, struct error *error) {
    struct pickle *pickle = machine->pickle;
    for (;;) {
        take_references(machine);
        if (machine->depth >= MAX_STACK || machine->mark_count == MAX_NESTING)
            return fail(error, "it nests more than %d deep, or has a batch of over %d values",
                        MAX_NESTING, MAX_STACK);
        if (pickle->is_full)
            return fail(error, "it has more than %u values. Record with a lower max_entries",
                        MAX_PICKLED);
        if ((pickle->is_cut =
                 !have(machine, 1) || !have(machine, 1 + ARGUMENT_BYTES[*machine->at])))
            return true;
        uint8_t opcode = *machine->at++;
        uint64_t argument = 0;
        for (unsigned i = 0; i < ARGUMENT_BYTES[opcode]; i++)
            argument |= (uint64_t)*machine->at++ << 8 * i;
        if (opcode == STOP)
            return true;
        if (!execute(machine, opcode, argument) && !pickle->is_full)
            return pickle->is_cut || refuse(machine, opcode, error);
    }
}

bool pickle_read(struct stream *stream, struct pickle *pickle, struct error *error) {
    *pickle = (struct pickle){0};
    AUTO_FREE uint8_t *buffer = resize_memory(NULL, BUFFER_BYTES);
    // A buffer's worth of references may come after the depth was last checked.
    AUTO_FREE pickled *stack = resize_memory(NULL, (MAX_STACK + BUFFER_BYTES) * sizeof *stack);
    struct machine machine = {.stream = stream,
                              .pickle = pickle,
                              .buffer = buffer,
                              .at = buffer,
                              .end = buffer,
                              .stack = stack};
    bool is_read = run(&machine, error);
    if (pickle->is_cut)
        close_all(&machine);
    pickle->root = machine.depth ? stack[0] : 0;
    arrfree(machine.memo);
    return is_read;
}
