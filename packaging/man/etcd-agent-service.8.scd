etcd-agent-service(8)

# NAME

etcd-agent-service - start, stop and query etcd for an HA manager

# SYNOPSIS

*etcd-agent-service* [*--instance* _NAME_] [*--timeout* _DURATION_] [*--runtime-dir* _DIR_] [*--state-dir* _DIR_] _COMMAND_

# DESCRIPTION

This small program is what _/etc/init.d/etcd_, the OCF agent _ocf:etcd-agent:etcd_ and _etcd.service_ run.
It works whether or not the daemon is running. An operator has *etcd-agent*(8) instead.

# OPTIONS

*--instance* _NAME_
	One of several etcds on this host.

*--timeout* _DURATION_
	The deadline of the command; 14s by default.

*--runtime-dir* _DIR_, *--state-dir* _DIR_
	Needed only if the configuration moves them, since this program does not read it.

# COMMANDS

*start*
	Returns once etcd serves. A start that misses its deadline is withdrawn.

*stop*
	Succeeds only when no thread of etcd is left and nothing of the agent's holds the volume.
	It needs neither the configuration nor the mount.

*restart*, *try-restart*, *force-reload*
	As in an init script.

*status*
	Prints the state and its reason.

*launch*, *started*, *stopping*, *stopped*
	For _etcd.service_ alone. *launch* checks the volume, the data and the binary, and then becomes etcd.

# EXIT STATUS

*status* exits with 0 while etcd is starting, running, degraded, stopping or in maintenance, with 3 while it is
stopped or waiting, and with 4 when it has failed. The other commands exit with 0 on success.

# SEE ALSO

*etcd-agent*(8), *etcd-agent-config*(5)
