#include "etcd_agent/cluster/contacts.hpp"

namespace etcd_agent::cluster {

client::Reply<client::HttpResponse> Contact::ask_peer_port(client::HttpRequest request) {
  const config::Transport& tls = config_.tls.peer;
  request.url.insert(0, peer_url_);
  request.ca_file = tls.ca_file;
  request.cert_file = tls.cert_file;
  request.key_file = tls.key_file;
  request.verify_server = !tls.auto_tls;
  return peer_.fetch(request);
}

client::Etcd& Contact::client_port(const policy::Member& member) {
  const bool is_own =
      member.name == config_.etcd.name && member.peer_url == config_.etcd.advertise_peer_urls.front().text();
  config::Endpoint endpoint =
      is_own ? config_.endpoint() : config_.endpoint_at(parse_url(member.client_url).value_or(Url{}));
  if (!etcd_ || endpoint != endpoint_) {
    endpoint_ = std::move(endpoint);
    etcd_.emplace(endpoint_, cancellation_).save_handshakes();
  }
  return *etcd_;
}

Contact& Contacts::at(const std::string& peer_url) {
  return contacts_.try_emplace(peer_url, config_, peer_url, cancellation_).first->second;
}

}  // namespace etcd_agent::cluster
