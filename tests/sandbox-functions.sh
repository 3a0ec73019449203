# shellcheck shell=bash
# What the *-sandbox.sh scripts share. They set KIND, PATIENCE (seconds) and D, the state directory.
die() { echo "$KIND-sandbox: $*" >&2; exit 1; }
ours() { grep -qzxF "${KIND^^}_SANDBOX=$D" "/proc/$1/environ" 2>/dev/null; }
innet() { nsenter --net="/proc/$(cat "$D/pid/net")/ns/net" "$@"; }

await() { # WHAT COMMAND...
    local what=$1 end=$((SECONDS + PATIENCE)); shift
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < end)) || die "$what did not come up; read the logs under $D, then run stop"
        sleep 0.2
    done
}

check_installed() {
    local p missing=
    for p in $PACKAGES; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$p" 2>/dev/null) = installed* ]] || missing+=" $p"
    done
    [ -z "$missing" ] || die "first run: apt-get install -y --no-install-recommends$missing"
    [ -e "$PREFIX" ] || die "$KIND is not installed in $PREFIX"
}

affinity_shim() { # CPUS
    mkdir -m 1777 "$D/masks"
    gcc -O1 -shared -fPIC -DDIR="\"$D/masks\"" -DNCPU="$1" -o "$D/affinity.so" "$(dirname "$0")/affinity.c"
}

end_namespace() {
    local f p i left
    # Whatever is in the sandbox's own namespace was started through it: daemons, and any process
    # that outlived its job. Their state is about to be deleted, so they need no warning.
    if p=$(cat "$D/pid/net" 2>/dev/null) && ours "$p" && ! [ "/proc/$p/ns/net" -ef /proc/self/ns/net ]; then
        for i in $(seq 50); do
            left=0
            for f in /proc/[0-9]*; do
                if [ "$f" != "/proc/$p" ] && [ "$f/ns/net" -ef "/proc/$p/ns/net" ]; then
                    kill -9 "${f#/proc/}" 2>/dev/null || true; left=1
                fi
            done
            ((left)) || break
            sleep 0.1
        done
    fi
    for f in "$D"/pid/*; do  # the namespace's holder; the daemons too if the holder had died
        if p=$(cat "$f" 2>/dev/null) && ours "$p"; then kill -9 "$p" 2>/dev/null || true; fi
    done
}
