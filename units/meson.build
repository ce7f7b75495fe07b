configure_file(
  input: 'etcd-agent.service.in',
  output: 'etcd-agent.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: get_option('prefix') / 'lib/systemd/system',
)
