// Finding a provider's credentials, under the names that its own tools and Gardener use.
#pragma once

#include <functional>
#include <map>

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::offsite {

using Variables = std::map<std::string, std::string>;

// As options of rclone's backend. They come from one place, the first that has a secret: offsite.credentials,
// systemd's credentials, or `environment`. Fails without, since rclone might then ask a metadata service.
Result<Variables> find_credentials(const config::Config& config, const Variables& environment);

}  // namespace etcd_agent::offsite
