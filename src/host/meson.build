uses = [module['base'], boost, mount, systemd, threads]
sources = files(
)
