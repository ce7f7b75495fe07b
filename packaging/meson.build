# Pacemaker looks for agents here on every distribution, whatever libdir is.
install_data('ocf/etcd', install_dir: 'lib/ocf/resource.d/etcd-agent', install_mode: 'rwxr-xr-x')

install_data('config.toml', 'monitoring/alerts.yml', 'monitoring/dashboard.json', install_mode: 'rw-r--r--')
install_data('hand-back', install_mode: 'rwxr-xr-x')
meson.add_install_script('install-config.sh', files('config.toml'))
foreach kind : ['sysusers', 'tmpfiles']
  install_data(kind + '.conf', rename: 'etcd-agent.conf', install_dir: 'lib' / kind + '.d', install_mode: 'rw-r--r--')
endforeach

# Each is a file to install, where, and the command that prints it.
render = find_program('man/render.sh')
share = get_option('datadir')
man = get_option('mandir')
printed = []
foreach made : [
  ['etcd-agent.8', man / 'man8', [agent_program, 'manual']],
  ['etcd-agent-service.8', man / 'man8', [render, files('man/etcd-agent-service.8.scd')]],
  ['etcd-agent-config.5', man / 'man5', [render, files('man/etcd-agent-config.5.scd', 'config.toml')]],
  ['etcd-agent', share / 'bash-completion/completions', [agent_program, 'completions', 'bash']],
  ['_etcd-agent', share / 'zsh/site-functions', [agent_program, 'completions', 'zsh']],
  ['etcd-agent.fish', share / 'fish/vendor_completions.d', [agent_program, 'completions', 'fish']],
]
  printed += custom_target(
    'print-' + made[0],
    output: made[0],
    command: made[2],
    capture: true,
    install: true,
    install_dir: made[1],
  )
endforeach
alias_target('reference', printed)
