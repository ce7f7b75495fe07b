#!/bin/bash
# container.sh CGROUP NAME LAYERS [NSPAWN_OPTION...]
# Boots systemd on a throw-away overlay of LAYERS, in a new CGROUP. The container lives until standard
# input closes, so it cannot outlive the test that holds the pipe.
set -euo pipefail

boot() { # Runs in its own mount namespace: nothing mounted here is seen by the host.
  local name=$1 layers=$2 root=/run/root code=133
  shift 2
  mount -t tmpfs tmpfs /run
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  mkdir /run/upper /run/work $root
  mount -t overlay overlay -o "lowerdir=$layers,upperdir=/run/upper,workdir=/run/work" $root
  # Units that would reach the host's kernel, or only cost time.
  mkdir -p $root/etc/systemd/system
  for unit in systemd-{sysctl,binfmt,modules-load,udevd,udev-trigger,pstore,logind}.service \
    proc-sys-fs-binfmt_misc.{mount,automount} {console-getty,e2scrub_reap,logd,ldconfig}.service timers.target; do
    ln -sf /dev/null "$root/etc/systemd/system/$unit"
  done
  while ((code == 133)); do # 133 asks for a reboot
    code=0
    systemd-nspawn --quiet --boot --directory=$root --machine="$name" --register=no --keep-unit \
      --private-network --link-journal=no --resolv-conf=off --timezone=off "$@" || code=$?
  done
}

if [[ $1 == --boot ]]; then
  boot "${@:2}"
  exit
fi

cgroup=$1
mkdir "$cgroup"
(
  echo $BASHPID >"$cgroup/cgroup.procs"
  exec unshare --mount --cgroup --pid --fork --mount-proc bash "$0" --boot "${@:2}" </dev/null
) &
read -r _ || true
echo 1 >"$cgroup/cgroup.kill"
while grep -q 'populated 1' "$cgroup/cgroup.events"; do sleep 0.05; done
find "$cgroup" -depth -type d -delete
