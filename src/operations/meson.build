uses = [module['control'], module['datadir'], module['certs'], module['cluster'], module['offsite']]
sources = files(
  'adoption.cpp',
  'backup.cpp',
  'check.cpp',
  'clean.cpp',
  'defrag.cpp',
  'drill.cpp',
  'evidence.cpp',
  'host_files.cpp',
  'init.cpp',
  'install.cpp',
  'installer.cpp',
  'key_digest.cpp',
  'member_version.cpp',
  'members.cpp',
  'private_etcd.cpp',
  'recover.cpp',
  'remedy.cpp',
  'replayer.cpp',
  'restart.cpp',
  'restore.cpp',
  'rollback.cpp',
  'seat.cpp',
  'stand_in.cpp',
  'step_back.cpp',
  'stream_with_tail.cpp',
  'survey.cpp',
  'swap.cpp',
  'trust.cpp',
  'upgrade.cpp',
  'upgrade_plan.cpp',
  'upgrade_upkeep.cpp',
  'verify.cpp',
  'versioning.cpp',
)

fs = import('fs')
root = meson.project_source_root()
configure_file(
  input: 'templates.hpp.in',
  output: 'templates.hpp',
  configuration: {
    'override_file': fs.read(root / 'units/etcd-override.conf.in'),
    'base_unit': fs.read(root / 'units/etcd.service.in'),
    'plain_drop_in': fs.read(root / 'units/etcd-data.conf.in'),
    'init_script': fs.read(root / 'initd/etcd.in'),
  },
)
