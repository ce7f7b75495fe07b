uses = [module['base']]
sources = files(
)
