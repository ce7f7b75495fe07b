#include <cstdio>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/control/lifecycle.hpp"
#include "etcd_agent/control/socket.hpp"
#include "etcd_agent/control/status.hpp"
#include "service.hpp"

namespace etcd_agent::service {

int print_status(const control::Runtime& runtime, Instant deadline) {
  const auto report = control::current_status(runtime, deadline);
  const policy::Status status =
      report ? control::status_in(*report) : policy::Status{policy::State::failed, report.error().message};
  std::puts(fmt::format("{}: {}", policy::name_of(status.state), one_line(status.reason)).c_str());
  return policy::row_of(status.state).lsb_status;
}

Result<> try_restart(const control::Runtime& runtime, Instant deadline) {
  const control::Records records = runtime.read();
  return records.wanted() && records.etcd_runs()
             ? control::restart(runtime, control::Asker::manager, deadline)
             : Result<>();
}

Result<> force_reload(const control::Runtime& runtime, Instant deadline) {
  const auto reloaded = control::ask_daemon(runtime.site(), {{"verb", "reload"}}, deadline);
  if (!reloaded && reloaded.error().number != ECONNREFUSED) {
    return std::unexpected(reloaded.error());
  }
  return try_restart(runtime, deadline);
}

// StarlingX SM throws the output away, so the cause goes to the events as well.
void tell_of_failure(const control::Runtime& runtime, std::string_view verb, const Error& error) {
  log::error("{}", error.message);
  control::record_event(runtime.site(), "failure", fmt::format("{}: {}", verb, error.message));
}

}  // namespace etcd_agent::service
