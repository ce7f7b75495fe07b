#include "certificates.hpp"

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/host/child.hpp"
#include "etcd_agent/host/stamp.hpp"

namespace etcd_agent::service {
namespace {

constexpr int passed_format = 1;

struct Passed {
  std::string user;
  std::string stamp;

  bool operator==(const Passed&) const = default;
};
JSON_FIELDS(Passed, user, stamp)

}  // namespace

Result<> prepare_certificates(const config::Config& config, bool new_site, bool in_doubt) {
  const config::Tls& tls = config.tls;
  if (tls.client.cert_file.empty() && tls.peer.cert_file.empty()) {
    return {};
  }
  const std::vector files{tls.client.cert_file, tls.client.key_file, tls.client.ca_file,
                          tls.peer.cert_file,   tls.peer.key_file,   tls.peer.ca_file};
  const auto present = [&] { return Passed{config.service.user, host::stamp_of(files)}; };
  const Path record = config.site.state_dir / "certificates-passed.json";
  if (!in_doubt && load_document<Passed>(record, passed_format).value_or(std::nullopt) == present()) {
    return {};
  }
  host::Command command{
      .arguments = {host::agent_program(), "--accepted", config.site.state_dir, "certs", "prepare"}};
  if (new_site) {
    command.arguments.emplace_back("--new-site");
  }
  const host::Finished finished = TRY(host::run(command, 2 * tls.issuing.signer.retry_for + 10min));
  TRY(finished.result("the check of the certificates"));
  log::if_failed(save_document(record, passed_format, present(), {.durable = false}));
  return {};
}

}  // namespace etcd_agent::service
