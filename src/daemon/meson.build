uses = [module['operations']]
sources = files(
)
