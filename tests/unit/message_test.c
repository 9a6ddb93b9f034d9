#include "tests/support/reading.h"

SCRATCH_SUITE(messages);

#define TRIED "RuntimeError: CUDA out of memory. Tried to allocate 1.00 GiB"
#define TODAY(free, processes, allocated, cached) \
    TRIED ". GPU 1 has a total capacity of 16.00 GiB of which " free " is free. " processes \
          " Of the allocated memory " allocated " is allocated by PyTorch, and " cached \
          " is reserved by PyTorch but unallocated. If reserved but unallocated memory is large"
#define OWN(size) "Including non-PyTorch memory, this process has " size " memory in use."

Test(messages, cached_is_the_free_part_of_the_pool_in_every_wording) {
    const char *const WORDINGS[] = {
        TRIED " (GPU 1; 16.00 GiB total capacity; 12.00 GiB already allocated; 256.00 MiB free; "
              "3.00 GiB cached)",
        TRIED " (GPU 1; 16.00 GiB total capacity; 12.00 GiB already allocated; 256.00 MiB free; "
              "15.00 GiB reserved in total by PyTorch) If reserved memory is >> allocated memory",
        TRIED " (GPU 1; 16.00 GiB total capacity;\r\n12.00 GiB already\r\n   allocated; 256.00 MiB "
              "free; 15,00\xc2\xa0GiB reserved in total by PyTorch)\r\n",
        TRIED ". GPU 1 has a total capacty of 16.00 GiB of which 256.00 MiB is free. Of the "
              "allocated memory 12.00 GiB is allocated by PyTorch, with 1.00 GiB allocated in "
              "private pools (e.g., CUDA Graphs), and 3.00 GiB is reserved by PyTorch but "
              "unallocated.",
        TODAY("256.00 MiB", OWN("15.75 GiB"), "12.00 GiB", "3.00 GiB"),
    };
    for (size_t i = 0; i < COUNT_OF(WORDINGS); i++) {
        const struct report *report = read_text(WORDINGS[i]);
        assert_equal(report->verdict, VERDICT_OOM);
        assert_equal(report->oom.device, 1);
        assert_equal(report->oom.requested, GIB);
        assert_equal(report->oom.capacity, 16 * GIB);
        assert_equal(report->oom.allocated, 12 * GIB);
        assert_equal(report->oom.cached, 3 * GIB);
        assert_equal(report->oom.free, 256 * MIB);
        assert_equal(report->memory.peak_allocated, UNKNOWN);
        cr_assert_str_eq(report->oom.cause, "fragmentation");
    }
}

Test(messages, another_process_is_told_from_the_job_itself_in_a_container) {
    const struct report *report = read_text(TODAY(
        "0 bytes", "Process 7 has 11.50 GiB memory in use. Process 8 has 4.50 GiB memory in use.",
        "4.00 GiB", "0 bytes"));
    cr_assert_str_eq(report->oom.cause, "other-process");
    assert_equal(report->findings->bytes, 11.5 * GIB);
    report = read_text(
        TODAY("0 bytes", "Process 7 has 16.00 GiB memory in use.", "15.50 GiB", "0 bytes"));
    cr_assert_str_eq(report->oom.cause, "peak");
    assert_contains(report->findings->summary, "a leak or one large step");
}

Test(messages, figures_that_do_not_add_up_are_remarked) {
    assert_contains(
        notices_of(read_text(TODAY("0 bytes", OWN("15.75 GiB"), "40.00 GiB", "0 bytes"))),
        "do not add up");
}

Test(messages, the_line_comes_from_the_traceback) {
    const struct report *report = read_text(
        "[rank0]: Traceback (most recent call last):\n"
        "[rank0]:   File \"train.py\", line 41, in main\n"
        "[rank0]:     y = model(x)\n"
        "[rank0]:   File \"/env/site-packages/torch/nn/modules/module.py\", line 9, in _call_impl\n"
        "[rank0]:     return forward_call(*args)\n"
        "[rank0]: " TODAY("0 bytes", OWN("15.75 GiB"), "15.00 GiB", "0 bytes"));
    assert_equal(report->oom.place.line, 41);
    cr_assert_str_eq(report->oom.place.source, "y = model(x)");
}

Test(messages, other_frameworks_give_what_they_say_and_no_more) {
    const struct {
        const char *text;
        int64_t requested, free, allocated, reserved;
    } CASES[] = {
        {"Out of memory error on GPU 0. Cannot allocate 56.000000MB memory on GPU 0, 7.500000GB "
         "memory has been allocated and available memory is only 12.750000MB.",
         56 * MIB, 12.75 * MIB, UNKNOWN, UNKNOWN},
        {"OutOfMemoryError: Out of memory allocating 1,048,576 bytes (allocated so far: 2,097,152 "
         "bytes).",
         MIB, UNKNOWN, UNKNOWN, 2 * MIB},
        {"RuntimeError: Device(id:0) memory isn't enough and alloc failed, kernel name: "
         "Conv2D-op3, "
         "alloc size: 4096B.",
         4096, UNKNOWN, UNKNOWN, UNKNOWN},
        {"XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8192 bytes.",
         8192, UNKNOWN, UNKNOWN, UNKNOWN},
        {"W bfc_allocator.cc:4] Allocator (GPU_0_bfc) ran out of memory trying to allocate 2.00GiB "
         "(rounded to 2147483648)requested by op Conv2D\nOOM when allocating tensor with "
         "shape[2,3]",
         2 * GIB, UNKNOWN, UNKNOWN, UNKNOWN},
        {"Allocation on device 0 would exceed allowed memory. (out of memory)\nCurrently allocated "
         "    : 7.00 GiB\nRequested               : 1.00 GiB\nDevice limit            : 8.00 GiB\n"
         "Free (according to CUDA): 0 bytes\n",
         GIB, 0, 7 * GIB, UNKNOWN},
        {"RuntimeError: CUDA error: out of memory", 0, UNKNOWN, UNKNOWN, UNKNOWN},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const struct report *report = read_text(CASES[i].text);
        assert_equal(report->oom.requested, CASES[i].requested);
        assert_equal(report->oom.free, CASES[i].free);
        assert_equal(report->oom.allocated, CASES[i].allocated);
        assert_equal(report->memory.final_reserved, CASES[i].reserved);
        cr_assert_str_eq(report->oom.cause, "peak");
    }
}

Test(messages, a_recompilation_of_compiles_before_it_is_the_cause) {
    const char *log = "";
    for (int i = 0; i < 40; i++)
        log = format("%s[INFO] SESSION(1,python):2021-03-01-08:00:%02d.000.000 [a.cc:1] F] "
                     "CompileGraph graph_id: %d\n",
                     log, i, i);
    log = format("%sDevice memory isn't enough and alloc failed, alloc size:64\n", log);
    cr_assert_str_eq(read_text(log)->oom.cause, "recompile");
}
