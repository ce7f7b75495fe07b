uses = [module['base'], toml]
sources = files(
)
