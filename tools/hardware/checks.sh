# shellcheck shell=bash disable=SC2154 # the variables are tools/gpu-check's
# The checks themselves. Each runs jobs, and adds rows to the table with `expect` or `measured`.

# finds NAME VERDICT KIND MARK COMMAND...: the first finding must be of that kind, at that line.
finds() {
    trace "$1" "${@:5}" || return 0
    local mark
    mark=$(figure <(sed -n '/"findings"/,$p' "$1.json") source | sed -n 's/.*mark: //p')
    expect "$1" "$(xargs <<<"$(figure "$1.json" verdict) $(figure "$1.json" kind) $mark")" \
        "$(xargs <<<"$2 $3 $4")"
}

check_cuda_scenarios() {
    trace leaky "$kit/scenarios/leaky" &&
        expect "leaky: bytes a step, and the kernel that wrote them" \
            "$(figure leaky.json bytes_per_step) $(grep -c '"blur_rows"' leaky.json)" "1048576 1"
    finds dropout-dynamic growing library-state generator "$programs/dropout" dynamic
    finds dropout-static growing retained argmax "$programs/dropout" static
    finds dropout-fixed stable "" "" "$programs/dropout" fixed
    finds threads stable "" "" "$programs/workload" threads 500
    finds graphs-kept growing recompile instantiate "$programs/compiles" graphs_kept
    measured "bytes that a graph of 128 kernels keeps" "$(figure graphs-kept.json bytes_per_compile)"
    finds graph-memory stable "" "" "$programs/compiles" graph_owns_memory
    expect "a graph's own memory, at the peak" "$(figure graph-memory.json peak_allocated)" $((10 << 20))
    finds jit growing recompile jit "$programs/compiles" jit_each_step
    expect "each JIT compile is counted once" \
        "$(grep -A1 '"jit": {' jit.json | figure - count)" 60
    finds nvrtc growing recompile nvrtc "$programs/compiles" nvrtc_each_step
    finds stairs growing pool-growth block "$programs/best_fit" leaks
    finds annotated-pool growing retained region "$programs/best_fit" leaks annotated

    trace every "$programs/every_allocation" || return 0
    local key ours
    for key in peak_allocated final_allocated peak_pinned; do
        expect "every kind of allocation: $key" "$(figure every.json $key)" "$(figure every.out $key)"
    done
    expect "a 256 MiB block, by cudaMemGetInfo" "$(figure every.out plain_cost)" $((256 << 20))
    ours=$(($(number every.json final_reserved) + $(number every.json outside) - $(number every.out device_used)))
    expect "reserved + NVML's remainder is within 32 MiB of cudaMemGetInfo (off by $ours)" \
        "$((${ours#-} <= 32 << 20))" 1
}

# near WHAT FIGURE EXPECTED PERCENT
near() {
    local off=$(($2 - $3))
    expect "$1 ($2 against $3)" "$((${off#-} * 100 <= $3 * $4))" 1
}

# The last ledger's line.
at_end() {
    sed -n '/"moment": "end"/,$p' "$1.json" >"$1.end"
    number "$1.end" "$2"
}

check_ledger() {
    trace parts "$python" "$scenarios/parts.py" || return 0
    tr , '\n' <parts.out | tr -d '{}' >parts.own
    local key
    for key in parameters gradients optimizer_state pool_in_use; do
        expect "ledger: $key, by PyTorch" "$(at_end parts $key)" "$(number parts.own $key)"
    done
    for key in context modules libraries other_processes; do
        measured "10 ledger: $key" "$(at_end parts $key)"
    done
    expect "10 the context is measured" "$(($(at_end parts context) > 0))" 1
    near "10 the ledger explains the card's use" \
        "$(($(at_end parts used) - $(at_end parts unexplained)))" "$(at_end parts used)" 5
}

check_predictions() {
    trace wasteful "$python" "$scenarios/squeezed.py" growing_images || return 0
    sed -n '/"setting": "expandable/,$p' wasteful.json >wasteful.advice
    run expandable env PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True \
        "$python" "$scenarios/squeezed.py" growing_images &&
        near "11 the allocator's model" "$(number wasteful.advice peak_reserved)" "$(cat expandable.out)" 2
    run sizes env CUDA_INJECTION64_PATH="$kit/libtracer.so" \
        "$python" "$scenarios/models.py" resnet 128,256,1120 || return 0
    "$kit/analyzer" fit --json --sizes 128,256 --predict 1120 128.db 256.db >fit.json
    near "11 fit, on ResNet-50" "$(number fit.json peak_allocated)" \
        "$(sed -n '$s/.*"peak_allocated": \([0-9]*\).*/\1/p' sizes.out)" 2
}

check_torch_scenarios() {
    finds iou-leaky growing retained saved env VRAMTRACE_HOLDERS=1 "$python" "$scenarios/iou_meter.py" leaky
    expect "the holder" "$(grep -c '"holder": "meter.sum ' iou-leaky.json)" 1
    finds iou-fixed stable "" "" "$python" "$scenarios/iou_meter.py" fixed
    finds tiny-leak growing retained block "$python" "$scenarios/faulty.py" tiny_beside_churn
    finds nvtx growing retained marked_by_nvtx "$python" "$scenarios/faulty.py" marked_by_nvtx
    expect "steps from NVTX" "$(figure nvtx.json step_source) $(figure nvtx.json steps)" "nvtx 40"
    finds too-large oom peak too_large "$python" "$scenarios/faulty.py" one_step_too_large
    finds evaluation stable "" "" "$python" "$scenarios/healthy.py" periodic_evaluation
    finds captures growing recompile capture "$python" "$scenarios/recompiles.py" graph_each_step
    finds shapes stable recompile shapes "$python" "$scenarios/recompiles.py" shape_storm_to_the_limit

    local pair name key
    for pair in conv= transformer= transformer=expandable_segments:True mlp=backend:cudaMallocAsync; do
        name=${pair//[=:]/-}
        name=${name%-}
        trace "$name" env PYTORCH_CUDA_ALLOC_CONF="${pair#*=}" \
            "$python" "$scenarios/networks.py" "${pair%%=*}" || continue
        for key in peak_allocated final_allocated peak_reserved final_reserved; do
            expect "$name: $key, by memory_stats" "$(figure "$name.json" $key)" "$(figure "$name.out" $key)"
        done
    done
    check_ledger
    check_predictions
}

# probe NAME COMMAND...
probe() {
    run "$1" env CUDA_INJECTION64_PATH="$kit/libprobe.so" PROBE_OUTPUT="$1.txt" "${@:2}" || return 0
    count() { number "$probed.txt" "$1"; }
    local probed=$1
    expect "1 $1: injected from the driver; CUPTI and NVML open there" \
        "$(count inside_driver) $(count cupti_opens) $(count nvml_opens)" "1 1 1"
    expect "2 $1: of $(count runtime_calls) runtime calls, with no driver callback" \
        "$(figure "$1.txt" runtime_calls_unseen)" 0
    expect "2 $1: launch callbacks, against kernel records" "$(figure "$1.txt" launches)" "$(count kernels)"
    expect "2 $1: launches with no symbolName" "$(figure "$1.txt" launches_unnamed)" 0
    expect "3 $1: kernel records with no launch of that id" "$(figure "$1.txt" kernels_unmatched)" 0
    measured "4 $1: launches whose module had not come at entry" "$(count layouts_late)"
    expect "4 $1: launches whose module had not come at exit" "$(figure "$1.txt" layouts_missing)" 0
    if [[ $(count layouts_compared) -gt 0 ]]; then
        expect "4 $1: of $(count layouts_compared) layouts, unlike the driver's" "$(count layouts_wrong)" 0
    else
        row SKIP "4 $1: layouts against the driver's" "none could be compared"
    fi
    expect "5 $1: bytes in MEMORY2 records, against callbacks" "$(figure "$1.txt" record_bytes)" "$(count callback_bytes)"
}

check_cuda_assumptions() {
    probe probe-curand "$programs/dropout" dynamic 20
    probe probe-failure "$programs/workload" fail
    expect "5 exit callbacks for an allocation that fails" "$(figure probe-failure.txt failures)" 1

    if run nvml "$kit/nvml_delay"; then
        measured "7 microseconds for one NVML sample" "$(figure nvml.out sample_us)"
        expect "7 NVML shows an allocation within 250 ms ($(figure nvml.out delay_us) us)" \
            "$(($(number nvml.out delay_us) < 250000))" 1
    fi

    local ending
    for ending in leak:100 reset:101 fail:100; do
        trace "${ending%:*}" VRAMTRACE_LEVEL=full "$programs/workload" "${ending%:*}" &&
            expect "8 kernel times flushed at exit, after ${ending%:*}" \
                "$(figure "${ending%:*}.json" kernel_times)" "${ending#*:}"
    done
}

check_torch_assumptions() {
    probe probe-torch "$python" "$scenarios/networks.py" conv
    if ((is_simulated)); then
        row SKIP "2 NCCL's launches" "not simulated"
    else
        probe probe-nccl "$python" "$root/tools/hardware/all_reduce.py"
    fi
    run profiler-alone "$python" "$scenarios/faulty.py" beside_the_profiler || return 0
    finds profiler growing retained beside_the_profiler "$python" "$scenarios/faulty.py" beside_the_profiler
    expect "6 kernels that torch.profiler sees beside us" \
        "$(figure profiler.out profiler_kernels)" "$(number profiler-alone.out profiler_kernels)"
    measured "6 our launches and kernel times beside it" \
        "$(figure profiler.json kernels) $(figure profiler.json kernel_times)"
}

# cost LABEL KEY ROUNDS COMMAND...: the median at each level, with the levels interleaved.
cost() {
    # On the simulated device one round shows that this works, and tools/bench has the figures.
    local rounds=$((is_simulated ? 1 : $3)) round level settings
    local levels=(untraced memory launches full)
    for ((round = 0; round < rounds; round++)); do
        for level in "${levels[@]}"; do
            settings=(CUDA_INJECTION64_PATH="$kit/libtracer.so" VRAMTRACE_OUTPUT=cost.tmp
                VRAMTRACE_LEVEL="$level")
            [[ $level != untraced ]] || settings=()
            rm -f cost.tmp
            run cost env "${settings[@]}" "${@:4}" || return 0
            figure cost.out "$2" >>"cost-$level.tmp"
        done
    done
    local medians=()
    for level in "${levels[@]}"; do
        medians+=("$level $(sort -n "cost-$level.tmp" | sed -n "$(((rounds + 1) / 2))p")")
    done
    rm -f cost*.tmp
    measured "9 $1" "$(IFS=, && echo "${medians[*]}")"
}

check_cuda_cost() {
    cost "ns a launch" ns_per_kernel 5 "$programs/workload" launches 5000
    cost "ns a kernel in a graph" ns_per_kernel 3 "$programs/workload" graphs 5000
}

check_torch_cost() {
    cost "us a step of a small Transformer" us_per_step 3 "$python" "$root/tools/hardware/step_time.py"
}
