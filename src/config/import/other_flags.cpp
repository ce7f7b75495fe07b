// What becomes of the options that have no key of their own.
#include "draft.hpp"

namespace etcd_agent::config {
namespace {

// Of etcd 3.4 to 3.7, without "experimental-". etcd only warns of an unknown variable or YAML key, but
// refuses to start with an unknown flag, so nothing else may become one.
constexpr std::string_view known_flags = R"(
  auth-token auth-token-ttl auto-compaction-mode auto-compaction-retention backend-batch-interval
  backend-batch-limit backend-bbolt-freelist-type bcrypt-cost bootstrap-defrag-threshold-megabytes cipher-suites
  client-cert-allowed-hostname client-cert-file client-crl-file client-key-file compact-hash-check-enabled
  compact-hash-check-time compaction-batch-limit compaction-sleep-interval corrupt-check-time cors
  distributed-tracing-address distributed-tracing-instance-id distributed-tracing-sampling-rate
  distributed-tracing-service-name downgrade-check-time election-timeout enable-distributed-tracing
  enable-grpc-gateway enable-lease-checkpoint enable-lease-checkpoint-persist enable-log-rotation enable-pprof
  feature-gates grpc-keepalive-interval grpc-keepalive-min-time grpc-keepalive-timeout heartbeat-interval
  host-whitelist initial-corrupt-check initial-election-tick-advance listen-client-http-urls listen-metrics-urls
  log-format log-level log-rotation-config-json max-concurrent-streams max-learners max-request-bytes
  max-snapshots max-txn-ops max-wals memory-mlock metrics peer-cert-allowed-cn peer-cert-allowed-hostname
  peer-client-cert-file peer-client-key-file peer-crl-file peer-skip-client-san-verification pre-vote
  quota-backend-bytes raft-read-timeout raft-write-timeout self-signed-cert-validity snapshot-catchup-entries
  snapshot-count socket-reuse-address socket-reuse-port stop-grpc-service-on-defrag strict-reconfig-check
  tls-max-version tls-min-version txn-mode-write-with-shared-buffer unsafe-no-fsync v2-deprecation
  warning-apply-duration warning-unary-request-duration watch-progress-notify-interval)";

bool is_known_flag(std::string_view flag) {
  constexpr std::string_view prefix = "experimental-";
  return contains(words(known_flags), flag.substr(flag.starts_with(prefix) ? prefix.size() : 0));
}

// Empty if it is worth keeping.
std::string_view why_unwanted(const Option& option) {
  const std::string& flag = option.flag;
  const std::string setting = flag + "=" + option.value;
  if (option.value.empty()) {
    return "it is empty";
  }
  if (flag.starts_with("proxy")) {
    return "the proxy is off, and etcd 3.6 has no such flag";
  }
  if (flag == "enable-v2" && !switch_value(option).value_or(true)) {
    return "the v2 API is off by default, and etcd 3.6 has no such flag";
  }
  if (flag == "enable-v2" || flag == "experimental-enable-v2v3") {
    return "etcd 3.6 has no v2 API, and Kubernetes does not use it. If a client does, put it in [etcd.flags]";
  }
  if (flag.starts_with("initial-cluster") || flag.starts_with("discovery")) {
    return "it matters only when a database is created, and then the agent sets it";
  }
  if (flag == "unsafe-no-fsync") {
    return "with it, a power cut loses acknowledged writes";
  }
  if (flag == "listen-client-http-urls") {
    return "the agent serves gRPC and HTTP on the same URLs. If clients use these, add them to "
           "etcd.client_urls";
  }
  if (flag == "force-new-cluster") {
    return "it is for one repair, not for every start";
  }
  if (flag == "logger" || flag == "log-package-levels") {
    return "etcd 3.5 has only the zap logger. Use log-level in [etcd.flags]";
  }
  if (setting == "heartbeat-interval=100" || setting == "election-timeout=1000") {
    return "it is etcd's default. Without it, the agent gives a lone member timing that starts it sooner";
  }
  if (setting == "quota-backend-bytes=0" || setting == "max-snapshots=5" || setting == "max-wals=5") {
    return "it only asks for the default";
  }
  return option.checked || is_known_flag(flag) ? "" : "etcd has no such setting, and ignored it";
}

Result<> refuse_proxy(const Setup& setup) {
  for (const Option& option : setup.options) {
    const std::string value = lowercase(option.value);
    if (option.flag == "proxy" && (value == "on" || value == "readonly" || value == "true")) {
      return fail("{}: {}: this is a proxy, with no data to look after. Import a member's file",
                  option.origin, option.key);
    }
  }
  return {};
}

Result<> import_logging(Setup& setup, Draft& draft) {
  if (const auto debug = setup.take("debug")) {
    if (TRY(switch_value(debug))) {
      setup.change(*debug, "etcd 3.5 has no such flag. It is now log-level = \"debug\"");
      setup.add({.flag = "log-level", .key = debug->key, .value = "debug", .origin = debug->origin});
    } else {
      setup.drop(*debug, "it is off, and etcd 3.5 has no such flag");
    }
  }
  bool has_file = false;
  for (const char* flag : {"log-outputs", "log-output"}) {
    const auto option = setup.take(flag);
    if (!option) {
      continue;
    }
    const auto outputs = split(option->value, ',');
    const auto file =
        std::ranges::find_if(outputs, [](std::string_view each) { return each.starts_with('/'); });
    if (file == outputs.end() || std::exchange(has_file, true)) {
      setup.drop(*option, "etcd logs to the journal, or to etcd.log_file");
    } else {
      draft.set("etcd", "log_file", *file);
      setup.change(*option, fmt::format("etcd.log_file is {}, and etcd logs only there", *file));
    }
  }
  return {};
}

}  // namespace

Result<> import_flags(Setup& setup, const Surroundings& host, Draft& draft) {
  TRY(refuse_proxy(setup));
  TRY(import_logging(setup, draft));
  const Path binary = setup.binary.empty() ? Etcd().binary : setup.binary;
  for (const Option& option : setup.options) {
    if (const std::string_view why = why_unwanted(option); !why.empty()) {
      setup.drop(option, std::string(why));
    } else if (!option.checked && !host.has_flag(binary, option.flag)) {
      setup.drop(option, fmt::format("{} has no such setting, and ignored it", binary));
    } else {
      draft.set_plain("etcd.flags", option.flag, TRY(literal_value(option)));
    }
  }
  return {};
}

}  // namespace etcd_agent::config
