// ${NAME} in a setting stands for that parameter's value, from files such as /etc/build.info.
#pragma once

#include "reader.hpp"

namespace etcd_agent::config {

// The [parameters] table.
struct ParameterSources {
  std::vector<Path> files;
  std::vector<Path> optional_files;
  Strings environment;
};
ParameterSources read_parameter_sources(Reader& in);

// Takes the [parameters] table out and puts its values in. Without that table, `$` means nothing.
Result<Settings> resolve_parameters(Settings settings);

}  // namespace etcd_agent::config
