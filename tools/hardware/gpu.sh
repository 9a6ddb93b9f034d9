# shellcheck shell=bash
# Sourced: whether this machine has a GPU, and which CUPTI suits its driver.

has_gpu() {
    nvidia-smi -L 2>/dev/null | grep -q '^GPU '
}

# The name, for tools/env, of the newest CUPTI that is no newer than the driver.
cupti_for_driver() {
    local driver name best=cuda-11.8
    driver=$(nvidia-smi | sed -n 's/.*CUDA [A-Za-z ]*Version: *\([0-9.]*\).*/\1/p')
    for name in 12.0 12.4 12.9 13.0 13.3; do
        [[ $(printf '%s\n' "$name" "$driver" | sort -V | head -1) == "$name" ]] && best=cuda-$name
    done
    echo "$best"
}
