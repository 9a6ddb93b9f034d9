#include "analyzer/output/export/pickler.h"

#include "analyzer/base/escape.h"
#include "schema/basics.h"

static void put_with_argument(FILE *out, const char *opcode, uint64_t argument, unsigned bytes) {
    fputs(opcode, out);
    for (unsigned i = 0; i < bytes; i++)
        putc((int)(argument >> 8 * i & 0xff), out);
}

void pickle_put_text(FILE *out, const char *text) {
    AUTO_FREE char *valid = escape_invalid_utf8(text);
    put_with_argument(out, "X", strlen(valid), 4);
    fputs(valid, out);
}

void pickle_put_number(FILE *out, uint64_t number) {
    if (number <= INT32_MAX)
        put_with_argument(out, "J", number, 4);
    else
        put_with_argument(out, "\x8a\x08", number & INT64_MAX, 8);
}

void pickle_put_memo(FILE *out, uint32_t memo) {
    put_with_argument(out, "r", memo, 4);
}

void pickle_put_again(FILE *out, uint32_t memo) {
    put_with_argument(out, "j", memo, 4);
}
