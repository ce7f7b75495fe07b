#include "probe.hpp"

#include <thread>

#include "etcd_agent/certs/survey.hpp"
#include "etcd_agent/client/http.hpp"
#include "etcd_agent/cluster/survey.hpp"
#include "etcd_agent/daemon/daemon.hpp"
#include "etcd_agent/host/addresses.hpp"
#include "etcd_agent/host/child.hpp"
#include "etcd_agent/operations/trust.hpp"

namespace etcd_agent::daemon {
namespace {

using policy::ProbeKind;
using policy::ProbeResult;

ProbeResult impaired(std::string detail) {
  return {.answer = ProbeResult::Answer::impaired, .detail = std::move(detail)};
}

ProbeResult silent(std::string detail) {
  return {.answer = ProbeResult::Answer::silent, .detail = std::move(detail)};
}

// libcurl knows that a handshake failed, but not which file is to blame.
std::optional<std::string> tls_fault(const config::Endpoint& endpoint, const Path& state_dir) {
  const auto config = config::load_accepted(state_dir);
  if (!config || config->endpoint() != endpoint) {
    return std::nullopt;
  }
  auto fault = certs::explain_failure(*config);
  if (!fault && operations::runs_on_old_trust(*config)) {
    fault = fmt::format("{} has changed, and etcd reads it only when it starts. Run `etcd-agent restart`",
                        config->tls.client.ca_file);
  }
  return fault;
}

ProbeResult judge_alarms(const std::vector<client::Alarm>& alarms) {
  const auto has = [&](client::Alarm::Type type) {
    return std::ranges::count(alarms, type, &client::Alarm::type) > 0;
  };
  if (has(client::Alarm::Type::corrupt)) {
    return impaired("etcd has raised its CORRUPT alarm. Run `etcd-agent verify`");
  }
  if (has(client::Alarm::Type::no_space)) {
    return impaired("etcd has reached its quota (NOSPACE) and refuses writes. Run `etcd-agent defrag`");
  }
  return {};
}

}  // namespace

Probe::Probe(const control::Launch& launch, Path state_dir)
    : process_(launch.process),
      is_member_(launch.started && launch.started->cluster_id != 0),
      has_served_(launch.served),
      has_listened_(launch.served && launch.started && !launch.started->adopted),
      endpoint_(launch.started ? launch.started->endpoint : config::Endpoint{}),
      state_dir_(std::move(state_dir)),
      etcd_(endpoint_, &cancellation_) {}

ProbeResult Probe::run(ProbeKind kind, const config::Probe& rules) {
  const Instant sent = now();
  ProbeResult result = ask(kind, rules);
  result.sent = sent;
  has_listened_ |= has_served_ && result.answer == ProbeResult::Answer::good;
  if (result.answer == ProbeResult::Answer::silent) {
    result.excuse = find_excuse();
  } else {
    earlier_.reset();
  }
  // Once it has served, a member reads without a quorum, so a silence there is its own.
  if (is_member_ && result.answer != ProbeResult::Answer::good &&
      result.answer != ProbeResult::Answer::leaving && (!has_served_ || kind == ProbeKind::readiness)) {
    blame_cluster(kind, result);
  }
  return result;
}

// A member that has had no quorum since it started answers at its peer port only.
void Probe::blame_cluster(ProbeKind kind, ProbeResult& result) const {
  const auto config = config::load_accepted(state_dir_);
  const policy::ClusterView view =
      config ? cluster::survey(*config, 1s, &cancellation_) : policy::ClusterView{};
  const policy::Member* own = config ? view.find_named(config->etcd.name) : nullptr;
  if (own == nullptr || !own->reachable) {
    return;
  }
  if (!view.majority_is_reachable()) {
    result.detail = fmt::format(
        "the cluster has no quorum; unreachable: {}. Bring them back or, if they are lost for good, run "
        "`etcd-agent member recover`",
        join(view.unreachable(), ", "));
  } else if (kind == ProbeKind::startup) {
    result.excuse = policy::Excuse::busy;
    return;
  } else if (own->learner || !has_served_) {
    result.detail = "this member is catching up with the cluster";
  } else if (view.leader() == nullptr) {
    result.detail = "the cluster has no leader";
  } else {
    return;
  }
  result.answer = ProbeResult::Answer::impaired;
}

ProbeResult Probe::ask(ProbeKind kind, const config::Probe& rules) {
  if (!rules.command.empty()) {
    const auto output = host::output_of({.arguments = rules.command}, rules.timeout);
    // A command that cannot be run says nothing about etcd.
    const bool own_fault = !output && output.error().number != 0 && output.error().number != ETIME;
    return output ? ProbeResult{}
                  : (own_fault ? impaired : silent)("the probe's command failed: " + output.error().message);
  }
  if (!rules.http.empty()) {
    return ask_over_http(kind, rules);
  }
  // Readiness connects anew, as a new client would. But a TLS handshake costs more than all else that an idle
  // daemon does, so one is made only each minute, or when it could end differently.
  const bool saves_handshakes = kind == ProbeKind::readiness && endpoint_.url.starts_with("https:");
  if (saves_handshakes && certificates_.changed()) {
    etcd_.keep_connection(false);
  }
  if (kind == ProbeKind::liveness) {
    etcd_.save_handshakes();  // the certificates are readiness's business
  }
  etcd_.keep_connection(kind == ProbeKind::liveness || saves_handshakes);
  if (kind == ProbeKind::readiness) {
    const auto alarms = etcd_.alarms(rules.timeout);
    return alarms ? judge_alarms(*alarms) : interpret(alarms.error());
  }
  const auto revision = etcd_.ping(rules.timeout);
  revision_ = revision.value_or(revision_);
  return revision ? ProbeResult{} : interpret(revision.error());
}

ProbeResult Probe::ask_over_http(ProbeKind kind, const config::Probe& rules) {
  const client::HttpRequest request{.url = endpoint_.url + rules.http,
                                    .timeout = rules.timeout,
                                    .ca_file = endpoint_.ca_file,
                                    .cert_file = endpoint_.cert_file,
                                    .key_file = endpoint_.key_file,
                                    .verify_server = endpoint_.verify_server};
  const auto response = client::fetch(request, &cancellation_);
  if (!response || response->status < 400) {
    return response ? ProbeResult{} : interpret(response.error());
  }
  // etcd gives 503 for alarms and lost quorum, which no restart cures; while it starts, that only means "not
  // yet".
  const std::string detail = fmt::format("{} gives HTTP {}", rules.http, response->status);
  return kind == ProbeKind::startup && response->status >= 500 ? silent(detail) : impaired(detail);
}

ProbeResult Probe::interpret(const client::CallError& error) const {
  switch (error.kind) {
    case client::Failure::tls:
      return impaired("the probe's TLS connection fails: " +
                      tls_fault(endpoint_, state_dir_).value_or(error.message));
    case client::Failure::auth:
      return impaired(fmt::format("etcd turns the probe away ({}). Set [auth]", error.message));
    case client::Failure::no_leader:
      return impaired("etcd has no leader");
    case client::Failure::server:
      return error.message.contains("timed out") ? silent("")
                                                 : impaired("etcd answers with an error: " + error.message);
    default:
      break;
  }
  const Url url = parse_url(endpoint_.url).value_or(Url{});
  const host::Port port = host::look_at_port(url.host, url.port);
  if (port == host::Port::address_away) {
    return impaired(fmt::format("the address {} has left this host. Bring it back", url.host));
  }
  if (port == host::Port::closed && has_listened_) {
    return {.answer = ProbeResult::Answer::leaving};
  }

  return silent(error.kind == client::Failure::unreachable ? error.message : "");
}

policy::Excuse Probe::find_excuse() {
  const Sample sample{.activity = host::sample_activity(process_.pid), .at = now()};
  const Sample before = std::exchange(earlier_, sample).value_or(sample);
  const Duration quarter = (sample.at - before.at) / 4;
  const host::Activity& activity = sample.activity;
  if (activity.in_disk_wait) {
    return policy::Excuse::disk_wait;
  }
  if (activity.stopped) {
    return policy::Excuse::none;
  }
  // The kernel takes connections even for a hung etcd.
  if (const Url url = parse_url(endpoint_.url).value_or(Url{}); host::is_blocked(url.host, url.port)) {
    return policy::Excuse::blocked;
  }
  if (activity.on_cpu - before.activity.on_cpu > quarter) {
    return policy::Excuse::busy;
  }
  const bool starved = (activity.runnable && before.activity.runnable) ||
                       activity.waiting_for_cpu - before.activity.waiting_for_cpu > quarter;
  return starved ? policy::Excuse::cpu_starved : policy::Excuse::none;
}

policy::Status probe_once(const control::Records& records, const Path& state_dir) {
  if (!records.launch.started) {
    return {policy::State::stopped, "etcd has not been started"};
  }
  // Several short tries, as the daemon makes, so that /proc is sampled more than once.
  const config::Probes rules;
  Probe probe(records.launch, state_dir);
  const Instant deadline = now() + rules.hang_after;
  ProbeResult result;
  do {
    result = probe.run(ProbeKind::readiness, {.timeout = rules.hang_after / 2});
    if (result.answer == ProbeResult::Answer::silent) {
      std::this_thread::sleep_for(100ms);
    }
  } while (result.answer == ProbeResult::Answer::silent && now() < deadline &&
           host::is_alive(records.launch.process));
  return policy::judge_once(
      result, records.operation && records.operation->pauses_etcd ? records.operation->name : "");
}

}  // namespace etcd_agent::daemon
