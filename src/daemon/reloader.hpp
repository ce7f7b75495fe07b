// Keeps the daemon's configuration current. An edit is checked and accepted by a child, because adopting a
// running etcd touches the volume.
#pragma once

#include "duty.hpp"

namespace etcd_agent::daemon {

// The same child, at the daemon's start. Gives what is wrong with the files, or nothing.
[[nodiscard]] std::string accept_and_install(const Path& config_file, const config::Site& site);

class Reloader {
 public:
  // `taken_up` is called once agent.config has been replaced.
  Reloader(Agent& agent, Path config_file, std::string problem, Callback taken_up);

  // Requests that come during a reload share the next one, since the file may have changed again.
  void reload(const Reply& reply);
  // After another process has accepted a configuration.
  Result<Json> take_up_accepted();
  void report(const Report& report) const;

 private:
  void begin();
  [[nodiscard]] Strings pending_restart() const;

  Agent& agent_;
  Path config_file_;
  std::string problem_;  // why the files were last refused
  Callback taken_up_;
  Subscription child_;
  std::vector<Reply> waiting_;
};

}  // namespace etcd_agent::daemon
