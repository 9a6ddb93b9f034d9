# shellcheck shell=bash disable=SC2154 # the variables are tools/gpu-check's
# Sourced: runs the jobs of tools/gpu-check, and writes each row of its table as it comes.

# With the time to write the results, under 9 minutes.
readonly BUDGET_SECONDS=${GPU_CHECK_SECONDS:-500}
readonly JOB_SECONDS=${GPU_CHECK_JOB_SECONDS:-90}

row() {
    printf '%-5s %-76s %s\n' "$@" | tee -a "$out/results.txt"
}

measured() {
    row info "$1" "$2"
}

# expect WHAT ACTUAL EXPECTED [DETAIL]. A figure that is missing never passes. WHAT has no figure in
# it, so that a row can be found again in another run.
expect() {
    if [[ -n $2 && $2 == "$3" ]]; then
        row ok "$1" "${4:-$2}"
    else
        row FAIL "$1" "${4:-${2:-nothing}, not ${3:-nothing}}"
    fi
}

# near WHAT FIGURE EXPECTED PERCENT
near() {
    local off=$(($2 - $3))
    expect "$1" "$(($3 > 0 && ${off#-} * 100 <= $3 * $4))" 1 "$2 against $3"
}

# figure FILE KEY: the first value of a key, in indented JSON or in "key value" lines.
figure() {
    sed -nE "s/^ *(\"$2\":|$2) +\"?(.*[^\",])\"?,?\$/\\2/p" "$1" 2>/dev/null | head -1
}

number() {
    figure "$@" | grep -xE -- '-?[0-9]+' || echo 0
}

# at_end NAME KEY: a line of that trace's last ledger.
at_end() {
    number <(sed -n '/"moment": "end"/,$p' "$1.json") "$2"
}

stop_job() {
    [[ -z ${job:-} ]] || kill "$job" 2>/dev/null
}

# A program of ours that is not there, or lacks a library, is skipped and does not fail.
can_start() {
    local word missing
    for word in "${@:2}"; do
        [[ $word == "$programs"/* ]] || continue
        missing="an nvcc that suits this driver"
        [[ ! -e $word ]] ||
            missing=$("${launcher[@]}" ldd "$word" | sed -n 's/^\s*\(.*\) => not found/\1/p' | xargs)
        [[ -z $missing ]] || { row SKIP "$1" "it needs $missing" && return 1; }
    done
}

# run NAME COMMAND...: fails, with a row, unless the job exits with $EXPECTED_STATUS, or else 0.
run() {
    local left=$((BUDGET_SECONDS - SECONDS)) status=0
    if ((left < 5)); then
        row SKIP "$1" "out of time"
        return 1
    fi
    can_start "$@" || return
    # In the background, or a signal to the check would wait for the job.
    timeout -k 2 $((left < JOB_SECONDS ? left : JOB_SECONDS)) "${launcher[@]}" "${@:2}" \
        >"$1.out" 2>"$1.err" &
    job=$!
    wait $job || status=$?
    job=
    ((status == ${EXPECTED_STATUS:-0})) && return 0
    row FAIL "$1" "exit status $status: $(tail -1 "$1.err" | cut -c1-200)"
    return 1
}

# trace NAME COMMAND...: the same under the tracer, with its report in NAME.json.
trace() {
    run "$1" env CUDA_INJECTION64_PATH="$kit/libtracer.so" VRAMTRACE_OUTPUT="$1.db" "${@:2}" || return
    report_on "$1"
}

report_on() {
    grep -h '^vramtrace:' "$1.err" | while read -r line; do measured "$1 warned" "$line"; done
    "$kit/analyzer" report --json "$1.db" >"$1.json" 2>>"$1.err" && return
    row FAIL "$1" "$(tail -1 "$1.err")"
    return 1
}
