#include "signer.hpp"

#include <array>
#include <thread>

#include "etcd_agent/base/log.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/host/child.hpp"

namespace etcd_agent::certs {
namespace {

Result<Certificates> ask_command(const config::Config& config, const Leaf& leaf, const Subject& subject,
                                 const std::string& request) {
  const config::Signer& signer = config.tls.issuing.signer;
  host::Command command{.arguments = signer.command, .environment = config.proxy.variables()};
  command.environment["AGENT_CERT_ROLE"] = leaf.role;
  command.environment["AGENT_CERT_COMMON_NAME"] = subject.common_name;
  command.environment["AGENT_CERT_NAMES"] = join(subject.names, ",");
  const host::Finished finished =
      TRY(during("tls.signer.command", host::run(command, signer.timeout, request)));
  const std::string answer = TRY(finished.result("tls.signer.command"));
  return during("in the output of tls.signer.command", parse_certificates(answer));
}

// The number is an HTTP status, an errno, or none. At a first boot the cluster may not be known yet: 404.
bool may_pass(const Error& error) {
  return error.number >= 500 || contains(std::array{0, 404, 408, 409, 429}, error.number);
}

Result<> check_answer(const Certificate& certificate, const Leaf& leaf, const Key& key) {
  if (!certificate.belongs_to(key)) {
    return fail("is for another key. The signer must give the new certificate first, and its CAs after it");
  }
  if (certificate.expires() <= wall_now()) {
    return fail("expired at {}. Check both clocks", format_time(certificate.expires()));
  }
  if (!certificate.allows(XKU_SSL_CLIENT) || (leaf.for_etcd() && !certificate.allows(XKU_SSL_SERVER))) {
    return fail("lacks a key usage. Have the signer keep the request's extensions");
  }
  for (const std::string& name : leaf.required.names) {
    if (!certificate.covers(name)) {
      return fail("does not name {}. Have the signer keep the request's extensions", name);
    }
  }
  return {};
}

}  // namespace

Result<Certificates> ask_signer(const config::Config& config, const Leaf& leaf, const Key& key,
                                Instant deadline) {
  const Subject subject = leaf.subject(config);
  const std::string request = TRY(make_request(subject, key));
  for (Duration pause = 250ms;; pause = std::min<Duration>(pause * 2, 15s)) {
    auto answer = during(fmt::format("cannot get {}", leaf.cert_file),
                         config.tls.issuing.signer.magnum ? ask_magnum(config, request)
                                                          : ask_command(config, leaf, subject, request));
    if (answer) {
      if (const auto sound = check_answer(answer->front(), leaf, key); !sound) {
        return fail("the certificate that the signer gave for {} {}", leaf.cert_file, sound.error().message);
      }
      return answer;
    }
    if (!may_pass(answer.error()) || now() + pause > deadline) {
      return answer;
    }
    log::warning("{}; trying again in {}", answer.error().message, format_duration(pause));
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace etcd_agent::certs
