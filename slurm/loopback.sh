#!/bin/bash
# A throw-away SLURM for tests. Needs root, and Debian's slurm-wlm, munge and iproute2.
#
#   slurm/loopback.sh start FOLDER [NODES]   then put FOLDER/bin first on PATH
#   slurm/loopback.sh stop FOLDER
#
# All state is in FOLDER. srun listens on every interface whatever it is told, so the cluster lives
# in a network namespace that has only loopback, and the commands in FOLDER/bin step into it. It
# has a process namespace too, so that stopping it leaves no job behind.
set -euo pipefail
action=${1:?start or stop} nodes=${3:-1}
folder=$(realpath -m "${2:?a scratch folder}")
export PATH=$PATH:/usr/sbin SLURM_CONF=$folder/slurm.conf

fail() { echo "error: $*" >&2; exit 1; }
is_up() { [[ -e $folder/pid ]] && ! flock --nonblock "$folder/pid" true; }

node_names() { seq --format "127.0.0.%g" "$nodes"; }  # ranks find the first node by its name

write_config() {
    cat <<END
ClusterName=loopback
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$folder/munge.socket,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool-%n
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd-%n.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd-%n.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
END
    local port=6818
    for name in $(node_names); do
        echo "NodeName=$name NodeAddr=127.0.0.1 Port=$((port++)) CPUs=2"
    done
    echo "PartitionName=main Nodes=ALL Default=YES GraceTime=60"
    echo "PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF"
}

start() {
    [[ $EUID == 0 ]] || fail "starting SLURM needs root."
    [[ $folder =~ ^[[:alnum:]/._-]+$ ]] || fail "choose a folder with a plain name, not $folder."
    for program in slurmctld slurmd munged ip; do
        command -v $program >/dev/null || fail "no $program: apt-get install slurm-wlm munge iproute2"
    done
    ! is_up || fail "a cluster is already running in $folder."
    mkdir -p "$folder/bin" "$folder/state"
    rm -f "$folder/munge.socket"
    write_config >"$SLURM_CONF"
    (umask 077 && head --bytes 128 /dev/urandom >"$folder/munge.key")
    (
        exec 9>"$folder/pid"
        flock 9
        echo $BASHPID >&9
        exec unshare --net --uts --pid --mount-proc --kill-child bash "$0" serve "$folder" "$nodes"
    ) </dev/null >"$folder/daemons.log" 2>&1 &
    # Jobs inherit this PATH, and are inside already.
    for program in sbatch scancel scontrol sinfo squeue srun; do
        cat >"$folder/bin/$program" <<END
#!/bin/sh
export SLURM_CONF=$SLURM_CONF
[ -n "\$SLURMD_NODENAME" ] && exec $(command -v $program) "\$@"
exec nsenter --target $! --net --uts $(command -v $program) "\$@"
END
        chmod +x "$folder/bin/$program"
    done
    for _ in $(seq 120); do
        sleep 0.5
        [[ -S $folder/munge.socket ]] || continue
        is_up || break
        idle=$("$folder/bin/sinfo" -h -p main -t idle -o %D 2>/dev/null) || true
        [[ $idle == "$nodes" ]] && return
    done
    stop
    fail "SLURM did not come up. See the logs in $folder."
}

serve() {
    ip link set lo up
    ip address add 127.0.0.2/8 dev lo  # with 127.0.0.1 alone, getaddrinfo finds no IPv4
    hostname localhost
    munged --force --socket="$folder/munge.socket" --key-file="$folder/munge.key" \
        --pid-file="$folder/munged.pid" --log-file="$folder/munged.log" \
        --seed-file="$folder/munged.seed"
    for name in $(node_names); do slurmd -D -N "$name" & done
    slurmctld -D -c &
    wait -n
}

stop() {
    if is_up; then
        kill -KILL "$(cat "$folder/pid")"
        flock --wait 60 "$folder/pid" true
    fi
    rm -f "$folder"/bin/{sbatch,scancel,scontrol,sinfo,squeue,srun}
}

case $action in
    start | serve | stop) $action ;;
    *) fail "say start or stop, not $action." ;;
esac
