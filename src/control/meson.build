uses = [module['policy'], module['host']]
sources = files(
)
