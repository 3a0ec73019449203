# shellcheck shell=bash disable=SC2154,SC2034
# ---- For a search. ----

# start_search COMMAND...: before the setup lines, which may change what Python finds.
start_search() {
    local pipes
    pipes=$(mktemp -d) && mkfifo "$pipes"/{in,out} || give_up "cannot make a pipe in ${TMPDIR:-/tmp}"
    printf '%s\n' "$search_order" >"$here/search-order.json" || give_up "cannot write in $here"
    "$@" "$here" <"$pipes/in" >"$pipes/out" &
    disown
    exec {to_search}<>"$pipes/in" {from_search}<"$pipes/out"
    rm -r "$pipes"
}

# The searcher is told the seconds that this job has left, and answers with lines to run, or with none when it is done.
search() {
    local lines
    while echo $((wall_time ? wall_time - SECONDS : 1 << 30)) >&"$to_search"; do
        IFS= read -rd '' lines <&"$from_search" ||
            give_up "the search has stopped. It runs in petscsweep's own Python, which must work on this node too"
        [[ $lines ]] || return 0
        failed_cells=() took=() must_launch=1
        eval "$lines"
    done
}
