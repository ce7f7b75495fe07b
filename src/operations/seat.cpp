#include "etcd_agent/operations/seat.hpp"

#include "etcd_agent/cluster/changes.hpp"
#include "etcd_agent/cluster/founding_id.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/datadir/layout.hpp"
#include "etcd_agent/datadir/memory.hpp"
#include "etcd_agent/datadir/soundness.hpp"
#include "etcd_agent/offsite/source.hpp"
#include "etcd_agent/operations/swap.hpp"
#include "etcd_agent/store/database.hpp"
#include "etcd_agent/store/paths.hpp"

namespace etcd_agent::operations {
namespace {

using control::Seat;
using policy::Candidate;
using policy::Seating;

Result<bool> records_removal_of(const Path& data_dir, std::uint64_t member_id) {
  const auto db = TRY(store::BoltReader::open(store::db_file(data_dir)));
  return TRY(db.read_all(store::bucket::members_removed)).contains(fmt::format("{:x}", member_id));
}

Result<Candidate> describe_candidate(const config::Config& config, const datadir::Location& location,
                                     const SeatRequest& request) {
  using Verdict = datadir::Soundness::Verdict;
  const auto soundness = TRY(datadir::check_soundness(
      location.data_dir, request.thorough ? datadir::Depth::thorough : datadir::Depth::quick));
  const auto& manifest = location.manifest;
  const bool has_served = manifest && manifest->created;
  // `init` has been told of any earlier database, and writes a manifest that no member has yet used.
  const bool initialised = manifest && !manifest->created && !manifest->member;
  Candidate candidate{.name = config.etcd.name,
                      .peer_url = config.etcd.advertise_peer_urls.front().text(),
                      .member_id = soundness.ids.member,
                      .cluster_id = soundness.ids.cluster,
                      .has_served = has_served,
                      .may_found = request.may_found && config.cluster.bootstrap,
                      .told_to_found = initialised,
                      .founding_id = cluster::founding_id(config)};
  if (soundness.verdict == Verdict::sound) {
    candidate.data = Candidate::Data::sound;
    candidate.removed = records_removal_of(location.data_dir, candidate.member_id).value_or(false);
    candidate.heard_of_removal = manifest && manifest->removed_member == candidate.member_id;
    candidate.has_rival = manifest && manifest->rival_cluster == candidate.cluster_id;
  } else if (soundness.verdict == Verdict::damaged) {
    candidate.data = Candidate::Data::damaged;
  }
  candidate.had_database =
      has_served || candidate.data == Candidate::Data::damaged ||
      (!initialised && (manifest ? TRY(datadir::read_memory(config.site.state_dir)).database.has_value()
                                 : TRY(datadir::sign_of_earlier_database(config)).has_value()));
  return candidate;
}

// Also finds out whether the candidate was removed while it was down: etcd would then exit at every start.
policy::ClusterView hear_the_others(cluster::Contacts& contacts, Candidate& candidate) {
  // A member that resumes on a wrong guess is caught later; one that founds is not, so it listens for longer.
  const bool has_data = candidate.data == Candidate::Data::sound;
  policy::ClusterView view = cluster::survey(contacts, has_data ? 700ms : 3s);
  const bool same_cluster = view.id == candidate.cluster_id;
  const bool listed = same_cluster && view.find(candidate.member_id) != nullptr;
  // A restore with etcd's own tools brings the same IDs back, so a leader's list overrules what it once
  // heard.
  candidate.removed |= candidate.heard_of_removal && (!listed || view.leader() == nullptr);
  if (has_data && !candidate.removed && same_cluster && !listed) {
    candidate.removed = cluster::is_known_removed(contacts, view, candidate.member_id);
  }
  return view;
}

// A removed member may ask for months, so it does not make the others check a password each time.
std::optional<std::string> why_still_out(config::Config config, Candidate candidate) {
  config.auth = {};
  cluster::Contacts contacts(config);
  const policy::ClusterView view = hear_the_others(contacts, candidate);
  const bool is_out =
      candidate.removed && view.id == candidate.cluster_id && view.find_at(candidate.peer_url) == nullptr;
  return is_out ? std::optional(policy::choose_seating(candidate, view).reason) : std::nullopt;
}

// It counts for as long as the host has that data.
Result<> remember_standing(const Path& base_dir, const Candidate& candidate) {
  TRY(datadir::update_manifest(base_dir, [&](datadir::Manifest& manifest) {
    manifest.rival_cluster = candidate.has_rival ? candidate.cluster_id : 0;
    manifest.removed_member = candidate.removed ? candidate.member_id : 0;
  }));
  return {};
}

// Beyond a database on this host, which choose_seating has weighed.
Result<std::optional<std::string>> sign_of_earlier_cluster(const config::Config& config) {
  if (TRY(datadir::read_memory(config.site.state_dir)).met_cluster) {
    return "this host has heard the cluster serve";
  }
  return offsite::sign_of_earlier_database(config);
}

// Every member derives the same one, so that their backups are of one database.
datadir::Identity identity_of_cluster(std::uint64_t id) {
  return {.uuid =
              fmt::format("{:08x}-{:04x}-8000-8000-{:012x}", id >> 32U, (id >> 16U) & 0xFFFFU, id & 0xFFFFU)};
}

Result<> note_seat(const config::Config& config, const datadir::Location& location, std::uint64_t cluster_id,
                   bool anew) {
  if (!location.manifest) {
    TRY(datadir::plan_first_database(config));
  }
  TRY(datadir::update_manifest(config.data.base_dir, [&](datadir::Manifest& manifest) {
    manifest.member = true;
    if (const auto identity = identity_of_cluster(cluster_id); manifest.identity != identity) {
      manifest.identity = identity;
      manifest.backed_up_revision = 0;
    }
    if (anew) {
      manifest.created = false;
      manifest.etcd_version.reset();
    }
  }));
  return {};
}

Result<> keep_old_files(const config::Config& config, const Path& data_dir, const std::string& why) {
  if (!datadir::holds_data(data_dir)) {
    return {};
  }
  const Path kept = kept_dir(config, data_dir);
  TRY(make_directories(kept, S_IRWXU));
  TRY(rename_durably(store::member_dir(data_dir), store::member_dir(kept)));
  control::record_event(config.site, "member", fmt::format("{}; its files are kept in {}", why, kept));
  return {};
}

// etcd refuses changes for a few seconds after any member connects, so a failure means "not yet".
Result<std::string> enter_cluster(cluster::Contacts& contacts, policy::ClusterView view,
                                  const Seating& seating) {
  const config::Config& config = contacts.config();
  const std::string own_url = config.etcd.advertise_peer_urls.front().text();
  if (seating.leave != 0) {
    TRY(during("it cannot leave yet", cluster::remove_member(contacts, view, seating.leave)));
    std::erase_if(view.members, [&](const policy::Member& member) { return member.id == seating.leave; });
  }
  if (seating.enter) {
    if (const auto objection = policy::objection_to_addition(view)) {
      return fail("it cannot join yet: {}", *objection);
    }
    TRY(during("it cannot join yet", cluster::add_learner(contacts, view, own_url)));
  }
  Strings entries{fmt::format("{}={}", config.etcd.name, own_url)};
  for (const policy::Member& member : view.members) {
    if (member.peer_url != own_url) {
      entries.push_back(fmt::format("{}={}", member.name, member.peer_url));
    }
  }
  return join(entries, ",");
}

// Found out before this member leaves, since an older binary cannot join a later cluster.
Result<> check_binary_fits(const config::Config& config, const policy::ClusterView& view) {
  const Version own = TRY(datadir::choose_binary(config, std::nullopt)).version;
  const auto is_later = [&](const policy::Member& member) {
    return !member.answers || parse_version(member.version).value_or(own).series() > own.series();
  };
  if (view.leader() != nullptr && std::ranges::all_of(view.members, is_later)) {
    return fail("the cluster runs etcd {}, but etcd.binary is {}. Set it to the cluster's release",
                view.leader()->version, own.text());
  }
  return {};
}

}  // namespace

Result<Seat> take_seat(const config::Config& config, const SeatRequest& request) {
  const datadir::Location location = TRY(datadir::adopt(config));
  Candidate candidate = TRY(describe_candidate(config, location, request));
  if (!config.auth.user.empty() && (candidate.removed || candidate.heard_of_removal)) {
    if (const auto reason = why_still_out(config, candidate)) {
      return Seat{.wait = *reason};
    }
  }
  cluster::Contacts contacts(config);
  const policy::ClusterView view = hear_the_others(contacts, candidate);
  if (!candidate.had_database && std::ranges::any_of(view.members, &policy::Member::has_served)) {
    TRY(datadir::update_memory(config.site.state_dir,
                               [](datadir::HostMemory& memory) { memory.met_cluster = true; }));
  }
  candidate.has_rival |= policy::is_founded_again(candidate, view);
  if (location.manifest) {
    TRY(remember_standing(config.data.base_dir, candidate));
  }
  const Seating seating = policy::choose_seating(candidate, view);
  if (seating.way == Seating::Way::wait) {
    return Seat{.wait = seating.reason};
  }
  if (seating.way == Seating::Way::resume) {
    TRY(note_seat(config, location, candidate.cluster_id, false));
    return Seat{.cluster_id = candidate.cluster_id};
  }
  // Whoever follows another into a founding relies on that one's look.
  if (view.id == 0 && !candidate.told_to_found) {
    if (const auto sign = TRY(sign_of_earlier_cluster(config))) {
      return Seat{.wait = fmt::format(
                      "no other member answers, yet {}. Start them; `etcd-agent init` begins anew", *sign)};
    }
  }
  TRY(check_binary_fits(config, view));
  // In this order, a crash leaves a host that has no data and has never served on it, which joins again.
  TRY(keep_old_files(config, location.data_dir, seating.reason));
  TRY(note_seat(config, location, seating.way == Seating::Way::found ? candidate.founding_id : view.id,
                true));
  if (seating.way == Seating::Way::found) {
    return Seat{.cluster_id = candidate.founding_id};
  }
  const auto entered = enter_cluster(contacts, view, seating);
  if (!entered) {
    return Seat{.wait = fmt::format("{}, and {}", seating.reason, entered.error().message)};
  }
  control::record_event(config.site, "member", seating.reason + ", so it joins the cluster");
  return Seat{.initial_cluster = *entered, .cluster_id = view.id};
}

}  // namespace etcd_agent::operations
