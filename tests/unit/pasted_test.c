// Errors as people paste them: the arithmetic, and the program that failed.
#include "tests/support/reading.h"

SCRATCH_SUITE(pasted);

#define START(request, free) \
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate " request ". GPU 0 has a " \
    "total capacity of 80.00 GiB of which " free " is free. "
#define HAS(process, size) process " has " size " memory in use. "
#define POOL(allocated, cached) \
    "Of the allocated memory " allocated " is allocated by PyTorch, and " cached " is reserved " \
    "by PyTorch but unallocated.\n"
#define FULL \
    START("1.00 GiB", "0 bytes") HAS("this process", "80.00 GiB") POOL("79.50 GiB", "0 bytes")

static void assert_blames(const char *text, const char *kind, const char *words) {
    const struct report *report = read_text(text);
    const struct finding *finding = report->findings;
    cr_assert_str_eq(report->oom.cause, kind, "%s", text);
    assert_contains(format("%s\n%s\n%s\n%s", report->headline, finding->summary, finding->evidence,
                           finding->fix),
                    words);
}

Test(pasted, errors_name_whatever_would_have_covered_the_request) {
    assert_blames(START("2.00 GiB", "1.00 GiB") HAS("this process", "79.00 GiB")
                      POOL("75.00 GiB", "3.00 GiB"),
                  "fragmentation",
                  "1.0 GiB was lacking, which the 3.0 GiB that PyTorch had cached");
    assert_blames(START("200.00 MiB", "0 bytes") HAS("Process 1", "78.50 GiB")
                      HAS("Process 2", "512.00 MiB") HAS("Process 3", "512.00 MiB")
                          HAS("Process 4", "512.00 MiB") POOL("78.00 GiB", "0 bytes"),
                  "other-process", "3 other processes each hold a CUDA context");
    assert_blames(START("20.00 MiB", "70.00 GiB") "8.00 GiB allowed; " POOL("7.99 GiB", "2.00 MiB"),
                  "peak", "own limit refused");
    assert_blames(
        "CUDA out of memory. Tried to allocate 20.00 MiB (GPU 0; 2.00 GiB total capacity; 990.00 "
        "MiB already allocated; 10.00 MiB free; 1.00 GiB reserved in total by PyTorch)",
        "fixed-overhead", "outside PyTorch's pool");
    assert_blames("RuntimeError: CUDA error: out of memory", "peak", "this job or another");
    assert_blames(FULL, "peak", "needs more than it can have");
}

Test(pasted, errors_do_not_blame_a_little_cache_on_a_full_card) {
    assert_blames(START("20.00 MiB", "0 bytes") HAS("this process", "80.00 GiB")
                      POOL("79.40 GiB", "100.00 MiB"),
                  "peak", "almost nothing to spare");
}

Test(pasted, errors_that_are_cut_short_say_so) {
    assert_blames(START("1.00 GiB", "256.00 MiB"), "peak", "768 MiB was lacking");
}

Test(pasted, errors_are_answered_in_the_settings_of_their_program) {
#define THROUGH(package) "  File \"/env/site-packages/" package "/a.py\", line 1, in f\n    g()\n"
    assert_blames("(EngineCore pid=7) ERROR " FULL, "peak", "--gpu-memory-utilization");
    assert_blames(THROUGH("sglang") FULL, "peak", "lower --mem-fraction-static");
    assert_blames(THROUGH("deepspeed") FULL, "peak", "train_micro_batch_size_per_gpu");
    assert_blames("ray::Worker.update() (pid=5)\n" FULL, "peak", "It ran under Ray");
    assert_blames(
        "Load weight end. avail mem=2.00 GB, mem usage=76.00 GB.\nRuntimeError: Not enough "
        "memory. Please try to increase --mem-fraction-static.\n",
        "peak", "the weights took 76.0 GiB, and left 2.0 GiB");
    assert_blames("ValueError: Loaded weights leave no GPU memory for the KV cache under "
                  "--mem-fraction-static=0.7. Raise --mem-fraction-static above 0.714 (minimum\n",
                  "peak", "--mem-fraction-static above 0.714");
    assert_blames("ggml_backend_cuda_buffer_type_alloc_buffer: allocating 2048.00 MiB on device 1: "
                  "cudaMalloc failed: out of memory\nfailed to allocate buffer for kv cache\n",
                  "peak", "llama.cpp asked GPU 1 for 2.0 GiB for its KV cache");
    assert_blames("ROCm error: out of memory\n  in function alloc at ggml-cuda.cu:9\n", "peak",
                  "--n-gpu-layers");
    assert_blames("a:1:2 [3] alloc.h:1 NCCL WARN Cuda failure 'out of memory'\n"
                  "a:1:2 [3] alloc.h:2 NCCL WARN Failed to CUDA calloc 6291456 bytes\n",
                  "peak", "NCCL wanted 6.0 MiB");
}

Test(pasted, errors_from_a_notebook_give_the_cell) {
    const char *const HEADINGS[] = {"Cell In[12], line 2", "<ipython-input-12-0a1b> in <module>",
                                    "Input In [12], in <cell line: 2>()"};
    for (size_t i = 0; i < COUNT_OF(HEADINGS); i++) {
        const struct report *report = read_text(
            format("%s\n      1 x = load()\n----> 2 net(x)\n\nFile ~/env/site-packages/torch/nn/"
                   "modules/module.py:15, in Module._call_impl(self)\n-> 15 return f(x)\n\n" FULL,
                   HEADINGS[i]));
        cr_assert_str_eq(report->oom.place.file, "cell 12");
        assert_equal(report->oom.place.line, 2);
        cr_assert_str_eq(report->oom.place.source, "net(x)");
    }
}

Test(pasted, errors_end_with_a_command_that_is_safe_to_paste) {
#define FROM(script) "  File \"" script "\", line 1, in <module>\n    main()\n" FULL
    assert_contains(notices_of(read_text(FROM("/srv/tune.py"))), "run -- python /srv/tune.py");
    assert_contains(notices_of(read_text(FROM("a;b.py"))), "run -- python train.py");
}

Test(pasted, logs_that_tell_of_running_out_are_no_other_kind) {
    const char *log = "[2026-01-05 10:00:01] loading\n[2026-01-05 10:00:02] Not enough memory\n";
    assert_refused(log, strlen(log), "tells of running out of memory");
}

Test(pasted, tables_of_nvitop_read_as_those_of_nvidia_smi) {
    const struct report *report =
        read_text("╒══════════╕\n"
                  "│ GPU  Name        Persistence-M│ Bus-Id        Disp.A │\n"
                  "│ Fan  Temp  Perf  Pwr:Usage/Cap│         Memory-Usage │\n"
                  "│   0  A100      On   │ 00000000:01:00.0 Off │\n"
                  "│ N/A   50C    P0    90W / 400W │  20.50GiB / 40.00GiB │\n"
                  "│ GPU     PID      USER  GPU-MEM %SM  %CPU  %MEM       TIME  COMMAND │\n"
                  "│   0    4242 C    user 20.25GiB  90 100.0   1.0      10:00  python3 a.py │\n"
                  "╘══════════╛\n");
    assert_equal(report->devices->capacity, 40 * GIB);
    assert_equal(report->devices->peak_reserved, 20.5 * GIB);
    assert_equal(report->processes->peak, 20.25 * GIB);
    cr_assert_str_eq(report->processes->name, "python3");
}
