// One remote, reached through rclone. Each call is one child process with a deadline, however many files it
// moves, and blocks until that ends.
#pragma once

#include "environment.hpp"
#include "etcd_agent/backup/repository.hpp"
#include "etcd_agent/host/child.hpp"

namespace etcd_agent::offsite {

using Files = std::vector<backup::StoredFile>;

[[nodiscard]] std::uint64_t total_bytes(const Files& files);

class Remote {
 public:
  // Checks the program, the credentials and the passphrase file, and runs nothing.
  static Result<Remote> open(const config::Config& config, const config::RemoteName& name);

  [[nodiscard]] std::string describe() const { return connection_.shown.shown(); }
  [[nodiscard]] bool encrypts() const { return !passphrase_.empty(); }
  // Changes with any setting that could make it another place.
  [[nodiscard]] std::string fingerprint() const;
  void lift_bandwidth_limit() { settings_.bandwidth = 0; }

  // Every object, as stored. A missing bucket or directory is an error; a missing prefix in one is not.
  Result<Files> list() const;
  // Whether an object appears only once it is whole. On a filesystem it does not.
  Result<bool> is_object_store() const;
  // Copies `files`, which are all that `directory` holds, to `prefix`, encrypting them if there is a
  // passphrase. None has its name before it is whole.
  Result<> upload(const Path& directory, const Files& files, const std::string& prefix, bool object_store);
  // As stored. Fails unless every one arrives.
  Result<> download(const Files& files, const Path& directory) const;
  // Between two local directories, so that a file that fails is not the network's fault. Such a file is
  // left out, which is no error.
  Result<> decrypt(const Path& from, const Files& files, const Path& to);
  Result<> remove(const Files& files) const;

 private:
  struct Call {
    Strings arguments;
    Files files;  // that it handles, which sets the deadline
    bool names_files = false;
    Variables environment;
  };

  Remote(config::Offsite settings, Connection connection, std::string passphrase)
      : settings_(std::move(settings)),
        connection_(std::move(connection)),
        passphrase_(std::move(passphrase)) {}

  [[nodiscard]] host::Command command_for(const Call& call) const;
  Result<host::Finished> run(const Call& call) const;
  Result<std::string> output_of(std::string_view action, const Call& call) const;
  [[nodiscard]] Error failure(std::string_view action, const host::Finished& finished) const;
  [[nodiscard]] Duration time_allowed(const Files& files) const;
  [[nodiscard]] bool bucket_exists() const;
  Result<Variables> crypt_over(const std::string& place);

  config::Offsite settings_;
  Connection connection_;
  std::string passphrase_;
  std::string obscured_passphrase_;
};

// rclone's last message, on one line and without secrets.
[[nodiscard]] std::string last_words(std::string_view log, const Strings& secrets);

}  // namespace etcd_agent::offsite
