uses = [module['config'], curl]
sources = files(
)
