# shellcheck shell=bash disable=SC2154
# ---- The same in every job. Needs bash 4, coreutils and grep. ----
here=$results/jobs/$job
declare -A layout_fault failed_cells took
runs_ended=0
run_build=''  # the number of the build in whose environment runs start
run_folder='' # "made" if each run has a folder of its own, and "entered" if it also starts there
run_input=''  # a file for their standard input
stop_after='' stop_because='' # a search's own limit, in seconds with a fraction
recorder_build=none

give_up() {
    echo "petscsweep: $*" >&2
    exit 74
}

# Everything that a run starts carries this mark, even if it leaves its process group.
# Sets $marked to their ids, and fails if there are none.
find_marked() {
    marked=$(exec grep -lszxF "PETSCSWEEP_JOB=$here" /proc/[0-9]*/environ)
    marked=${marked//[^0-9$'\n']/}
    [[ $marked ]]
}

kill_marked() {
    # shellcheck disable=SC2086
    find_marked && kill "-$1" $marked 2>/dev/null
}

# mpiexec waits for children that hold its pipes, even after their parent has ended. For the local site only,
# and after the report: under a scheduler a healthy rank's parent is a daemon, which has no mark.
kill_orphans() {
    local pid parent
    find_marked
    for pid in $marked; do
        parent=$(grep -s '^PPid:' "/proc/$pid/status")
        grep -qx "${parent##*[[:space:]]}" <<<"$marked"$'\n'$$ || kill -KILL "$pid" 2>/dev/null
    done
}

# This reaches a job that its scheduler cannot, as from another cluster.
is_cancelled() {
    local meant
    [[ -e $here/cancel-requested ]] && read -r meant <"$here/cancel-requested" && [[ ${meant:-$job_id} == "$job_id" ]]
}

watch_runs() {
    local beat=0 step cell name part size last_size
    while sleep "$tick" && kill -0 $$; do
        echo $((++beat)) >"$here/heartbeat"
        is_cancelled && kill -TERM $$
        read -r step cell name < <(tail -n 1 "$here/progress")
        [[ $step == start ]] || continue
        size=0
        for part in $(stat -c %s "$results/cells/$cell/$name".{out,err}); do ((size += part)); done
        if ((size > max_output)); then
            echo "stopped output-limit it printed more than $max_output bytes" >>"$results/cells/$cell/$name.info"
            kill_marked KILL
        elif ((cores)) && [[ $size == "$last_size" ]]; then
            tail -c 100000 "$results/cells/$cell/$name.out" | grep -qs '^Object Type  ' && kill_orphans
        fi
        last_size=$size
    done
    kill_marked KILL
}

clean_up() {
    trap '' INT TERM HUP USR2
    if find_marked; then
        kill_marked TERM # lets MPI remove its shared memory
        for _ in {1..20}; do find_marked && sleep 0.1; done
        kill_marked KILL
    fi
    [[ $watcher ]] && kill -KILL "$watcher" 2>/dev/null
}

# For a scheduler that forgets a job at once. The count is for a file system that shows the runs' files late.
leave() {
    local status=$?
    clean_up
    [[ $finished ]] || status=$((status ? status : 74))
    echo "$status $runs_ended" >"$here/exited"
    note_start_up
    exit "$status"
}

# Later jobs allow for what this one took before its first run.
note_start_up() {
    [[ $is_started ]] || echo "$SECONDS" >"$here/start-up"
    is_started=yes
}

begin() {
    is_cancelled && exit 143
    mkdir -p "$here" && echo "job $job_id" >>"$here/progress" || give_up "cannot write in $here"
    rm -f "$here"/{ended,exited,cancel-requested}
    finished='' is_started=''
    [[ -e $here/job.sh ]] || cp "$0" "$here/job.sh" # submitted by hand: tells petscsweep which cells it holds
    watch_runs </dev/null >/dev/null 2>&1 &
    watcher=$!
    disown
    trap leave EXIT
    trap 'exit 143' INT TERM HUP USR2
    cd "$workdir" || give_up "cannot enter $workdir"
}

# limited SECONDS COMMAND...: in the background, so that a signal is acted on at once.
limited() {
    (
        enter_build
        [[ $run_folder != entered ]] || cd "$stem" || exit
        PETSCSWEEP_JOB=$here exec timeout --kill-after=5 "$@" <"${run_input:-/dev/null}"
    ) &
    wait $! 2>/dev/null
}

# Replaced below where the study has builds.
enter_build() {
    true
}

# When an allocation dies, its runs fail just before this script is told. They must not be blamed.
await_signal() {
    sleep "$grace" &
    wait $!
    require_allocation
}

require_allocation() {
    has_allocation && return
    echo "petscsweep: the allocation, or one of its nodes, is gone" >&2
    exit 75
}

# Replaced below where this script can outlive its nodes.
has_allocation() {
    true
}

# layout NAME NODES RANKS GPUS PROBE...: records where the ranks land, and bars the layout if that is wrong.
layout() {
    local name=$1 file=$here/placement-$1.txt asked=("$2" "$3" "$4")
    shift 4
    ((wall_time && !must_launch && SECONDS + 10 >= wall_time)) && return # no run will start
    limited 120 env "$@" >"$file" 2>&1 || await_signal
    if ! layout_fault[$name]=$("${check_placement[@]}" "$file" "${asked[@]}"); then
        [[ ${layout_fault[$name]} ]] || give_up "cannot run ${check_placement[0]}; set python: in the site"
        require_space
    fi
}

require_space() {
    head -c 1048576 /dev/zero >"$here/space" 2>/dev/null
    local status=$?
    rm -f "$here/space"
    ((status == 0)) || give_up "no space left in $results"
}

# The recorder writes down what each run is made of. It needs their environment, and so starts anew with each build.
start_recorder() {
    [[ $recorder_build == "$run_build" ]] && return
    unset IFS
    if [[ $recorder_PID ]]; then
        local earlier=$recorder_PID
        printf '1\0stop\0' >&"${recorder[1]}"
        wait "$earlier"
    fi
    recorder_build=$run_build run_modules=$(enter_build && echo "$LOADEDMODULES")
    coproc recorder { enter_build && exec "${record_runs[@]}" "$results" "$workdir"; }
}

# ask_recorder WORDS...: sets the array $answer.
ask_recorder() {
    printf '%s\0' $# "$@" >&"${recorder[1]}" && read -ra answer <&"${recorder[0]}" ||
        give_up "cannot run ${record_runs[*]}; set python: in the site"
}

# run CELL RUN LIMIT NEEDS RANKS LAYOUT CODE ABOUT BACKEND TYPES COMMAND...
run() {
    local cell=$1 name=$2 limit=$3 needs=$4 ranks=$5 layout=$6 code=$7 about=$8 lacking=$results/jobs/lacks-$9
    local types=${10} stem=$results/cells/$1/$2 start status ending seconds=0 answer made_of
    local full_limit=$limit left=$((wall_time - SECONDS - 10)) before=${took[$cell]:-0}
    local too_long="timeout it was still running at its time_limit of $limit s"
    shift 10
    note_start_up
    [[ ${failed_cells[$cell]} || -e $stem.info ]] && return
    if ((wall_time)); then
        # A run that will not end in time is left pending, for another job. One that overruns is stopped for the same.
        ((!must_launch && (needs >= left || before >= left))) && return
        if ((needs < limit && left < limit)); then
            limit=$((left > 0 ? left : 1)) too_long="interrupted its job had no more time"
        fi
    fi
    [[ $stop_after ]] && limit=$stop_after too_long=$stop_because
    must_launch=0
    [[ -d ${stem%/*} ]] || mkdir -p "${stem%/*}"
    [[ -z $run_folder ]] || mkdir -p "$stem" || give_up "cannot make $stem"
    start_recorder
    ask_recorder before "$stem" "$about" "$code" "$@"
    [[ ${answer[1]#-} ]] && ((ranks > 1)) && set -- "${@:1:answer[2]}" "${answer[1]}" "${@:answer[2]+1}"
    set -- "$@" "${answer[@]:3}"
    echo "start $cell $name" >>"$here/progress" || give_up "cannot write in $here"
    set -o noclobber
    {
        printf 'format 1\njob %s\nhost %s\nstarted %(%FT%T%z)T\n' "$job $job_id" "$HOSTNAME" -1
        ((wall_time && needs < full_limit)) && echo "estimate $needs"
        [[ $run_folder ]] && echo "folder $run_folder"
        [[ $run_input ]] && printf 'input %q\n' "$run_input"
        printf 'binary %s\nmodules %s\nplacement %s\ncommand' "${answer[0]#-}" "$run_modules" "jobs/$job/placement-$layout.txt"
        printf ' %q' "$@"
        echo
    } >"$stem.info" || give_up "cannot write $stem.info"
    set +o noclobber

    if [[ ${layout_fault[$layout]} ]]; then
        ending="stopped ${layout_fault[$layout]}"
    elif [[ -s $lacking ]]; then
        ending="stopped missing-backend not launched, because this PETSc said: $(<"$lacking")"
    else
        # With more ranks than cores, MPICH's busy waiting would turn seconds into minutes.
        ((ranks > cores && cores)) && set -- MPIR_CVAR_CH4_PROGRESS_THROTTLE{=1,_NO_PROGRESS_COUNT=10} "$@"
        start=$SECONDS
        limited "$limit" env PETSCSWEEP_RANKS="$ranks" "$@" >"$stem.out" 2>"$stem.err"
        status=$?
        ending="exit $status" seconds=$((SECONDS - start))
        took[$cell]=$seconds
        if ((status && seconds >= ${limit%.*} && (status == 124 || status == 137))); then
            require_allocation
            ending="stopped $too_long"
        fi
        kill_marked KILL
        ask_recorder after "$ranks" # of a failed run too, whose outputs must not pass for the next one's inputs
        printf -v made_of 'ingredients %s\nmilliseconds %s\nbytes %s\nsigns %s\n' \
            "${answer[1]:-unknown}" "${answer[2]}" "${answer[3]}" "${answer[*]:4}"
        [[ ${answer[0]} == - ]] && require_space
        if ((status)) || [[ ${answer[0]} == no-report ]]; then
            require_space
            [[ $ending == exit* ]] && ((status)) && await_signal
            grep -hsoaE -m 1 "Unknown (vector|Mat) type( given)?: ($types)\$" "$stem".{err,out} >"$lacking.$job" &&
                mv "$lacking.$job" "$lacking"
            rm -f "$lacking.$job"
            failed_cells[$cell]=1
        elif [[ ${answer[0]} == alone ]]; then
            failed_cells[$cell]=1
        fi
    fi
    [[ $ending == stopped* ]] && failed_cells[$cell]=1
    printf '%sseconds %d\n%s\n' "$made_of" "$seconds" "$ending" >>"$stem.info" || give_up "cannot write $stem.info"
    echo "end $cell $name" >>"$here/progress"
    runs_ended=$((runs_ended + 1))
}

finish() {
    finished=yes
    echo "finished $runs_ended" >"$here/ended"
}

if [[ $1 == --clean-up ]]; then # after this script was itself killed
    clean_up
    exit 0
fi
