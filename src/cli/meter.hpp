// How restore, verify and repair show their progress and their outcome.
#pragma once

#include "command.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/operations/restore.hpp"

namespace etcd_agent::cli {

// A step and its percentage, at a terminal only.
class Meter {
 public:
  Meter() = default;
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter() { clear(); }

  static void clear() { Invocation::progress(""); }

  operations::Progress progress() {
    return [this](std::string_view step, std::uint64_t done, std::uint64_t total) {
      const std::uint64_t percent = total == 0 ? 0 : std::min(done, total) * 100 / total;
      if (step != step_ || percent != percent_) {
        step_ = step;
        percent_ = percent;
        Invocation::progress(total == 0 ? step_ : fmt::format("{}: {}%", step, percent));
      }
    };
  }

 private:
  std::string step_;
  std::uint64_t percent_ = 0;
};

inline std::string sentences(const Strings& parts) { return parts.empty() ? "" : join(parts, ".\n") + "."; }

inline Json path_or_null(const Path& path) { return path.empty() ? Json() : Json(path.native()); }

}  // namespace etcd_agent::cli
