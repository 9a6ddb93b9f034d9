# shellcheck shell=bash disable=SC2154 # the variables are tools/gpu-check's
# Sourced: what is measured and not judged: the card, for the simulated device, and our own cost.

check_calibration() {
    local file=$out/calibration.txt
    echo "source $device, $(date +%F)" >"$file"
    run card "$kit/calibrate" && cat card.out >>"$file"
    use_torch && run libraries "$python" "$root/tools/hardware/calibrate.py" $((!is_simulated)) &&
        cat libraries.out >>"$file"
    local key
    for key in context_bytes module_bytes cublas_handle_bytes cudnn_handle_bytes; do
        measured "calibration: $key" "$(figure "$file" $key)"
    done
    local total
    total=$("$kit/simgpu" --calibration "$file" -- "$kit/calibrate" 2>&1 | figure - total_bytes)
    expect "the calibration gives the simulated device this card's size and a context" \
        "$total $(($(number "$file" context_bytes) > 0))" "$(figure card.out total_bytes) 1"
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

check_cost() {
    LD_LIBRARY_PATH=$cuda_libraries cost "ns a launch" ns_per_kernel 5 "$programs/workload" launches 5000
    LD_LIBRARY_PATH=$cuda_libraries cost "ns a kernel in a graph" ns_per_kernel 3 "$programs/workload" graphs 5000
    use_torch &&
        cost "us a step of a small Transformer" us_per_step 3 "$python" "$root/tools/hardware/step_time.py"
}
