#include "seating.hpp"

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/host/child.hpp"

namespace etcd_agent::service {

Result<control::Seat> take_seat(const config::Config& config, const Occasion& occasion) {
  const host::Command command{.arguments = {host::agent_program(), "--accepted", config.site.state_dir,
                                            "member", "seat",
                                            fmt::format("--may-found={}", occasion.may_create),
                                            fmt::format("--thorough={}", occasion.died_starting)}};
  const std::string output = TRY(host::output_of(command, 1h));
  return convert_json<control::Seat>(TRY(parse_json(output)));
}

}  // namespace etcd_agent::service
