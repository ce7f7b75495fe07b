#!/bin/sh
# Run by `meson install`, whose own rules would overwrite the operator's configuration.
set -eu
folder=${DESTDIR:-}/etc/etcd-agent
install -d -m 755 "$folder" "$folder/config.d"
[ -e "$folder/config.toml" ] || install -m 644 "$1" "$folder/config.toml"
