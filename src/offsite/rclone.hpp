// Runs rclone against one remote: under a deadline, with no secret in its arguments or in our messages.
#pragma once

#include "environment.hpp"
#include "etcd_agent/backup/repository.hpp"
#include "etcd_agent/host/child.hpp"

namespace etcd_agent::offsite {

using Files = std::vector<backup::StoredFile>;

[[nodiscard]] std::uint64_t total_bytes(const Files& files);

// The name that the remote has in arguments, and the variables that make it mean `target`.
inline constexpr std::string_view store_remote = "etcdagent";
[[nodiscard]] Variables store_at(const config::RemoteName& target);

class Rclone {
 public:
  struct Call {
    Strings arguments;
    Files files;  // that it handles, which sets the deadline
    bool names_files = false;
    Variables environment;
  };

  // Checks the program and the credentials, and runs nothing.
  static Result<Rclone> find(const config::Config& config, const config::RemoteName& name);

  [[nodiscard]] const Connection& connection() const { return connection_; }
  void lift_bandwidth_limit() { settings_.bandwidth = 0; }

  [[nodiscard]] host::Command command_for(const Call& call) const;
  [[nodiscard]] Duration time_allowed(const Files& files) const;
  Result<host::Finished> run(const Call& call) const;
  // `action` completes "cannot ... REMOTE".
  Result<std::string> output_of(std::string_view action, const Call& call) const;
  [[nodiscard]] Error failure(std::string_view action, const host::Finished& finished) const;
  // A password in the form that rclone's options take.
  Result<std::string> obscure(const std::string& password);

 private:
  Rclone(config::Offsite settings, Connection connection)
      : settings_(std::move(settings)), connection_(std::move(connection)) {}

  config::Offsite settings_;
  Connection connection_;
};

// rclone's last message, on one line and without secrets.
[[nodiscard]] std::string last_words(std::string_view log, const Strings& secrets);

}  // namespace etcd_agent::offsite
