uses = [module['operations']]
sources = files(
  'backup_duty.cpp',
  'drbd_duty.cpp',
  'offsite_duty.cpp',
)
