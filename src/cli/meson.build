uses = [module['daemon'], cli11]
sources = files(
)
