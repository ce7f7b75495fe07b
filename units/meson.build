foreach output, instance : {
  'etcd-agent.service': {'suffix': '', 'option': ''},
  'etcd-agent@.service': {'suffix': '@%i', 'option': ' --instance %i'},
}
  configure_file(
    input: 'etcd-agent.service.in',
    output: output,
    configuration: instance + {'bindir': get_option('prefix') / get_option('bindir')},
    install_dir: get_option('prefix') / 'lib/systemd/system',
  )
endforeach
