# shellcheck shell=bash disable=SC2154 # the variables are tools/gpu-check's
# Sourced: the tests' own scenarios, with their figures against the driver's and the frameworks'.

# judge NAME VERDICT KIND MARK: the first finding must be of that kind, at that line.
judge() {
    local findings mark
    findings=$(sed -n '/"findings"/,/"devices"/p' "$1.json")
    mark=$(figure - source <<<"$findings" | sed -n 's/.*mark: //p')
    expect "$1" "$(xargs <<<"$(figure "$1.json" verdict) $(figure - kind <<<"$findings") $mark")" \
        "$(xargs <<<"$2 $3 $4")"
}

# finds NAME VERDICT KIND MARK COMMAND...
finds() {
    trace "$1" "${@:5}" && judge "${@:1:4}"
}

# same_totals NAME FILE KEY...: the report's figures are those that the job wrote there.
same_totals() {
    local key
    for key in "${@:3}"; do
        expect "$1: $key, by its own count" "$(figure "$1.json" "$key")" "$(figure "$2" "$key")"
    done
}

# How much of the card the last ledger puts down to something.
explained() {
    echo $(($(at_end "$1" used) - $(at_end "$1" unexplained)))
}

check_cuda_scenarios() {
    local -x LD_LIBRARY_PATH=$cuda_libraries
    trace leaky "$kit/scenarios/leaky" &&
        expect "leaky: bytes a step, and the kernel that wrote them" \
            "$(figure leaky.json bytes_per_step) $(grep -c '^ *"blur_rows"' leaky.json)" "1048576 1"
    finds dropout-dynamic growing library-state generator "$programs/dropout" dynamic
    finds dropout-static growing retained argmax "$programs/dropout" static
    finds dropout-fixed stable "" "" "$programs/dropout" fixed
    finds threads stable "" "" "$programs/workload" threads 500
    finds graphs-kept growing recompile instantiate "$programs/compiles" graphs_kept
    finds graph-memory stable "" "" "$programs/compiles" graph_owns_memory &&
        expect "a graph's own memory, at the peak" "$(figure graph-memory.json peak_allocated)" $((10 << 20))
    finds jit growing recompile jit "$programs/compiles" jit_each_step &&
        expect "each JIT compile is counted once" "$(grep -A1 '"jit": {' jit.json | figure - count)" 60
    finds nvrtc growing recompile nvrtc "$programs/nvrtc" nvrtc_each_step
    finds segments growing pool-growth block "$programs/best_fit" leaks
    finds annotated-pool growing retained region "$programs/best_fit" leaks annotated

    trace every "$programs/every_allocation" || return
    same_totals every every.out peak_allocated final_allocated peak_pinned
    measured "a 256 MiB block, by cudaMemGetInfo" "$(figure every.out plain_cost)"
    near "10 the ledger's lines, without its remainder, against cudaMemGetInfo" \
        "$(explained every)" "$(number every.out device_used)" 5
}

check_ledger() {
    trace parts "$python" "$scenarios/parts.py" || return
    tr , '\n' <parts.out | tr -d '{}' >parts.own
    local key
    for key in parameters gradients optimizer_state pool_in_use; do
        near "ledger: $key, by PyTorch" "$(at_end parts $key)" "$(number parts.own $key)" 0
    done
    for key in context modules libraries other_processes; do
        measured "10 ledger: $key" "$(at_end parts $key)"
    done
    expect "10 the context is measured" "$(($(at_end parts context) > 0))" 1
    near "10 the ledger explains the card's use" "$(explained parts)" "$(at_end parts used)" 5
}

check_predictions() {
    if trace wasteful "$python" "$scenarios/squeezed.py" growing_images &&
        run expandable env PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True \
            "$python" "$scenarios/squeezed.py" growing_images; then
        near "11 the allocator's model" \
            "$(number <(sed -n '/"setting": "expandable/,$p' wasteful.json) peak_reserved)" \
            "$(cat expandable.out)" 2
    fi
    run sizes env CUDA_INJECTION64_PATH="$kit/libtracer.so" \
        "$python" "$scenarios/models.py" resnet 128,256,1120 || return
    "$kit/analyzer" fit --json --sizes 128,256 --predict 1120 128.db 256.db >fit.json 2>fit.err
    near "11 fit, on ResNet-50" "$(number fit.json peak_allocated)" \
        "$(sed -n '$s/.*"peak_allocated": \([0-9]*\).*/\1/p' sizes.out)" 2
}

check_torch_scenarios() {
    use_torch || return
    finds iou-leaky growing retained saved env VRAMTRACE_HOLDERS=1 "$python" "$scenarios/iou_meter.py" leaky &&
        expect "the holder" "$(grep -c '"path": "meter.sum ' iou-leaky.json)" 1
    finds iou-fixed stable "" "" "$python" "$scenarios/iou_meter.py" fixed
    finds tiny-leak growing retained block "$python" "$scenarios/faulty.py" tiny_beside_churn
    finds nvtx growing retained marked_by_nvtx "$python" "$scenarios/faulty.py" marked_by_nvtx &&
        expect "steps from NVTX" "$(figure nvtx.json step_source) $(figure nvtx.json steps)" "nvtx 40"
    EXPECTED_STATUS=1 finds too-large oom peak too_large "$python" "$scenarios/faulty.py" one_step_too_large
    finds evaluation stable "" "" "$python" "$scenarios/healthy.py" periodic_evaluation
    finds captures growing recompile capture "$python" "$scenarios/recompiles.py" graph_each_step

    local pair name
    for pair in conv= transformer= transformer=expandable_segments:True mlp=backend:cudaMallocAsync; do
        name=${pair//[=:]/-}
        name=${name%-}
        trace "$name" env PYTORCH_CUDA_ALLOC_CONF="${pair#*=}" \
            "$python" "$scenarios/networks.py" "${pair%%=*}" &&
            same_totals "$name" "$name.out" peak_allocated final_allocated peak_reserved final_reserved
    done
    check_ledger
    check_predictions
}

# under_run NAME COMMAND...: as `trace`, with the helper there from the interpreter's start.
under_run() {
    run "$1" "$kit/analyzer" run -o "$1.db" -- "${@:2}" && report_on "$1"
}

check_frameworks() {
    local -x TRITON_CACHE_DIR=$work/cache TORCHINDUCTOR_CACHE_DIR=$work/cache CUPY_CACHE_DIR=$work/cache
    if find_python transformers transformers && under_run trainer "$python" "$scenarios/hf_trainer.py"; then
        judge trainer stable "" ""
        same_totals trainer own_figures.json peak_allocated final_allocated peak_reserved final_reserved
        expect "trainer: steps, events dropped and warnings" \
            "$(figure trainer.json steps) $(figure trainer.json dropped) $(grep -c '^vramtrace:' trainer.err)" "200 0 0"
    fi
    if use_torch; then
        finds dynamo stable recompile shapes "$python" "$scenarios/recompiles.py" shape_storm_to_the_limit
        finds triton growing recompile triton "$python" "$scenarios/recompiles.py" triton_constants
        finds inductor growing recompile reduce_overhead "$python" "$scenarios/recompiles.py" graph_for_each_shape
    fi
    # Its own memory would be the host's where it has no plug-in for CUDA.
    if find_python jax jax && under_run jax "$python" "$scenarios/jax_cases.py" values; then
        expect "jax: compiles, and their cause" "$(figure jax.json kind) $(figure jax.json cause)" "recompile value"
        measured "jax: peak reserved" "$(figure jax.json peak_reserved)"
    fi
    find_python cupy cupy || return
    local wheels
    wheels=$(printf %s: "$(dirname "$python")"/../lib/*/site-packages/nvidia/*/lib)
    ((!is_simulated)) || local -x LD_LIBRARY_PATH=$wheels
    under_run cupy "$python" "$scenarios/cupy_cases.py" leaks || return
    judge cupy growing retained result
    head -1 cupy.out | tr , '\n' | tr -d '{}' >cupy.own
    same_totals cupy cupy.own peak_allocated final_allocated final_reserved
}

# check_pool NAME ENVIRONMENT: a leak is named at its line, and the totals are the framework's own.
check_pool() {
    find_python "$1" "$2" || return
    if ((is_simulated)); then
        local -x LD_LIBRARY_PATH
        LD_LIBRARY_PATH=$root/build/sim$("$python" "$root/tests/support/cuda_wheels.py")
    fi
    if [[ $1 == onnxruntime ]]; then
        under_run arena "$python" "$scenarios/onnxruntime_cases.py" shapes &&
            judge arena growing pool-growth run
        return
    fi
    under_run "$1-pool" "$python" "$scenarios/pool_jobs.py" "$1" leaks || return
    judge "$1-pool" growing retained "$1"
    grep -m1 '^{"peak_allocated": [0-9]' "$1-pool.out" | tr , '\n' | tr -d '{}' >"$1-pool.own"
    [[ ! -s $1-pool.own ]] || same_totals "$1-pool" "$1-pool.own" peak_allocated final_allocated
}

check_pools() {
    local environment
    for environment in tensorflow jax-cuda onnxruntime paddle megengine mindspore; do
        check_pool "${environment%-cuda}" "$environment"
    done
    use_torch && finds pinned growing retained pinned "$python" "$scenarios/beside_the_card.py" pinned_leak
}
