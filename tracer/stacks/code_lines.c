#include "tracer/stacks/code_lines.h"

#include <limits.h>
#include <stdbool.h>

// A run of instructions on one line.
struct entry {
    int length; // in bytes of bytecode
    int line_change;
    bool has_no_line;
    size_t size; // in the table
};

// Pairs of a length, and the change of line that follows it.
static struct entry read_lnotab(const struct code_lines *table, size_t at) {
    return (struct entry){.length = at < table->size ? table->bytes[at] : INT_MAX,
                          .line_change = at ? (int8_t)table->bytes[at - 1] : 0,
                          .size = 2};
}

// Pairs of a length, and the change of line that comes before it.
static struct entry read_pair(const struct code_lines *table, size_t at) {
    int change = (int)(int8_t)table->bytes[at + 1];
    return (struct entry){table->bytes[at], change == INT8_MIN ? 0 : change, change == INT8_MIN, 2};
}

// A byte with its top bit set, four bits of form and three of length; then what the form needs.
static struct entry read_location(const struct code_lines *table, size_t at) {
    enum {
        FIRST_ONE_LINE_FORM = 10,
        FIRST_VARINT_FORM = 13,
        NO_LOCATION_FORM = 15
    };
    const uint8_t *bytes = table->bytes + at;
    int form = *bytes >> 3 & 15;
    struct entry entry = {((*bytes & 7) + 1) * 2, 0, form == NO_LOCATION_FORM, 1};
    while (at + entry.size < table->size && bytes[entry.size] < 0x80)
        entry.size++;
    unsigned varint = 0;
    for (size_t i = 1; form >= FIRST_VARINT_FORM && i < entry.size && i <= 5; i++) {
        varint |= (bytes[i] & 63U) << 6 * (i - 1);
        if (!(bytes[i] & 64))
            break;
    }
    if (form >= FIRST_VARINT_FORM)
        entry.line_change = varint & 1 ? -(int)(varint >> 1) : (int)(varint >> 1);
    else if (form >= FIRST_ONE_LINE_FORM)
        entry.line_change = form - FIRST_ONE_LINE_FORM;
    return entry;
}

static bool read_entry(const struct code_lines *table, size_t position, struct entry *entry) {
    // Python 3.9's last line has no entry of its own.
    if (position >= table->size + (table->minor == 9) - (table->minor == 10 && table->size))
        return false;
    *entry = table->minor == 9    ? read_lnotab(table, position)
             : table->minor == 10 ? read_pair(table, position)
                                  : read_location(table, position);
    return true;
}

bool code_lines_go_on(const struct code_lines *table, struct line_cursor cursor) {
    // A call of several lines runs those of its arguments first.
    int furthest = cursor.furthest_down;
    bool is_own = true;
    for (struct entry entry; read_entry(table, cursor.position, &entry); is_own = false) {
        cursor.position += entry.size;
        cursor.lines_down += entry.line_change;
        if (!is_own && !entry.has_no_line && cursor.lines_down > furthest)
            return true;
        furthest = cursor.lines_down > furthest ? cursor.lines_down : furthest;
    }
    return false;
}

int code_lines_find(const struct code_lines *table, struct line_cursor *cursor, int offset) {
    if (offset < cursor->offset)
        *cursor = (struct line_cursor){0};
    for (struct entry entry; offset >= 0 && read_entry(table, cursor->position, &entry);) {
        int lines_down = cursor->lines_down + entry.line_change;
        if (offset - cursor->offset < entry.length)
            return table->first_line + (entry.has_no_line ? 0 : lines_down);
        *cursor = (struct line_cursor){
            cursor->position + entry.size, cursor->offset + entry.length, lines_down,
            lines_down > cursor->furthest_down ? lines_down : cursor->furthest_down};
    }
    return table->first_line;
}
