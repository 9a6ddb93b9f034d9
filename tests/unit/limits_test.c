#include <zlib.h>

#include "analyzer/base/json.h"
#include "tests/support/reading.h"

SCRATCH_SUITE(limits);

#define assert_literal_refused(bytes, words) assert_refused(bytes, sizeof(bytes) - 1, words)

static const char *repeated(const char *start, char letter, size_t count) {
    char *text = format("%s%*s", start, (int)count, "");
    memset(text + strlen(start), letter, count);
    return text;
}

Test(limits, nothing_in_a_pickle_is_run) {
    assert_literal_refused("\x80\2cos\nsystem\nX\5\0\0\0false\x85R.", "Nothing in it was run");
}

Test(limits, a_pickle_of_something_else_is_named) {
    assert_literal_refused("\x80\2](K\1K\2e.", "not a PyTorch memory snapshot");
    assert_literal_refused("\x80\2]r\xff\xff\xff\x7f.", "damaged near byte 8");
}

Test(limits, an_address_of_nine_bytes_is_read) {
    static const char BYTES[] = "\x80\5](}(\x8c\7address\x8a\x09\0\0\0\0\0\0\0\x80\0"
                                "\x8c\x0atotal_sizeM\0\4ue.";
    struct error error;
    assert_equal(try_bytes(BYTES, sizeof BYTES - 1, &error)->memory.final_reserved, 1024);
}

Test(limits, deep_nesting_is_refused) {
    assert_refused(repeated("\x80\2", '(', 1000), 1000, "nests more than 256 deep");
    assert_refused(repeated("{\"traceEvents\":", '[', 1000), 1000, "nests more than 64 deep");
}

Test(limits, a_summary_that_nests_too_deep_or_is_cut_is_refused) {
    struct error error;
    cr_assert_null(json_parse(repeated("", '[', 1000), 1000, &error));
    assert_contains(error.message, "nests more than 64 deep");
    cr_assert_null(json_parse("[1,", 3, &error));
    assert_contains(error.message, "cut short");
}

Test(limits, a_file_that_unpacks_too_far_is_refused) {
    gzFile file = gzopen("packed", "w6");
    const char *block = repeated("", '\n', MIB);
    for (int i = 0; i < 80; i++)
        gzwrite(file, block, MIB);
    gzclose(file);
    size_t size;
    const char *bytes = read_file("packed", &size);
    assert_refused(bytes, size, "over 500 times its size");
}

Test(limits, an_event_that_is_not_json_costs_only_itself) {
#define KERNEL(name) \
    "  {\n    \"ph\": \"X\", \"cat\": \"kernel\", \"name\": \"" name "\", \"ts\": 1\n  }"
    const struct report *report =
        read_text("{\"traceEvents\": [\n" KERNEL("a") ",\n" KERNEL("b\"c") ",\n" KERNEL("d") "]}");
    assert_equal(report->events.kernels, 2);
    assert_contains(notices_of(report), "1 of its 3 entries could not be understood");
    assert_lacks(notices_of(report), "cut short");
}
