#include "tests/support/checks.h"
#include "tracer/sources/cuda/kernels/arguments.h"

Test(arguments, leave_out_host_pointers_between_blocks_that_lie_far_apart) {
    uint64_t managed = 0x200000000;
    uint64_t plain = 0x7f0000000000;
    arguments_admit(managed, 3 * MIB);
    arguments_admit(plain, KIB);
    uint64_t words[] = {0x55d000001000, managed + 3 * MIB - 1, 7, plain, plain - 4 * MIB};
    struct addresses found = {0};
    arguments_scan(&found, words, sizeof words);
    assert_equal(found.count, 2);
    assert_equal(found.words[0], words[1]);
    assert_equal(found.words[1], plain);
}
