// A segment of the change stream as a listing shows it, and the row of them that a chain reads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "etcd_agent/base/time.hpp"

namespace etcd_agent::backup {

struct Segment {
  std::string name;  // path within the source
  std::int64_t first_revision = 0;
  std::int64_t last_revision = 0;
  WallTime last_time;
  std::uint64_t stored_bytes = 0;
  bool open = false;  // capture may still append to it
};

// Copies share one list. Each chain runs to its timeline's end, so lists of their own would take memory for
// the number of full snapshots times the number of segments.
class Segments {
 public:
  Segments() = default;
  explicit Segments(std::vector<Segment> all)
      : all_(std::make_shared<const std::vector<Segment>>(std::move(all))), view_(*all_) {}

  // From the first that has, or may yet get, a later revision.
  [[nodiscard]] Segments after(std::int64_t revision) const {
    const auto is_later = [&](const Segment& one) { return one.last_revision > revision || one.open; };
    Segments rest = *this;
    rest.view_ = {std::ranges::find_if(view_, is_later), view_.end()};
    return rest;
  }

  [[nodiscard]] Segments followed_by(std::span<const Segment> more) const {
    std::vector<Segment> both(begin(), end());
    both.insert(both.end(), more.begin(), more.end());
    return Segments(std::move(both));
  }

  [[nodiscard]] std::span<const Segment>::iterator begin() const { return view_.begin(); }
  [[nodiscard]] std::span<const Segment>::iterator end() const { return view_.end(); }
  [[nodiscard]] const Segment& front() const { return view_.front(); }
  [[nodiscard]] std::size_t size() const { return view_.size(); }
  [[nodiscard]] bool empty() const { return view_.empty(); }

 private:
  std::shared_ptr<const std::vector<Segment>> all_;
  std::span<const Segment> view_;
};

}  // namespace etcd_agent::backup
