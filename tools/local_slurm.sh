#!/usr/bin/env bash
# Runs a command, or a shell, on a real Slurm of one node: tools/local_slurm.sh simgrasp generate --cluster slurm
#
# It needs root, and Debian's slurm-wlm, munge and iproute2. The daemons get a network of their own, which has only
# the loopback, and they end with the command. The node claims SLURM_NODE_CPUS cores, by default those of this machine.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

if [[ ${1:-} != --inside ]]; then
    for program in munged slurmctld slurmd sbatch ip unshare; do
        command -v $program >/dev/null || { echo "$0: $program is missing: apt install slurm-wlm munge iproute2" >&2; exit 2; }
    done
    [[ $EUID == 0 ]] || { echo "$0: Slurm's daemons need root." >&2; exit 2; }
    exec unshare --net --uts --pid --fork --kill-child --mount-proc "$BASH" "$0" --inside "$@"
fi
[[ $$ == 1 ]] || exit 2
shift

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # Slurm resolves no name on a host whose only address is 127.0.0.1.

state=$(mktemp -d)
trap 'kill -9 -1 2>/dev/null || true; rm -rf "$state"' EXIT # As process 1 of its namespace, it reaches only its own.
mkdir "$state"/{controller,node}
head -c 128 /dev/urandom >"$state/key"
chmod 600 "$state/key"
munged --force --key-file "$state/key" --socket "$state/munge" --pid-file "$state/munge.pid" \
    --log-file "$state/munge.log" --seed-file "$state/seed" 2>/dev/null

export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=local
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge,cred_expire=5
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/node.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
KillWait=2
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=${SLURM_NODE_CPUS:-$(nproc --all)} RealMemory=65536 Gres=gpu:2
PartitionName=local Nodes=localhost Default=YES
CONF
# The two GPUs are make-believe. They show which one a job is told to use.
printf 'Name=gpu File=%s Flags=nvidia_gpu_env\n' /dev/null /dev/zero >"$state/gres.conf"
slurmctld
slurmd
for _ in {1..100}; do
    if [[ $(sinfo --noheader --format %t) == idle ]]; then
        "${@:-$BASH}"
        exit
    fi
    sleep 0.2
done
tail "$state"/*.log >&2
exit 1
