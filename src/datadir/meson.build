uses = [module['flags'], module['store'], module['host']]
sources = files(
)
