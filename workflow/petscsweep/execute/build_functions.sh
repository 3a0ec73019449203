# shellcheck shell=bash disable=SC2154
# ---- For the study's builds. ----
environments=()

# print_environment RECORDER...: as commands that make it again. They stay in memory, since they may hold secrets.
print_environment() {
    local variable_name limit_flag
    echo "unset \$(compgen -e) 2>/dev/null"
    while read -r variable_name; do
        [[ $variable_name =~ ^(SHELLOPTS|BASHOPTS)$ ]] ||
            printf 'export %s=%q 2>/dev/null\n' "$variable_name" "${!variable_name}"
    done < <(compgen -e)
    for limit_flag in -s -c -n -l -v; do
        echo "ulimit -S $limit_flag $(ulimit -S "$limit_flag")"
    done
    printf 'cd %q\nrecord_runs=(' "$PWD"
    printf '%q ' "$@"
    echo ')'
}

require_build() {
    [[ ${environments[$1]} ]] || exit 74 # its failing line has said why
}

# Only ever in a subshell.
enter_build() {
    [[ -z $run_build ]] || eval "${environments[run_build]}"
}
