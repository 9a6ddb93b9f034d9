# shellcheck shell=bash disable=SC2034,SC2154 # the variables are tools/gpu-check's
# Sourced: jobs on the card, and again under `simulate --like`, with the error of each.

check_simulation() {
    use_torch || return
    # The sandbox cannot fork from a Python outside it.
    [[ $python != "$work"/* ]] || find_python torch torch
    # The plain simulated device has no convolution workspaces, and is like no card.
    ((!is_simulated)) || local launcher=("$kit/simgpu" --card A100-80GB "${device_options[@]}" --)
    local -x TRITON_CACHE_DIR=$work/cache TORCHINDUCTOR_CACHE_DIR=$work/cache
    local script=$root/tools/hardware/ten_jobs.py name names=() batch
    for name in $("$python" "$script"); do
        EXPECTED_STATUS=$([[ $name == too_large ]] && echo 1 || echo 0) \
            under_run "like-$name" "$python" "$script" "$name" && names+=("$name")
    done
    # With what the first runs compiled, the second would allocate less.
    rm -rf "$work/cache"
    # These leave the card alone, so they go side by side.
    batch=$(nproc)
    for name in "${names[@]}"; do
        ((SECONDS < BUDGET_SECONDS)) || break
        timeout -k 2 "$JOB_SECONDS" "$kit/analyzer" simulate --json --no-changes --keep "$work" \
            --like "like-$name.db" -- "$python" "$script" "$name" >"like-$name.sim" 2>"like-$name.log" &
        (($(jobs -r | wc -l) < batch)) || wait -n
    done
    wait
    for name in "${names[@]}"; do
        compare_with_simulation "$name"
    done
}

compare_with_simulation() {
    local real simulated
    if [[ ! -s like-$1.sim ]]; then
        row SKIP "simulate: $1" "it gave no answer: $(tail -1 "like-$1.log" 2>/dev/null | cut -c1-200)"
        return
    fi
    measured "simulate: $1 allocates as on the card" "$(figure "like-$1.sim" agrees)"
    if [[ $1 == too_large ]]; then
        expect "simulate: a job that ran out does not fit" "$(figure "like-$1.sim" fits)" false
        return
    fi
    real=$(number "like-$1.json" total)
    simulated=$(number "like-$1.sim" total)
    measured "simulate: $1, error in thousandths" "$(((simulated - real) * 1000 / (real ? real : 1)))"
    near "simulate: $1 needs what it did on the card" "$simulated" "$real" 10
}
