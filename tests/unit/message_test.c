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

#define TENSORFLOW \
    "W bfc_allocator.cc:4] Allocator (GPU_1_bfc) ran out of memory trying to allocate 2.00GiB " \
    "(rounded to 2147483648)requested by op Conv2D\n"
#define ONNX \
    "Non-zero status code returned while running Conv node. Name:'conv1' Status Message: " \
    "bfc_arena.cc:376 void* onnxruntime::BFCArena::AllocateRawInternal(size_t, bool) Failed to " \
    "allocate memory for requested buffer of size 2830172160"
#define KV_CACHE \
    "ValueError: To serve at least one request with the model's max seq len (32768), (1.75 GiB " \
    "KV " \
    "cache is needed, which is larger than the available KV cache memory (1.10 GiB). Based on " \
    "the " \
    "available memory, the estimated maximum model length is 20512."
#define PADDLE \
    "Out of memory error on GPU 2. Cannot allocate 45.000000MB memory on GPU 2, 44.000000GB " \
    "memory " \
    "has been allocated(actual using allocated memory 439.000000MB) and available memory is only " \
    "15.000000MB."

static const char *gist_of(const char *text) {
    const struct report *report = read_text(text);
    const struct oom *oom = &report->oom;
    return format("%s %s %s; %u %lld %lld %lld %lld %td", report->headline, oom->explanation,
                  report->findings->fix, oom->device, (long long)oom->requested,
                  (long long)oom->free, (long long)oom->cached, (long long)oom->outside,
                  arrlen(report->processes));
}

// As a terminal does; or at spaces, as an editor does. Copying may trim each line.
static const char *wrapped(const char *text, size_t width, bool is_by_word) {
    const char *lines = "";
    while (*text) {
        size_t size = MIN(strcspn(text, "\n"), width);
        const char *space = is_by_word && size == width ? memrchr(text, ' ', size) : NULL;
        size = space && space > text + 8 ? (size_t)(space - text) : size;
        size_t kept = size - (size && text[size - 1] == ' ');
        lines = format("%s%.*s\n", lines, (int)kept, text);
        text += size + (text[size] == '\n' || (is_by_word && text[size] == ' '));
    }
    return lines;
}

Test(messages, read_the_same_however_they_were_wrapped) {
    const char *const MESSAGES[] = {
        "  File \"/home/user/projects/a-long-name/experiments/second/train.py\", line 41, in main\n"
        "    y = model(x)\n" TODAY("256.00 MiB",
                                   "Process 411 has 9.00 GiB memory in use. " OWN("6.75 GiB"),
                                   "6.00 GiB", "420.00 MiB"),
        "OutOfMemoryError: Out of memory allocating 1,048,576 bytes (allocated so far: 2,097,152 "
        "bytes).",
        ONNX "\n2026-01-03 10:00:00 done",
        KV_CACHE,
        PADDLE,
        "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"};
    for (size_t i = 0; i < COUNT_OF(MESSAGES); i++) {
        const char *whole = gist_of(MESSAGES[i]);
        for (size_t width = 40; width <= 100; width++) {
            const char *text = wrapped(MESSAGES[i], width, width % 10 == 9);
            cr_assert_str_eq(gist_of(text), whole, "%s\n%s\n%s", text, gist_of(text), whole);
        }
    }
}

Test(messages, read_the_same_when_pasted_from_a_page) {
    const char *plain =
        gist_of("Device(id:0) memory isn't enough and alloc failed, alloc size: 4096B.");
    cr_assert_str_eq(
        gist_of("```\n> Device(id:0) memory isn\u2019t enough and alloc failed,\n> alloc "
                "size:\u00a04096B.\n```\n"),
        plain);
    cr_assert_str_eq(
        gist_of("\033[31mmemory isn&#39;t enough\033[0m and alloc failed, alloc size: 4096B."),
        plain);
}

Test(messages, keep_what_each_framework_adds) {
    const char *const CASES[][2] = {
        {TENSORFLOW
         "Limit:   4294967296\nInUse:   4294967296\nMaxInUse: 1\nOOM when allocating tensor "
         "with shape[512,1048576] and type float on /device:GPU:1",
         "limit of 4.0 GiB is all in use. It was for a tensor of float[512,1048576]"},
        {"OOM when allocating tensor with shape[1024,1024] and type half", "a request for 2.0 MiB"},
        {"Out of memory while trying to allocate 9000 bytes.\nPeak buffers:\n\tBuffer "
         "1:\n\t\tSize: 1.52GiB\n"
         "\t\tOperator: op_name=\"jit(f)/sum\" source_file=\"model.py\" source_line=46\n\t\tShape: "
         "f32[5,6]\n"
         "\tBuffer 2:\n\t\tSize: 1.00GiB\n\t\tOperator: source_file=\"b.py\" source_line=2\n",
         "failed at model.py:46"},
        {ONNX, "could not give 2,830,172,160 bytes to the node conv1"},
        {KV_CACHE, "set max_model_len to 20512 or less"},
        {"ValueError: No available memory for the cache blocks.", "raise gpu_memory_utilization"},
        {"Free memory on device cuda:0 (12.0/24.0 GiB) on startup is less than desired GPU memory "
         "utilization (0.9, 21.6 GiB).",
         "gpu_memory_utilization to 0.50 or less"},
        {"cuDNN error: CUDNN_STATUS_ALLOC_FAILED", "the card was full when CUDNN wanted some"},
        {"|  PyTorch CUDA memory summary, device ID 0  |\n|  CUDA OOMs: 1  |  cudaMalloc retries: "
         "1  |\n"
         "| Allocated memory  |  1062 MiB |  4877 MiB |  9 GiB |\n|   from large pool |  1 MiB |  "
         "2 MiB |\n"
         "| GPU reserved memory | 12420 MiB | 12420 MiB | 20 GiB |\n",
         "1 failure. The peak was 4,877 MiB allocated, and 12,420 MiB reserved"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_contains(gist_of(CASES[i][0]), CASES[i][1]);
}

Test(messages, paddle_on_a_shared_card_is_not_blamed) {
    const struct report *report = read_text(PADDLE);
    cr_assert_str_eq(report->oom.cause, "other-process");
    assert_contains(report->findings->evidence, "439 MiB of the 44.0 GiB in use");
}

Test(messages, the_warning_of_dynamos_limit_is_enough) {
    const struct report *report = read_text("W0924 15:12:01.1 9 torch/_dynamo/convert_frame.py:9] "
                                            "[0/8] torch._dynamo hit config.recompile_limit (8)\n"
                                            "W0924 15:12:01.1 9 torch/_dynamo/convert_frame.py:9] "
                                            "[0/8]    function: 'forward' (/srv/model.py:38)\n"
                                            "W0924 15:12:01.1 9 torch/_dynamo/convert_frame.py:9] "
                                            "[0/8]    last reason: 0/0: L['self'].step == 0\n");
    assert_equal(report->findings->recompile.count, 8);
    assert_equal(report->findings->shares->place.line, 38);
    assert_contains(report->findings->recompile.reason, "L['self'].step");
}

Test(messages, what_cannot_be_read_gets_its_true_reason) {
    const char *text = "NVIDIA Tegra Profiler Report 2025@1";
    assert_refused(text, strlen(text), "nsys export --type sqlite");
    text = "RuntimeError: MPS backend out of memory (MPS allocated: 9 GB)";
    assert_refused(text, strlen(text), "not in the words of any GPU framework");
}
