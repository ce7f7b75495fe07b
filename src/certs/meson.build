uses = [module['client'], module['host'], crypto]
sources = files(
  'authority.cpp',
  'leaves.cpp',
  'magnum.cpp',
  'pki.cpp',
  'sign.cpp',
  'signer.cpp',
  'survey.cpp',
  'uses.cpp',
  'watch.cpp',
  'workshop.cpp',
  'x509.cpp',
)
