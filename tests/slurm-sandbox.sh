#!/bin/bash
# A throw-away REAL Slurm cluster with fake GPUs, for testing launch lines.
#
#   slurm-sandbox.sh start          bring it up (root; a few seconds)
#   eval "$(slurm-sandbox.sh env)"  point sbatch/srun/squeue/... at it
#   slurm-sandbox.sh stop           cancel its jobs, end its daemons, delete it
#
# Needs (Debian 12): slurm-wlm munge iproute2 util-linux; gcc for SB_AFFINITY=1;
# slurmdbd mariadb-server for SB_ACCOUNTING=1; libpmix-dev for srun --mpi=pmix.
# Everything runs in a private network namespace that has only a loopback
# device; the client commands on PATH are wrappers that enter it.
#
# Settings (read by start; SB_DIR by all three):
#   SB_DIR         state directory            /tmp/slurm-sandbox
#   SB_NODES       virtual nodes              4
#   SB_GPUS        fake GPUs per node         4
#   SB_CORES       cores per node             16 (a multiple of SB_GPUS)
#   SB_THREADS     hardware threads per core  1
#   SB_GPU_ORDER   GPU nearest to each equal block of cores, in core order
#                  (default 0,1,2,...; Crusher/Frontier: 4,5,2,3,6,7,0,1)
#   SB_AFFINITY    1: pretend CPU binding, so --gpu-bind=closest means something
#   SB_MEM_PER_CPU default memory per core, in MB. A step that uses more is killed (4000)
#   SB_ACCOUNTING  1: also run mariadb + slurmdbd, so sacct works (account "proj")
#   SB_MAX_SUBMIT  with accounting: most jobs a user may have queued or running
set -euo pipefail
D=${SB_DIR:-/tmp/slurm-sandbox}
CLIENTS="sbatch srun salloc squeue sinfo scancel scontrol sacct sacctmgr sstat sshare"
export SLURM_CONF=$D/slurm.conf
KIND=slurm PATIENCE=60
source "$(dirname "$0")/sandbox-functions.sh"
spawn() { # NAME COMMAND...: start a daemon in the namespace, remember its pid
    local name=$1; shift
    SLURM_SANDBOX=$D setsid nsenter --net="/proc/$(cat "$D/pid/net")/ns/net" "$@" \
        </dev/null >"$D/log/$name.log" 2>&1 &
    echo $! >"$D/pid/$name"
}

start() {
    [ "$(id -u)" = 0 ] || die "must run as root"
    [ ! -e "$D" ] || die "$D exists; run stop first"
    local n=${SB_NODES:-4} g=${SB_GPUS:-4} c=${SB_CORES:-16} t=${SB_THREADS:-1} i x order
    ((c % g == 0)) || die "SB_CORES must be a multiple of SB_GPUS"
    IFS=, read -ra order <<<"${SB_GPU_ORDER:-$(seq -s, 0 $((g - 1)))}"
    ((${#order[@]} == g)) || die "SB_GPU_ORDER must list $g GPUs"
    mkdir -m 755 "$D"; mkdir -p "$D"/{pid,log,bin,dev,state,spool,munge}; touch "$D/.sandbox"

    SLURM_SANDBOX=$D setsid unshare --net sleep infinity </dev/null >/dev/null 2>&1 &
    echo $! >"$D/pid/net"
    await "network namespace" grep -qx sleep "/proc/$!/comm"
    innet ip link set lo up
    innet ip addr add 127.0.0.2/8 dev lo  # getaddrinfo(AI_ADDRCONFIG) ignores 127.0.0.1 itself
    for x in $CLIENTS; do
        printf '#!/bin/sh\nSLURM_CONF=%s exec /usr/bin/nsenter --net=/proc/%s/ns/net /usr/bin/%s "$@"\n' \
            "$SLURM_CONF" "$(cat "$D/pid/net")" "$x" >"$D/bin/$x"
        chmod +x "$D/bin/$x"
    done

    (umask 077; head -c 128 /dev/urandom >"$D/munge/key")
    spawn munged munged -F -f --key-file="$D/munge/key" --socket="$D/munge/sock" \
        --pid-file="$D/munge/pid" --seed-file="$D/munge/seed"
    await munged test -S "$D/munge/sock"

    for ((i = 0; i < g; i++)); do mknod "$D/dev/gpu$i" c 1 3; done
    for ((x = 0; x < g; x++)); do for ((i = 0; i < g; i++)); do
        ((order[i] != x)) || echo "Name=gpu File=$D/dev/gpu$x Cores=$((i * c / g))-$(((i + 1) * c / g - 1))"
    done; done >"$D/gres.conf"
    echo "CgroupPlugin=cgroup/v1" >"$D/cgroup.conf"  # no plugin below uses cgroups
    echo "127.0.0.1 localhost $(hostname) $(seq -s' ' -f 'n%g' "$n")" >"$D/hosts"

    local task=task/none daemon_env=()
    if [ "${SB_AFFINITY:-0}" = 1 ]; then
        affinity_shim $((c * t)); task=task/affinity
        daemon_env=("LD_PRELOAD=$D/affinity.so"
            "HWLOC_SYNTHETIC=pack:$g core:$((c / g)) pu:$t(indexes=$t*$c:1*$t)")
    fi
    cat >"$SLURM_CONF" <<CONF
ClusterName=sandbox
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$D/munge/sock
StateSaveLocation=$D/state
SlurmdSpoolDir=$D/spool/%n
SlurmctldPidFile=$D/state/slurmctld.pid
SlurmdPidFile=$D/spool/%n.pid
TmpFS=$D/spool/%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=$task
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=task=1
JobAcctGatherParams=OverMemoryKill
DefMemPerCPU=${SB_MEM_PER_CPU:-4000}
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
GresTypes=gpu
ReturnToService=2
KillWait=2
MinJobAge=300
EnforcePartLimits=ALL
CONF
    for ((i = 1; i <= n; i++)); do
        echo "NodeName=n$i NodeHostname=n$i NodeAddr=127.0.0.1 Port=$((17000 + i)) Sockets=$g" \
            "CoresPerSocket=$((c / g)) ThreadsPerCore=$t RealMemory=64000 Gres=gpu:$g Features=gpu"
    done >>"$SLURM_CONF"
    echo "PartitionName=batch Nodes=ALL Default=YES MaxTime=120 State=UP" >>"$SLURM_CONF"

    if [ "${SB_ACCOUNTING:-0}" = 1 ]; then
        mariadb-install-db --no-defaults --user=root --datadir="$D/db" --skip-test-db >"$D/log/db-init.log" 2>&1
        spawn mariadb mariadbd --no-defaults --user=root --datadir="$D/db" --socket="$D/db/sock" \
            --bind-address=127.0.0.1 --innodb-flush-log-at-trx-commit=0
        await mariadb mariadb --no-defaults -S "$D/db/sock" -e 'select 1'
        local pw; pw=$(head -c 12 /dev/urandom | od -An -tx1 | tr -d ' ')
        mariadb --no-defaults -S "$D/db/sock" -e "grant all on slurm_acct_db.* to slurm@localhost identified by '$pw'"
        (umask 077; printf '%s\n' AuthType=auth/munge "AuthInfo=socket=$D/munge/sock" DbdHost=localhost \
            SlurmUser=root "PidFile=$D/state/slurmdbd.pid" StorageType=accounting_storage/mysql \
            StorageHost=127.0.0.1 StorageUser=slurm "StoragePass=$pw" >"$D/slurmdbd.conf")
        printf '%s\n' AccountingStorageType=accounting_storage/slurmdbd AccountingStorageHost=127.0.0.1 \
            "AccountingStoragePass=$D/munge/sock" AccountingStorageTRES=gres/gpu \
            AccountingStorageEnforce=associations,limits >>"$SLURM_CONF"
        spawn slurmdbd slurmdbd -D
        await slurmdbd "$D/bin/sacctmgr" -n list cluster
        { "$D/bin/sacctmgr" -i add cluster sandbox
          "$D/bin/sacctmgr" -i add account proj
          "$D/bin/sacctmgr" -i add user root account=proj "MaxSubmitJobs=${SB_MAX_SUBMIT:--1}"
        } >"$D/log/sacctmgr.log" 2>&1
    fi

    spawn slurmctld slurmctld -D -c
    await slurmctld "$D/bin/sinfo"
    for ((i = 1; i <= n; i++)); do  # each node gets its own host name, /etc/hosts and /dev/shm
        mkdir "$D/spool/n$i"
        spawn "slurmd-n$i" unshare --uts --mount sh -c \
            'hostname "$1" && mount --bind "$2" /etc/hosts && mount -t tmpfs shm /dev/shm && shift 2 && exec env "$@"' \
            sh "n$i" "$D/hosts" "${daemon_env[@]}" slurmd -D -N "n$i"
    done
    all_idle() { [ "$("$D/bin/sinfo" -h -N -o %t | grep -cx idle)" = "$n" ]; }
    await nodes all_idle
    "$D/bin/sinfo" -o '%P %D %N %c %G %t'
}

stop() {
    [ -e "$D" ] || return 0
    [ -e "$D/.sandbox" ] || die "$D is not a sandbox; leaving it alone"
    local f p i
    if ours "$(cat "$D/pid/slurmctld" 2>/dev/null)"; then
        timeout 10 "$D/bin/scancel" --partition=batch || true
        for i in $(seq 50); do [ -n "$(timeout 5 "$D/bin/squeue" -h)" ] || break; sleep 0.2; done
    fi
    for f in "$D"/pid/{slurmd-*,slurmctld,slurmdbd,mariadb,munged}; do
        [ -f "$f" ] && p=$(cat "$f") && ours "$p" || continue  # only pids that start recorded
        kill "$p" 2>/dev/null || true
        for i in $(seq 100); do ours "$p" || break; sleep 0.1; done
        if ours "$p"; then kill -9 "$p"; fi
    done
    # Without cgroups a job's process can outlive its job. Whatever is still in
    # the sandbox's own namespace was started through it; this ends the holder too.
    if p=$(cat "$D/pid/net" 2>/dev/null) && ours "$p" && ! [ "/proc/$p/ns/net" -ef /proc/self/ns/net ]; then
        for f in /proc/[0-9]*; do
            if [ "$f" != "/proc/$p" ] && [ "$f/ns/net" -ef "/proc/$p/ns/net" ]; then
                kill -9 "${f#/proc/}" 2>/dev/null || true
            fi
        done
        kill "$p"
    fi
    rm -rf "$D"
}

case ${1:-} in
start) start ;;
stop) stop ;;
env) printf 'export SLURM_CONF=%q SB_DIR=%q PATH=%q:"$PATH"\n' "$SLURM_CONF" "$D" "$D/bin"
    # What conda-forge's MPICH needs for several ranks on each of several virtual nodes.
    echo "export MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_CH4_PROGRESS_THROTTLE=1" ;;
*) die "usage: $0 start|stop|env" ;;
esac
