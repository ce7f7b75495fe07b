uses = [module['operations']]
sources = files(
  'backup_duty.cpp',
  'drbd_duty.cpp',
  'offsite_duty.cpp',
  'gardener_api.cpp',
  'http_duty.cpp',
  'metrics.cpp',
  'textfile_duty.cpp',
)

# Compiled apart from the rest, because Beast is slow to compile and this file seldom changes.
http_archive = static_library(
  'http-server',
  'http_server.cpp',
  include_directories: public_headers,
  dependencies: [module['base'], boost, ssl],
)
uses += declare_dependency(link_with: http_archive)
