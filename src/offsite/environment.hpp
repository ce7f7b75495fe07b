// rclone is told everything through its environment, which only its own user can read, and never through
// its arguments.
#pragma once

#include "credentials.hpp"

namespace etcd_agent::offsite {

struct Connection {
  config::RemoteName shown;   // as the operator knows it, with the bucket filled in
  config::RemoteName target;  // as rclone is to know it
  Variables environment;      // all of it: a stray RCLONE_DRY_RUN or the like must not get through
  Strings secrets;            // to take out of rclone's messages
  bool object_store = false;  // known to be one, without asking rclone
};

[[nodiscard]] Variables own_environment();
Result<Connection> set_up(const config::Config& config, const config::RemoteName& remote,
                          const Variables& ours);

// The variables that define a remote of this name.
void define_remote(Variables& environment, std::string_view name, const Variables& options);

}  // namespace etcd_agent::offsite
