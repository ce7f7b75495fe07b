uses = [module['config']]
sources = files(
)
