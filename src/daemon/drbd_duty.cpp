#include "duties.hpp"

#include <unistd.h>

#include <array>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/host/drbd.hpp"

namespace etcd_agent::daemon {
namespace {

// One drbdsetup runs all the time and only says that something changed; another then lists the whole state.
// That spares merging partial updates, whose fields differ from release to release.
class DrbdDuty : public Duty {
 public:
  explicit DrbdDuty(Agent& agent) : agent_(agent) {}

  void update() override {
    if (agent_.config.data.volume != config::Volume::drbd) {
      stop_listening("DRBD's state is not known yet");
    } else if (!listener_ && !retry_) {
      listen();
    }
  }

  void report(const Report& report) const override {
    if (agent_.config.data.volume != config::Volume::drbd) {
      return;
    }
    const auto device = our_device();
    if (!device) {
      report.json["drbd"] = {{"error", device.error().message}};
      report.line("DRBD", device.error().message);
      return;
    }
    report.json["drbd"] = *device;
    report.line("DRBD", device->summary());
    if (device->suspended) {
      report.warn("DRBD has suspended I/O, so etcd cannot write until it resumes");
    } else if (device->is_resyncing()) {
      report.warn("DRBD is resyncing: writes may be slow, and only one copy is current until it ends");
    } else if (!device->is_redundant()) {
      report.warn("DRBD does not have two current copies of the data");
    }
  }

 private:
  static constexpr Duration settle = 100ms;  // changes come in bursts
  static constexpr Duration progress_period = 2s;
  static constexpr Duration retry_period = 5s;

  [[nodiscard]] Result<host::DrbdDevice> our_device() const {
    const auto& data = agent_.config.data;
    return host::drbd_device_for(TRY(devices_), data.base_dir, data.drbd_resource);
  }

  Result<> spawn_listener() {
    if (!host::is_drbd_loaded()) {
      return fail("the DRBD module is not loaded");
    }
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
      return fail_errno("cannot make a pipe for drbdsetup");
    }
    changes_ = Fd(ends[0]);
    const Fd output(ends[1]);
    const host::Command command{.arguments = host::drbd_changes_command(), .output = output.get()};
    listener_.emplace(TRY(host::Child::spawn(command)));
    readable_ = agent_.loop.on_readable(changes_.get(), [this] { on_change(); });
    return {};
  }

  void listen() {
    retry_.reset();
    if (const auto spawned = spawn_listener(); !spawned) {
      listen_again_later(spawned.error().message);
    }
  }

  void stop_listening(const std::string& reason) {
    retry_ = readable_ = timer_ = query_ = nullptr;
    stale_ = false;
    listener_.reset();
    changes_ = Fd();
    devices_ = fail("{}", reason);
  }

  void listen_again_later(const std::string& reason) {
    stop_listening(reason);
    retry_ = agent_.loop.after(retry_period, [this] { listen(); });
  }

  void on_change() {
    std::array<char, 4096> discarded{};
    if (read_some(changes_.get(), discarded).value_or(0) == 0) {
      listen_again_later("drbdsetup events2 has ended");
    } else if (!std::exchange(stale_, true) && !query_) {
      query_after(settle);
    }
  }

  void query_after(Duration delay) {
    timer_ = agent_.loop.after(delay, [this] {
      stale_ = false;
      query_ = agent_.run_command({.arguments = host::drbd_state_command()}, {.timeout = 10s},
                                  [this](const Result<host::Finished>& finished) { on_state(finished); });
    });
  }

  void on_state(const Result<host::Finished>& finished) {
    devices_ = [&]() -> Result<std::vector<host::DrbdDevice>> {
      const auto text = TRY(output_from(finished, "drbdsetup"));
      return host::parse_drbd_state(text);
    }();
    const auto device = our_device();
    if (device) {
      note_change(*device);
    }
    if (stale_) {
      query_after(settle);
    } else if (!devices_ || (device && device->is_resyncing())) {
      query_after(progress_period);  // progress is no event
    }
    query_.reset();
  }

  void note_change(host::DrbdDevice device) {
    for (auto& peer : device.peers) {
      peer.resync_percent.reset();
    }
    if (auto summary = device.summary(); summary != last_noted_) {
      agent_.record_event("drbd", "DRBD: " + summary);
      last_noted_ = std::move(summary);
    }
  }

  Agent& agent_;
  Result<std::vector<host::DrbdDevice>> devices_ = fail("DRBD's state is not known yet");
  std::string last_noted_;
  bool stale_ = false;  // a change came after the last query began
  Fd changes_;
  std::optional<host::Child> listener_;
  Subscription readable_;
  Subscription timer_;
  Subscription query_;
  Subscription retry_;
};

}  // namespace

std::unique_ptr<Duty> make_drbd_duty(Agent& agent) { return std::make_unique<DrbdDuty>(agent); }

}  // namespace etcd_agent::daemon
