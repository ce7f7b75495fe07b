#include "draft.hpp"

namespace etcd_agent::config {

Result<> import_cluster(Setup& setup, Draft& draft) {
  const auto found = std::ranges::find(setup.options, "initial-cluster", &Option::flag);
  if (found == setup.options.end()) {
    return {};
  }
  const Option& option = *found;
  std::map<std::string, Strings> members;
  for (const std::string_view entry : split(option.value, ',')) {
    if (const std::size_t equals = entry.find('='); equals != entry.npos) {
      members[std::string(trim(entry.substr(0, equals)))].emplace_back(trim(entry.substr(equals + 1)));
    }
  }
  if (members.size() < 2) {
    return {};
  }
  TRY(literal_value(option));
  setup.clustered = true;
  draft.set_plain("cluster", "bootstrap", "false");  // the cluster exists, so this host may only join it
  for (const auto& [name, urls] : members) {
    draft.set("cluster.members", name, urls.front());
    if (urls.size() > 1) {
      setup.change(option, fmt::format("a member has one peer URL, so {} keeps only {}", name, urls.front()));
    }
  }
  setup.change(option,
               "it is now [cluster.members]. It may be out of date: compare it with `etcdctl member list`");
  setup.options.erase(found);
  if (const auto advertised = setup.take("initial-advertise-peer-urls")) {
    setup.drop(*advertised, "this host's entry in [cluster.members] takes its place");
  }
  return {};
}

}  // namespace etcd_agent::config
