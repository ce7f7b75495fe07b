uses = [module['client'], module['host'], crypto]
sources = files(
)
