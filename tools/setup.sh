# shellcheck shell=bash disable=SC2034
# What ./dev needs from Debian 12, and how it builds. Sourced from the top of the tree.

BUILD_PACKAGES=(
  g++ meson ninja-build pkgconf python3 debian-archive-keyring
  libboost1.81-dev libcli11-dev libcurl4-openssl-dev libfmt-dev libmount-dev libprotozero-dev libspdlog-dev
  libssl-dev libsystemd-dev libtomlplusplus-dev libyaml-cpp-dev libzstd-dev nlohmann-json3-dev zlib1g-dev
  libgtest-dev libgmock-dev scdoc
)
PACKAGING_PACKAGES=(build-essential debhelper rpm)
TEST_PACKAGES=(
  "${PACKAGING_PACKAGES[@]}"
  python3-pytest python3-pytest-timeout python3-pytest-xdist
  e2fsprogs git iproute2 lintian mmdebstrap mount openssl procps rclone rpmlint strace systemd-container time zstd
)
FUZZ_PACKAGES=(clang-19 libclang-rt-19-dev llvm-19)
LINT_PACKAGES=(black clang-format-19 clang-tidy-19 flake8 git mypy shellcheck)

PYTHON=/usr/bin/python3 # Debian's, which sees the python3-* packages
MESON_OPTIONS=(-Dtests=enabled -Dwerror=true)
export ETCD_AGENT_BUILD=${ETCD_AGENT_BUILD:-build}
export PYTHONPATH=$PWD/tests
# meson uses ccache if it is there. Relative paths let every clone share its results.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1

# need PACKAGE...: installs those that are missing.
need() {
  local missing as_root=()
  mapfile -t missing < <(
    printf '%s\n' "$@" | grep -vxFf <(dpkg-query -Wf '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
  )
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3)
  # An unrelated source that is out of reach is no reason to stop; the install says if Debian's is.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2
}

configure() {
  [[ -e $ETCD_AGENT_BUILD/build.ninja ]] || meson setup "$ETCD_AGENT_BUILD" "${MESON_OPTIONS[@]}"
}

# compile [TARGET...]: by default the programs and their manual pages, without the unit tests.
compile() {
  (($#)) || set -- etcd-agent etcd-agent-service quick-status reference tests/soak/libshifted-clock.so
  configure
  ninja -C "$ETCD_AGENT_BUILD" -j "$(nproc)" "$@"
}
