# Pacemaker looks for agents here on every distribution, whatever libdir is.
install_data('ocf/etcd', install_dir: 'lib/ocf/resource.d/etcd-agent', install_mode: 'rwxr-xr-x')
