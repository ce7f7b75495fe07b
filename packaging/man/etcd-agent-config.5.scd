etcd-agent-config(5)

# NAME

etcd-agent-config - the configuration of etcd-agent

# SYNOPSIS

_/etc/etcd-agent/config.toml_++
_/etc/etcd-agent/config.d/\*.toml_

# DESCRIPTION

The files are TOML. Those in _config.d_ are laid over _config.toml_ in name order.
Durations and sizes are text with a unit, such as "5s", "1h 30m" or "4GiB".

*etcd-agent check* validates the files and names the line of each problem. *etcd-agent reload* applies them,
and keeps the old configuration if the new one is bad. A start of etcd reads only the last configuration that
passed, never a half-edited file.

# SEE ALSO

*etcd-agent*(8), and _/usr/share/doc/etcd-agent/configuration.md_.

# SETTINGS

This is the file as it is shipped.
