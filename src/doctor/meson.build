uses = [module['daemon']]
sources = files(
  'bundle.cpp',
  'chains.cpp',
  'data_checks.cpp',
  'disk_checks.cpp',
  'doctor.cpp',
  'fingerprint.cpp',
  'host_checks.cpp',
  'overview.cpp',
  'redaction.cpp',
  'service_checks.cpp',
  'surroundings.cpp',
  'volume_child.cpp',
)
