#include "progress_line.hpp"

#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "etcd_agent/base/fd.hpp"
#include "etcd_agent/base/text.hpp"
#include "etcd_agent/base/units.hpp"

namespace etcd_agent::cli {
namespace {

// A thread redraws it, since the command itself may be inside one long call.
class ProgressLine {
 public:
  void set(std::string_view step, bool at_once) {
    const std::scoped_lock lock(mutex_);
    step_ = one_line(step).substr(0, 66);
    if (at_once) {
      draw();
    }
    if (!ticker_.joinable() && !step.empty()) {
      ticker_ = std::jthread([this](const std::stop_token& stop) { tick(stop); });
    }
  }

 private:
  void tick(const std::stop_token& stop) {
    std::condition_variable_any sleeper;
    std::unique_lock lock(mutex_);
    while (!sleeper.wait_for(lock, stop, 1s, [&] { return stop.stop_requested(); })) {
      draw();
    }
  }

  // The cursor is left at the margin, so that a line of the log takes this one's place.
  void draw() {
    if (!std::exchange(drawn_, !step_.empty()) && step_.empty()) {
      return;
    }
    const Duration elapsed = std::chrono::floor<std::chrono::seconds>(now() - began_);
    const std::string time =
        step_.empty() || elapsed == 0s ? "" : fmt::format(" ({})", format_duration(elapsed));
    std::ignore = write_all(STDERR_FILENO, fmt::format("\r\x1b[K{}{}\r", step_, time));
  }

  std::mutex mutex_;
  std::string step_;
  bool drawn_ = false;
  Instant began_ = now();
  std::jthread ticker_;
};

void set_progress(std::string_view step, bool at_once) {
  if (::isatty(STDERR_FILENO) != 0) {
    static ProgressLine line;
    line.set(step, at_once);
  }
}

}  // namespace

void show_progress(std::string_view step) { set_progress(step, true); }

void show_progress_if_slow(std::string_view step) { set_progress(step, false); }

}  // namespace etcd_agent::cli
