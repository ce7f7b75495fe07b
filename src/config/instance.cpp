#include "etcd_agent/config/instance.hpp"

#include "etcd_agent/base/files.hpp"
#include "tables.hpp"

namespace etcd_agent::config {
namespace {

// Something that only one instance can have, and the key that sets it.
struct Claim {
  std::string key;
  Path path;
  Url listener;

  [[nodiscard]] bool collides_with(const Claim& other) const {
    if (!path.empty() && !other.path.empty()) {
      return is_within(path, other.path) || is_within(other.path, path);
    }
    const Url& theirs = other.listener;
    const auto local = [](const Url& url) { return url.host == "localhost" ? "127.0.0.1" : url.host; };
    return listener.port != 0 && listener.port == theirs.port &&
           (local(listener) == local(theirs) || listener.is_wildcard() || theirs.is_wildcard());
  }
};

std::vector<Claim> claims_of(const Config& config) {
  std::vector<Claim> claims{{"data.base_dir", config.data.base_dir},
                            {"backup.dir", config.backup.dir},
                            {"agent.state_dir", config.site.state_dir},
                            {"agent.runtime_dir", config.site.runtime_dir},
                            {"etcd.log_file", config.etcd.log_file},
                            {"metrics.textfile", config.metrics.textfile},
                            {.key = "http.listen", .listener = config.http.listen.value_or(Url{})}};
  for (const Url& url : config.etcd.client_urls) {
    claims.push_back({.key = "etcd.client_urls", .listener = url});
  }
  for (const Url& url : config.etcd.peer_urls) {
    claims.push_back({.key = "etcd.peer_urls", .listener = url});
  }
  return claims;
}

}  // namespace

Site site_of(const std::string& instance) {
  if (instance.empty()) {
    return {};
  }
  return {.instance = instance,
          .state_dir = "/var/lib/etcd-agent-" + instance,
          .runtime_dir = "/run/etcd-agent-" + instance,
          .etcd_unit = "etcd@" + instance + ".service",
          .agent_unit = "etcd-agent@" + instance + ".service",
          .init_script = "/etc/init.d/etcd-" + instance,
          .pid_file = "/run/etcd-" + instance + ".pid"};
}

Path file_of(const std::string& instance, const Path& directory) {
  return (instance.empty() ? directory : directory / "instances" / instance) / "config.toml";
}

Result<> check_instance_name(const std::string& instance) {
  if (instance.size() > 32 || instance.starts_with('-') || instance == "agent" ||
      instance.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
    return fail(R"("{}" cannot name an instance. Use up to 32 small letters, digits and -, but not "agent")",
                one_line(instance));
  }
  return {};
}

void read_instance(Reader& in, Config& config) {
  const std::string key(instance_key);
  std::string instance;
  if (in.has(key)) {
    in.read(key, instance);
    config.site = site_of(instance);
    config.data.base_dir += "-" + instance;
    config.backup.dir += "-" + instance;
  }
}

Result<> check_against_other_instances(const Config& config) {
  const std::string& own = config.site.instance;
  const Path directory =
      own.empty() ? config.file.parent_path() : config.file.parent_path().parent_path().parent_path();
  if (!own.empty() && config.file.parent_path() != file_of(own, directory).parent_path()) {
    return {};  // a file elsewhere has no neighbours
  }
  Strings others{""};
  for (const Path& entry : list_directory(directory / "instances").value_or(std::vector<Path>())) {
    others.push_back(entry.filename());
  }
  std::erase(others, own);
  Strings problems;
  for (const std::string& name : others) {
    // One that does not load has its own check to fail.
    const auto other = load(file_of(name, directory), name);
    for (const Claim& theirs : other ? claims_of(*other) : std::vector<Claim>()) {
      for (const Claim& ours : claims_of(config)) {
        if (ours.collides_with(theirs)) {
          problems.push_back(fmt::format(
              "{}: {} collides with {}. Give each instance its own", config.where(ours.key),
              ours.path.empty() ? ours.listener.text() : ours.path.native(), other->where(theirs.key)));
        }
      }
    }
  }
  return problems.empty() ? Result<>() : fail("{}", join(problems, "\n"));
}

}  // namespace etcd_agent::config
