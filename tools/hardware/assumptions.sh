# shellcheck shell=bash disable=SC2154 # the variables are tools/gpu-check's
# Sourced: tests of what the tracer assumes and NVIDIA does not promise. docs/gpu-check.md has the
# list, by the numbers that begin these rows.

# probe NAME COMMAND...
probe() {
    run "$1" env CUDA_INJECTION64_PATH="$kit/libprobe.so" PROBE_OUTPUT="$1.txt" "${@:2}" || return
    local probed=$1
    count() { number "$probed.txt" "$1"; }
    # none WHAT COUNT OUT_OF
    none() { expect "$1" "$(($(count "$2") == 0 && $(count "$3") > 0))" 1 "$(count "$2") of $(count "$3")"; }
    expect "1 $1: injected from the driver; CUPTI and NVML open there" \
        "$(count inside_driver) $(count cupti_opens) $(count nvml_opens)" "1 1 1"
    none "2 $1: runtime calls with no driver callback" runtime_calls_unseen runtime_calls
    near "2 $1: launch callbacks, against kernel records" "$(count launches)" "$(count kernels)" 0
    none "2 $1: launches with no symbolName" launches_unnamed launches
    none "3 $1: kernel records with no launch of that id" kernels_unmatched kernels
    measured "4 $1: launches whose module had not come at entry" "$(count layouts_late)"
    none "4 $1: launches whose module had not come at exit" layouts_missing launches
    if (($(count has_parameter_query))); then
        none "4 $1: layouts unlike the driver's" layouts_wrong layouts_compared
    else
        row SKIP "4 $1: layouts unlike the driver's" "drivers before 12.4 give none"
    fi
    near "5 $1: bytes in MEMORY2 records, against callbacks" "$(count record_bytes)" "$(count callback_bytes)" 0
    expect "12 $1: callbacks for a query from a thread of ours" "$(count heartbeats)" 1
    measured "13 $1: microseconds for the slowest flush" "$(count flush_us)"
}

check_cuda_assumptions() {
    local -x LD_LIBRARY_PATH=$cuda_libraries
    probe probe-failure "$programs/workload" fail &&
        expect "5 exit callbacks for an allocation that fails" "$(figure probe-failure.txt failures)" 1
    probe probe-curand "$programs/dropout" dynamic 20

    if run nvml "$kit/nvml_delay"; then
        measured "7 microseconds for NVML to start" "$(figure nvml.out start_us)"
        measured "7 microseconds for one NVML sample" "$(figure nvml.out sample_us)"
        expect "7 NVML shows an allocation within 250 ms" \
            "$(($(figure nvml.out delay_us) < 250000))" 1 "$(figure nvml.out delay_us) us"
    fi

    local ending
    for ending in leak:100 reset:101 fail:100; do
        trace "${ending%:*}" VRAMTRACE_LEVEL=full "$programs/workload" "${ending%:*}" &&
            expect "8 kernel times flushed at exit, after ${ending%:*}" \
                "$(figure "${ending%:*}.json" kernel_times)" "${ending#*:}"
    done
}

check_torch_assumptions() {
    use_torch || return
    probe probe-torch "$python" "$scenarios/networks.py" conv
    # The simulated device has no NCCL.
    ((is_simulated)) || probe probe-nccl "$python" "$root/tools/hardware/all_reduce.py"
    run profiler-alone "$python" "$scenarios/faulty.py" beside_the_profiler || return
    finds profiler growing retained beside_the_profiler "$python" "$scenarios/faulty.py" beside_the_profiler || return
    near "6 kernels that torch.profiler sees beside us" \
        "$(number profiler.out profiler_kernels)" "$(number profiler-alone.out profiler_kernels)" 0
    measured "6 our launches and kernel times beside it" \
        "$(figure profiler.json kernels) $(figure profiler.json kernel_times)"
}
