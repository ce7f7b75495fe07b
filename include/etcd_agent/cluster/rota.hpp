// Whose daemon takes the backups. Each that is able to keeps an etcd lease alive, which holds no key.
#pragma once

#include "etcd_agent/cluster/contacts.hpp"

namespace etcd_agent::cluster {

// Tells the others that this member's daemon is at work. They believe it for ten seconds.
Result<> report_for_backups(Contacts& contacts, const policy::Member& own);
// Whether a daemon that comes before this one has reported.
Result<bool> another_takes_backups(Contacts& contacts, const policy::ClusterView& view,
                                   const policy::Member& own);

}  // namespace etcd_agent::cluster
