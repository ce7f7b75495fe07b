#include "etcd_agent/cluster/rota.hpp"

namespace etcd_agent::cluster {
namespace {

constexpr std::chrono::seconds report_ttl = 10s;
constexpr Duration time_for_a_report = 2s;

std::int64_t lease_of(const policy::Member& member) {
  constexpr std::uint64_t mark = 0x626b'7570'0000'0000;  // "bkup"
  return static_cast<std::int64_t>(mark | (member.id & 0xFFFF'FFFFU));
}

}  // namespace

Result<> report_for_backups(Contacts& contacts, const policy::Member& own) {
  client::Etcd& etcd = contacts.client_port(own);
  if (!TRY(etcd.renew_lease(lease_of(own), time_for_a_report))) {
    TRY(etcd.grant_lease(lease_of(own), report_ttl, time_for_a_report));
  }
  return {};
}

Result<bool> another_takes_backups(Contacts& contacts, const policy::ClusterView& view,
                                   const policy::Member& own) {
  for (const policy::Member* member : policy::backup_rota(view)) {
    if (member->id == own.id) {
      return false;
    }
    if (TRY(contacts.client_port(own).lease_ttl(lease_of(*member), time_for_a_report))) {
      return true;
    }
  }
  return true;  // this member is in no state to
}

}  // namespace etcd_agent::cluster
