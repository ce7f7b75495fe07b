// One remote, reached through rclone. Each call is one child process with a deadline, however many files it
// moves, and blocks until that ends.
#pragma once

#include "rclone.hpp"

namespace etcd_agent::offsite {

class Remote {
 public:
  // Checks the program, the credentials and the passphrase file, and runs nothing.
  static Result<Remote> open(const config::Config& config, const config::RemoteName& name);

  [[nodiscard]] std::string describe() const { return connection().shown.shown(); }
  [[nodiscard]] bool encrypts() const { return !passphrase_.empty(); }
  // Changes with any setting that could make it another place.
  [[nodiscard]] std::string fingerprint() const;
  void lift_bandwidth_limit() { rclone_.lift_bandwidth_limit(); }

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
  Remote(Rclone rclone, std::string passphrase)
      : rclone_(std::move(rclone)), passphrase_(std::move(passphrase)) {}

  [[nodiscard]] const Connection& connection() const { return rclone_.connection(); }
  [[nodiscard]] bool bucket_exists() const;
  Result<Variables> crypt_over(const std::string& place);

  Rclone rclone_;
  std::string passphrase_;
  std::string obscured_passphrase_;
};

}  // namespace etcd_agent::offsite
