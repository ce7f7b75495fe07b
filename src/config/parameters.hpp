// ${NAME} in a setting stands for that parameter's value, from files such as /etc/build.info.
#pragma once

#include "etcd_agent/config/settings.hpp"

namespace etcd_agent::config {

// Takes the [parameters] table out and puts its values in. Without that table, `$` means nothing.
Result<Settings> resolve_parameters(Settings settings);

}  // namespace etcd_agent::config
