uses = [fmt, json, spdlog, systemd]
sources = files(
  'advice.cpp',
  'fd.cpp',
  'files.cpp',
  'json.cpp',
  'key_value.cpp',
  'log.cpp',
  'text.cpp',
  'time.cpp',
  'units.cpp',
  'url.cpp',
  'version.cpp',
)
