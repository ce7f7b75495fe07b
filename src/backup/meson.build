uses = [module['policy'], module['store'], module['client'], module['host'], crypto, zlib, zstd]
sources = files(
)
