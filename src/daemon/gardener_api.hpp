// The HTTP API of Gardener's etcd-backup-restore, so that scripts and probes written for it keep working.
#pragma once

#include <deque>

#include "duty.hpp"
#include "http_server.hpp"
#include "worker.hpp"

namespace etcd_agent::daemon {

class GardenerApi {
 public:
  explicit GardenerApi(Agent& agent) : agent_(agent), worker_(agent.loop) {}

  // False if the path is not one of its own.
  bool handle(const HttpRequest& request, const Respond& respond);

 private:
  enum class Initialization : std::uint8_t { fresh, in_progress, successful, failed };

  struct Asked {
    bool full = false;
    Respond respond;
  };

  HttpResponse initialization_status();
  void check_data();
  void ask_for_snapshot(const HttpRequest& request, const Respond& respond);
  void take_next_snapshot();
  Result<Json> describe_snapshot(bool full, const Result<host::Finished>& finished);
  void list_latest(const Respond& respond);

  Agent& agent_;
  Initialization initialization_ = Initialization::fresh;
  Subscription checking_;
  std::string told_failure_;
  std::deque<Asked> asked_;  // the first is being taken
  Subscription taking_;
  std::string reported_timeline_;
  std::int64_t reported_revision_ = 0;
  std::vector<Respond> listing_;
  Worker worker_;
};

}  // namespace etcd_agent::daemon
