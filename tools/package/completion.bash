# Bash completion for slime-pt. Commands, options and their choices come from --help.
# shellcheck shell=bash

_slime_pt()
{
    local program=${1/#\~\//$HOME/} current=$2 previous=$3 i
    COMPREPLY=()
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            ((i + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$current")
            return 0
        fi
    done
    # Bash splits --tracer=so into three words.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}

    local help commands
    help=$("$program" --help 2>/dev/null)
    commands=$(awk '/^[^ ]/ { listed = /^Commands/; next } listed && NF { print $1 }' <<<"$help")
    if ((COMP_CWORD > 1)) && grep -qxF -- "${COMP_WORDS[1]}" <<<"$commands"; then
        help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null)
    fi

    # One line for each option, such as "-t --timeout MS".
    local options words
    options=$(sed -n '/^  -/ { s/^  //; s/  .*//; s/,//; p; }' <<<"$help")
    words=$(awk -v option="$previous" '($1 == option || $2 == option) && $NF ~ /\|/ {
        gsub(/\|/, " ", $NF); print $NF }' <<<"$options")
    if [[ -z $words && $current == -* ]]; then
        words=$(tr ' ' '\n' <<<"$options" | grep '^-')
    elif ((COMP_CWORD == 1)); then
        words=$commands
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

# Anything else is a file name.
complete -o default -F _slime_pt slime-pt
