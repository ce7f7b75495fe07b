// Replacing the live data. Its successor is built in a staging directory, and two renames put that in place.
#pragma once

#include <string_view>

#include "etcd_agent/control/operation.hpp"
#include "etcd_agent/datadir/layout.hpp"

namespace etcd_agent::operations {

inline constexpr std::string_view swap_intent = "swap";

// What follows side_prefix() in the names of the data directories that a swap makes. A kept one's name goes
// on with the time.
inline constexpr std::string_view staging_suffix = "staging";
inline constexpr std::string_view kept_suffix = "kept-";
// "<data_dir>.", or "<data_dir>/" where the directory is itself the volume and so has no siblings on it.
[[nodiscard]] std::string side_prefix(const config::Config& config, const Path& data_dir);
// A name for data that is being set aside.
[[nodiscard]] Path kept_dir(const config::Config& config, const Path& data_dir);

// An empty data directory on the volume. It is removed again unless it is swapped in.
class Staging {
 public:
  // Only under an Operation, with no swap pending: it clears what an earlier one left.
  static Result<Staging> create(const config::Config& config, const Path& data_dir);
  Staging(Staging&& other) noexcept : dir_(std::exchange(other.dir_, {})) {}
  Staging& operator=(Staging&&) = delete;
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  [[nodiscard]] const Path& dir() const { return dir_; }
  Result<> clear() const;
  Path release() { return std::exchange(dir_, {}); }

 private:
  explicit Staging(Path dir) : dir_(std::move(dir)) {}

  Path dir_;
};

// For filling one. It replaces `to`.
Result<> copy_durably(const Path& from, const Path& to);

// What the manifest says once the swap is done.
struct Successor {
  datadir::Identity identity;
  Version etcd_version;
};

// etcd must be down. Gives the directory that keeps the old data, or an empty path if there was none. After a
// crash, either nothing has changed or the manifest has an intent for finish_swap.
Result<Path> swap_in(const config::Config& config, const Path& data_dir, Staging staging,
                     const Successor& successor);
Result<Path> finish_swap(const config::Config& config, const Path& data_dir, const datadir::Intent& intent);

}  // namespace etcd_agent::operations
