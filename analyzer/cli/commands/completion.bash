# shellcheck shell=bash
# Offers commands, then a command's options; the shell's own completion does the files.
_vramtrace() {
    local word=${COMP_WORDS[COMP_CWORD]} words=
    if ((COMP_CWORD == 1)); then
        words=$(_vramtrace_words '')
    elif [[ $word == -* ]]; then
        words=$(_vramtrace_words "${COMP_WORDS[1]}")
    fi
    # shellcheck disable=SC2207 # zsh has no mapfile
    COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _vramtrace vramtrace analyzer
