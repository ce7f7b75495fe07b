// Two questions that members put to each other's peer ports, in the form that etcd itself uses.
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/cluster/survey.hpp"

namespace etcd_agent::cluster {
namespace {

constexpr int http_ok = 200;
constexpr int http_gone = 410;

Result<Json> ask_for_json(Contact& contact, const client::HttpRequest& request) {
  const client::HttpResponse response = TRY(contact.ask_peer_port(request));
  if (response.status != http_ok) {
    return fail("{} gives HTTP {}", request.url, response.status);
  }
  return parse_json(response.body);
}

// A removed member's raft stream is refused as gone. Any other is refused too, since it names no recipient.
bool turns_away(Contact& contact, std::uint64_t cluster_id, std::uint64_t id) {
  const Json version = ask_for_json(contact, {.url = "/version", .timeout = 3s}).value_or(Json());
  if (!version.contains("etcdserver") || !version["etcdserver"].is_string()) {
    return false;
  }
  const auto response =
      contact.ask_peer_port({.url = fmt::format("/raft/stream/message/{:x}", id),
                             .headers = {{"X-Etcd-Cluster-ID", fmt::format("{:x}", cluster_id)},
                                         {"X-Server-Version", version["etcdserver"].get<std::string>()}},
                             .timeout = 3s});
  return response && response->status == http_gone;
}

}  // namespace

Result<std::int64_t> revision_of(Contacts& contacts, const policy::Member& member) {
  const Json answer = TRY(
      ask_for_json(contacts.at(member.peer_url), {.url = "/members/hashkv", .body = "{}", .timeout = 5min}));
  const Json::json_pointer revision("/header/revision");
  if (!answer.contains(revision) || !answer[revision].is_number_integer()) {
    return fail("its answer names no revision");
  }
  return answer[revision].get<std::int64_t>();
}

bool is_known_removed(Contacts& contacts, const policy::ClusterView& view, std::uint64_t id) {
  return std::ranges::any_of(view.members, [&](const policy::Member& member) {
    return member.reachable && turns_away(contacts.at(member.peer_url), view.id, id);
  });
}

}  // namespace etcd_agent::cluster
