# shellcheck shell=bash
# Bash completion for xpusan. Flags and kinds come from the command itself.
_xpusan() {
    local command=$1 word=$2 previous=$3 argument i
    local -A arguments=()
    local flag rest
    while read -r flag rest; do
        arguments[$flag]=$rest
    done < <("$command" --help | sed -n 's/^  \(--[a-z-]*\)\(\[[^ ]*\)\? \([^ ]*\).*/\1 \3/p')

    # The program's name, and what follows it, is not ours to complete.
    for ((i = 1; i < COMP_CWORD; i++)); do
        case $i:${COMP_WORDS[i]} in
        1:report | 1:explain) ;;
        *:--) ((i++)) && break ;;
        *:--*) [ -z "${arguments[${COMP_WORDS[i]}]-}" ] || ((i++)) ;;
        *) [ "${COMP_WORDS[1]}" = report ] || break ;;
        esac
    done
    if ((i < COMP_CWORD)); then
        ! declare -F _command_offset >/dev/null || _command_offset "$i"
        return 0
    fi

    argument=${arguments[$previous]-}
    [ "$previous" != explain ] || argument=KIND
    mapfile -t COMPREPLY < <(
        case $argument in
        KIND*) compgen -P "${word%"${word##*,}"}" -W "$("$command" explain | cut -d' ' -f1)" -- "${word##*,}" ;;
        *\|*) compgen -W "${argument//|/ }" -- "$word" ;;
        ?*) ;;
        *)
            if [[ $word == -* ]]; then
                compgen -W "${!arguments[*]} --help --version" -- "$word"
            elif [[ ${COMP_WORDS[1]} != report || $COMP_CWORD == 1 ]] && [[ $word != */* ]]; then
                ((COMP_CWORD > 1)) || compgen -W "report check-leaks explain doctor describe" -- "$word"
                compgen -c -- "$word"
            fi
            ;;
        esac
    )
}
complete -o default -F _xpusan xpusan
