uses = [module['control'], module['datadir']]
sources = files(
)
