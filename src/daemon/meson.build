uses = [module['operations']]
sources = files(
  'agent.cpp',
  'backup_duty.cpp',
  'certs_duty.cpp',
  'cluster_duty.cpp',
  'control_server.cpp',
  'courier.cpp',
  'daemon.cpp',
  'drbd_duty.cpp',
  'duties.cpp',
  'footprint.cpp',
  'gardener_api.cpp',
  'hooks_duty.cpp',
  'http_duty.cpp',
  'loop.cpp',
  'maintenance_duty.cpp',
  'metrics.cpp',
  'offsite_duty.cpp',
  'probe.cpp',
  'prober.cpp',
  'process_runner.cpp',
  'ready_duty.cpp',
  'space_duty.cpp',
  'supervisor.cpp',
  'textfile_duty.cpp',
  'upgrade_duty.cpp',
  'verify_duty.cpp',
  'worker.cpp',
)

# Compiled apart from the rest, because Beast is slow to compile and these files seldom change.
http_archive = static_library(
  'http-server',
  'http_connection.cpp',
  'http_server.cpp',
  'http_tls.cpp',
  include_directories: public_headers,
  dependencies: [module['base'], boost, ssl],
)
uses += declare_dependency(link_with: http_archive)
