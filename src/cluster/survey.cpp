#include "etcd_agent/cluster/survey.hpp"

#include <charconv>
#include <future>
#include <set>
#include <thread>

#include "etcd_agent/base/json.hpp"

namespace etcd_agent::cluster {
namespace {

using policy::Member;

// One host's account. The peer port gives the list even without a quorum, and the client port the status.
struct Testimony {
  std::string peer_url;
  std::uint64_t cluster = 0;
  std::vector<Member> members;
  std::optional<client::Status> status;
  std::string doubt;
  bool silent = false;
};

// The first that can be reached from here.
std::string usable_client_url(const Strings& urls, const Url& peer) {
  for (const std::string& text : urls) {
    if (auto url = parse_url(text); url && (!url->is_loopback() || peer.is_loopback())) {
      url->host = url->is_wildcard() ? peer.host : url->host;
      return url->text();
    }
  }
  return urls.empty() ? "" : urls.front();
}

Member member_from(const client::Member& listed, const config::Cluster& table) {
  const Url peer = parse_url(listed.peer_urls.empty() ? "" : listed.peer_urls.front()).value_or(Url{});
  Member member{.id = listed.id,
                .name = listed.name,
                .peer_url = peer.text(),
                .client_url = usable_client_url(listed.client_urls, peer),
                .learner = listed.learner};
  // One that has been added has no name until it starts.
  if (member.name.empty()) {
    const auto row = std::ranges::find(table.members, peer, [](const auto& pair) { return pair.second; });
    member.name = row == table.members.end() ? member.peer_url : row->first;
  }
  return member;
}

std::vector<Member> parse_members(const Json& listed, const config::Cluster& table) {
  std::vector<Member> members;
  for (const Json& entry : listed) {
    members.push_back(member_from({.id = entry.at("id"),
                                   .name = entry.value("name", ""),
                                   .peer_urls = entry.at("peerURLs"),
                                   .client_urls = entry.value("clientURLs", Strings()),
                                   .learner = entry.value("isLearner", false)},
                                  table));
  }
  std::ranges::sort(members, {}, &Member::name);
  return members;
}

// A member whose URL has changed is still listed under the old one.
bool speaks_for(const Testimony& testimony, const Member& member, const config::Cluster& table) {
  const auto row = table.members.find(member.name);
  return member.peer_url == testimony.peer_url ||
         (row != table.members.end() && row->second.text() == testimony.peer_url);
}

Testimony hear(const config::Config& config, Contact& contact, const std::string& peer_url,
               Duration timeout) {
  Testimony testimony{.peer_url = peer_url};
  const auto response = contact.ask_peer_port({.url = "/members", .timeout = timeout});
  if (!response) {
    testimony.silent = !response.error().refused;
    if (response.error().kind == client::Failure::tls) {
      testimony.doubt = fmt::format("TLS with {} fails ({}). Give every member the same CA", peer_url,
                                    response.error().message);
    }
    return testimony;
  }
  try {
    testimony.members = parse_members(parse_json(response->body).value_or(Json()), config.cluster);
  } catch (const Json::exception&) {
    testimony.members.clear();
  }
  // One that is just joining knows no member yet.
  if (testimony.members.empty()) {
    testimony.doubt = fmt::format("{} names no members", peer_url);
    return testimony;
  }
  const std::string id = response->header("x-etcd-cluster-id").value_or("");
  std::from_chars(id.data(), id.data() + id.size(), testimony.cluster, 16);
  for (const Member& member : testimony.members) {
    if (speaks_for(testimony, member, config.cluster) && member.has_served()) {
      if (const auto status = contact.client_port(member).status(timeout)) {
        testimony.status = *status;
      }
    }
  }
  return testimony;
}

void take_status(Member& member, const client::Status& status) {
  if (status.member_id == member.id) {
    member.reachable = member.answers = true;
    member.follows = status.leader;
    member.version = status.version;
    member.db_size = status.db_size;
    member.applied_index = status.raft_applied_index;
  }
}

// The later cluster; then the leader's list; then the one furthest along.
bool outweighs(const Testimony& one, const Testimony& other) {
  if (policy::supersedes(one.cluster, other.cluster) || policy::supersedes(other.cluster, one.cluster)) {
    return policy::supersedes(one.cluster, other.cluster);
  }
  const auto weight = [](const Testimony& testimony) {
    const client::Status status = testimony.status.value_or(client::Status{});
    return std::tuple(testimony.cluster != 0, status.leader != 0, status.raft_term,
                      status.leader == status.member_id, status.raft_applied_index);
  };
  return weight(one) > weight(other);
}

// The weightiest first.
std::vector<Testimony> hear_everyone(Contacts& contacts, Duration timeout) {
  const config::Config& config = contacts.config();
  std::vector<Testimony> heard;
  const auto hear_all = [&](const std::set<std::string>& urls) {
    std::vector<std::future<Testimony>> pending;
    for (const std::string& url : urls) {
      if (std::ranges::find(heard, url, &Testimony::peer_url) == heard.end()) {
        pending.push_back(std::async(std::launch::async, hear, std::cref(config), std::ref(contacts.at(url)),
                                     url, timeout));
      }
    }
    for (auto& testimony : pending) {
      heard.push_back(testimony.get());
    }
    std::ranges::stable_sort(heard, outweighs);
  };
  std::set<std::string> urls{config.etcd.advertise_peer_urls.front().text()};
  for (const auto& [name, url] : config.cluster.members) {
    urls.insert(url.text());
  }
  hear_all(urls);
  for (const Member& member : heard.front().members) {  // this host's table may be out of date
    urls.insert(member.peer_url);
  }
  hear_all(urls);
  return heard;
}

}  // namespace

policy::ClusterView survey(const config::Config& config, Duration timeout,
                           const client::Cancellation* cancellation) {
  Contacts contacts(config, cancellation);
  return survey(contacts, timeout);
}

policy::ClusterView survey(Contacts& contacts, Duration timeout) {
  const config::Config& config = contacts.config();
  const std::vector<Testimony> heard = hear_everyone(contacts, timeout);
  policy::ClusterView view{.id = heard.front().cluster, .members = heard.front().members};
  for (const Testimony& testimony : heard) {
    view.doubt = view.doubt.empty() ? testimony.doubt : view.doubt;
    if (testimony.silent && testimony.peer_url != config.etcd.advertise_peer_urls.front().text()) {
      view.silent.push_back(testimony.peer_url);
    }
    // A superseded cluster's members come over by themselves. Between any other two, nothing can choose.
    if (testimony.cluster != 0 && testimony.cluster != view.id &&
        !policy::supersedes(view.id, testimony.cluster)) {
      view.doubt = fmt::format(
          "{} and {} are in different clusters. Where the data is not wanted, stop etcd, move its data "
          "directory away and start it again",
          heard.front().peer_url, testimony.peer_url);
    }
    for (Member& member : view.members) {
      if (testimony.cluster != view.id || !speaks_for(testimony, member, config.cluster)) {
        continue;
      }
      member.reachable = true;
      take_status(member, testimony.status.value_or(client::Status{}));
    }
  }
  return view;
}

Result<policy::ClusterView> survey_as_leader(Contacts& contacts, client::Etcd& own,
                                             const client::Status& own_status, Duration timeout) {
  policy::ClusterView view{.id = own_status.cluster_id};
  for (const client::Member& listed : TRY(own.members(timeout))) {
    view.members.push_back(member_from(listed, contacts.config().cluster));
  }
  std::vector<std::jthread> asking;
  for (Member& member : view.members) {
    take_status(member, own_status);
    if (!member.answers && member.has_served()) {
      asking.emplace_back([&member, &etcd = contacts.client_port(member), timeout] {
        take_status(member, etcd.status(timeout).value_or(client::Status{}));
      });
    }
  }
  asking.clear();
  return view;
}

}  // namespace etcd_agent::cluster
