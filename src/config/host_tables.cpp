#include "etcd_agent/base/files.hpp"
#include "tables.hpp"

namespace etcd_agent::config {
namespace {

void read_data(Reader& in, Data& data) {
  in.read("data.base_dir", data.base_dir);
  in.read_word("data.software_version", data.software_version);
  in.read("data.dir", data.dir);
  in.choose("data.volume", data.volume, {"drbd", "mount", "none"});
  in.read_word("data.drbd_resource", data.drbd_resource);
  in.read("data.wait", data.wait);
  if (!data.dir.empty() && !is_within(data.dir, data.base_dir)) {
    in.reject("data.dir",
              fmt::format("is not under data.base_dir, {}. Set that to the data's volume", data.base_dir));
  }
}

void read_service(Reader& in, Service& service) {
  in.read_word("service.user", service.user);
  in.read("service.nice", service.nice, -20, 19);
  const Strings io_classes{"realtime", "best-effort", "idle"};
  if (const auto index = in.choice("service.io_class", io_classes)) {
    service.io_class = io_classes[*index];
  }
  in.read("service.io_priority", service.io_priority, 0, 7);
  in.read("service.oom_score_adjust", service.oom_score_adjust, -1000, 1000);
  in.read_word("service.slice", service.slice);
  if (!service.slice.empty() && !service.slice.ends_with(".slice")) {
    service.slice += ".slice";
  }
  in.read("service.cpu_weight", service.cpu_weight, 1, 10000);
  in.read("service.io_weight", service.io_weight, 1, 10000);
  in.read("service.cpu_quota_percent", service.cpu_quota_percent, 1);
  in.read_word("service.cpu_affinity", service.cpu_affinity, ",- ");
  in.read("service.memory_min", service.memory_min);
  in.read("service.memory_high", service.memory_high);
  in.read("service.memory_max", service.memory_max);
  in.read("service.stop_grace", service.stop_grace);
  in.read("service.environment", service.environment);
  for (const auto& [name, value] : service.environment) {
    const std::string key = "service.environment." + name;
    if (name.empty() ||
        lowercase(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != name.npos) {
      in.reject(key, "a variable's name holds only letters, digits and _");
    } else if (is_etcd_setting(name)) {
      in.reject(key, "etcd exits if a variable and a flag give the same setting. Put it in [etcd.flags]");
    }
  }
}

}  // namespace

bool is_etcd_setting(std::string_view variable) {
  return variable.starts_with("ETCD_") && variable != "ETCD_UNSUPPORTED_ARCH";
}

void reject_on_volume(Reader& in, const Config& config, const std::string& key, const Path& path) {
  if (config.data.volume != Volume::none && is_within(path, config.data.base_dir)) {
    in.reject(key,
              fmt::format("is on the volume {}, which a standby lacks. Move it off", config.data.base_dir));
  }
}

void read_site(Reader& in, Site& site) {
  in.choose("agent.runner", site.runner, {"systemd", "process"});
  in.read("agent.state_dir", site.state_dir);
  in.read("agent.runtime_dir", site.runtime_dir);
}

void read_host(Reader& in, Config& config) {
  read_site(in, config.site);
  read_data(in, config.data);
  read_service(in, config.service);
  in.choose("role.mode", config.role.mode, {"initial-primary", "always"});
  in.read("role.initial_primary", config.role.initial_primary);
  in.read_word("agent.group", config.agent.group);
  in.read("agent.debug", config.agent.debug);
  in.read("agent.pid_file", config.agent.pid_file);
  reject_on_volume(in, config, "agent.state_dir", config.site.state_dir);
  reject_on_volume(in, config, "agent.runtime_dir", config.site.runtime_dir);
}

}  // namespace etcd_agent::config
