#!/bin/bash
# build.sh deb|rpm OUTPUT_FOLDER [BUILD_FOLDER]
# Packages a meson build folder as it is. Without one, the packaging compiles the sources itself.
set -euo pipefail
umask 022
mkdir -p "$2"
kind=$1 output=$(realpath "$2") prebuilt=${3:+$(realpath "$3")}
cd "$(dirname "$0")/.."
version=$(sed -n "s/^  version: '\(.*\)',$/\1/p" meson.build)
name=etcd-agent-$version
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for line in "packaging/debian/changelog:^etcd-agent ($version)" "packaging/etcd-agent.spec:^Version: *$version$"; do
  if ! grep -q "${line#*:}" "${line%%:*}"; then
    echo "${line%%:*} does not name version $version, as meson.build does. Update it" >&2
    exit 1
  fi
done

tar --create --gzip --file="$work/$name.tar.gz" --transform="s,^\.,$name," --owner=0 --group=0 --mode=go=rX \
  --exclude-vcs --exclude='./build*' --exclude='.*_cache' --exclude=__pycache__ .

case $kind in
deb)
  cd "$work"
  tar --extract --file="$name.tar.gz"
  cd "$name"
  cp -r packaging/debian .
  PREBUILT=$prebuilt DEB_BUILD_OPTIONS="noautodbgsym ${DEB_BUILD_OPTIONS:-}" dpkg-buildpackage --build=binary --no-sign
  mv ../*.deb "$output"
  ;;
rpm)
  options=(--define "_topdir $work" --define "_sourcedir $work" --define "_dbpath $work/db")
  # Where RPM did not install the build's dependencies, it cannot see them.
  [[ -e /etc/debian_version ]] && options+=(--nodeps)
  [[ $prebuilt ]] && options+=(--define "prebuilt $prebuilt")
  rpmbuild -ba "${options[@]}" packaging/etcd-agent.spec
  mv "$work"/SRPMS/*.rpm "$work"/RPMS/*/*.rpm "$output"
  ;;
*)
  echo "usage: $0 deb|rpm OUTPUT_FOLDER [BUILD_FOLDER]" >&2
  exit 2
  ;;
esac
