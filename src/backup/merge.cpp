#include "etcd_agent/backup/merge.hpp"

#include <set>

#include "etcd_agent/backup/unpack.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/store/bolt_writer.hpp"
#include "etcd_agent/store/database.hpp"
#include "full.hpp"

namespace etcd_agent::backup {
namespace {

// The `key` bucket is ordered by revision, so what survives of the snapshot and then what survives of the
// changes is already in order, and goes straight to the new file.
class Rewrite {
 public:
  Rewrite(const Plan& plan, const store::BoltReader& base, store::BoltWriter& out, const Workshop& workshop)
      : plan_(plan), base_(base), out_(out), workshop_(workshop) {}

  Result<> copy_snapshot() {
    const bool wound_back = plan_.revision < plan_.chain.full.revision;
    return store::check_database(base_, [&](const store::Write& write) -> Result<> {
      if (write.revision.main > plan_.revision || plan_.changed.contains(write.item.key)) {
        return {};
      }
      if (wound_back && write.item.lease != 0) {
        held_leases_.insert(write.item.lease);
      }
      return add(write.revision, write.encoded);
    });
  }

  Result<> copy_changes(Source& source) {
    // What comes before the oldest write that survives need not be read again.
    std::int64_t superseded = plan_.revision;
    for (const auto& [key, write] : plan_.changed) {
      if (write.bytes > 0) {
        superseded = std::min(superseded, write.revision - 1);
      }
    }
    if (superseded == plan_.revision) {
      return {};
    }
    const Reached reached =
        TRY(read_changes(source, plan_.chain, superseded, [&](const Change& change) -> Result<bool> {
          if (change.revision > plan_.revision) {
            return false;
          }
          for (std::size_t sub = 0; sub < change.events.size(); ++sub) {
            TRY(copy_event(change.events[sub],
                           {.main = change.revision, .sub = static_cast<std::int64_t>(sub)}));
          }
          return true;
        }));
    if (reached.revision != plan_.revision) {
      return fail("the backups changed while they were read, and now end at revision {}. Try again",
                  reached.revision);
    }
    return {};
  }

  // Every bucket but `meta`.
  Result<> finish_buckets(Strings& notes) {
    TRY(out_.end_bucket(store::bucket::key));
    for (const auto& [name, header] : base_.buckets()) {
      if (name != store::bucket::key && name != store::bucket::lease && name != store::bucket::meta) {
        TRY(out_.put_bucket(name, TRY(base_.read_all(name))));
      }
    }
    const bool foreign = plan_.chain.identity.database.empty() && !plan_.chain.segments.empty();
    const std::chrono::seconds fallback = foreign ? foreign_lease_ttl : ended_lease_ttl;
    store::Records leases = TRY(base_.read_all(store::bucket::lease));
    std::int64_t guessed = 0;
    for (const std::int64_t id : held_leases_) {
      if (const auto ttl = plan_.lease_ttls.find(id); ttl != plan_.lease_ttls.end()) {
        store::add_lease(leases, id, ttl->second);
      } else if (store::add_lease(leases, id, fallback.count())) {
        ++guessed;
      }
    }
    if (guessed > 0) {
      notes.push_back(fmt::format("{} whose TTL is in no backup got one of {}", count_of(guessed, "lease"),
                                  format_duration(fallback)));
    }
    return out_.put_bucket(store::bucket::lease, leases);
  }

 private:
  Result<> copy_event(const Event& event, const store::Revision& revision) {
    const auto last = plan_.changed.find(event.item.key);
    if (event.deleted || last == plan_.changed.end() || last->second.revision != revision.main ||
        last->second.sub != revision.sub) {
      return {};
    }
    if (event.item.lease != 0) {
      held_leases_.insert(event.item.lease);
    }
    if (!event.encoded.empty()) {
      return add(revision, event.encoded);
    }
    return add(revision, store::encode(event.item));
  }

  Result<> add(const store::Revision& revision, std::string_view encoded) {
    workshop_.progress("Writing the database",
                       static_cast<std::uint64_t>(revision.main - first_revision(revision)),
                       static_cast<std::uint64_t>(plan_.revision - first_revision(revision)));
    return out_.add(store::encode(revision), encoded);
  }

  std::int64_t first_revision(const store::Revision& current) {
    if (first_revision_ == 0) {
      first_revision_ = current.main;
    }
    return first_revision_;
  }

  const Plan& plan_;
  const store::BoltReader& base_;
  store::BoltWriter& out_;
  const Workshop& workshop_;
  std::set<std::int64_t> held_leases_;
  std::int64_t first_revision_ = 0;
};

// With no changes the snapshot is written once, where it is wanted, and only its `meta` bucket is replaced.
Result<Merged> merge_once(Source& source, const Plan& plan, const Path& db_file,
                          std::optional<std::int64_t> resume_at, const Workshop& workshop) {
  const Full& full = plan.chain.full;
  const store::BoltReader base =
      TRY(plan.rewrites() ? unpack_to_scratch(source, full, workshop)
                          : unpack(source, full, db_file, store::Durability::durable, workshop));
  const auto blame = [&]<class T>(Result<T> result) {
    return !result && store::is_damage(result.error()) ? during(full.name + " is damaged", std::move(result))
                                                       : std::move(result);
  };
  const store::DatabaseSummary summary = TRY(blame(store::summarize(base)));
  if (summary.revision != full.revision) {
    return store::damage("{} holds revision {}, not {}", full.name, summary.revision, full.revision);
  }
  if (plan.revision < summary.compacted) {
    return fail("revision {} is in no backup: {} has no history before revision {}", plan.revision, full.name,
                summary.compacted);
  }

  Merged merged{.full = full,
                .revision = std::max(plan.revision, resume_at.value_or(0)),
                .cluster_version = summary.cluster_version};
  store::Records meta = TRY(base.read_all(store::bucket::meta));
  if (merged.revision > plan.revision || plan.revision > full.revision) {
    store::mark_compacted(meta, merged.revision);
  }
  if (!plan.rewrites()) {
    TRY(blame(store::check_database(base)));
  }
  auto out = TRY(plan.rewrites() ? store::BoltWriter::create(db_file, store::Durability::durable)
                                 : store::BoltWriter::amend(db_file, store::Durability::durable));
  if (plan.rewrites()) {
    Rewrite rewrite(plan, base, out, workshop);
    TRY(blame(rewrite.copy_snapshot()));
    TRY(rewrite.copy_changes(source));
    TRY(rewrite.finish_buckets(merged.notes));
  }
  TRY(out.put_bucket(store::bucket::meta, meta));
  TRY(out.finish());
  return merged;
}

}  // namespace

Result<Merged> merge(Source& source, const Plan& plan, const Path& db_file,
                     std::optional<std::int64_t> resume_at, const Workshop& workshop) {
  auto merged = merge_once(source, plan, db_file, resume_at, workshop);
  if (merged || !store::is_damage(merged.error())) {
    return merged;
  }
  const std::string problem = merged.error().message;
  std::int64_t reachable = plan.other_chains;
  for (const Chain& spare : plan.spares) {
    const auto other = survey(source, spare, {.revision = plan.revision}, workshop);
    if (other && other->revision != plan.revision) {
      reachable = std::max(reachable, other->revision);
      continue;
    }
    merged =
        other ? merge_once(source, *other, db_file, resume_at, workshop) : std::unexpected(other.error());
    if (merged) {
      merged->notes.push_back(
          fmt::format("{}. The snapshot of {} was used instead, so users and roles are as of then", problem,
                      format_time(spare.full.time)));
    }
    // A later snapshot may no longer have that revision in its history.
    if (merged || (!store::is_damage(merged.error()) && spare.full.revision <= plan.revision)) {
      return merged;
    }
  }
  if (reachable == 0) {
    return store::damage("{}", problem);
  }
  return store::damage("{0}. The latest point that does without it is revision {1}: give --revision {1}",
                       problem, reachable);
}

Result<Merged> export_snapshot(Source& source, const Plan& plan, const Path& file, const Workshop& workshop) {
  AtomicFile out = TRY(AtomicFile::create(file));
  const Path unnamed = fmt::format("/proc/self/fd/{}", out.fd());
  Merged merged = TRY(merge(source, plan, unnamed, std::nullopt, workshop));

  const Fd db = TRY(open_file(unnamed, O_RDWR));
  const Handle<EVP_MD_CTX, EVP_MD_CTX_free> hash(EVP_MD_CTX_new());
  EVP_DigestInit_ex(hash.get(), EVP_sha256(), nullptr);
  std::string buffer(256 * KiB, '\0');
  while (const std::size_t count = TRY(read_some(db.get(), buffer))) {
    EVP_DigestUpdate(hash.get(), buffer.data(), count);
  }
  unsigned size = 0;
  if (EVP_DigestFinal_ex(hash.get(), reinterpret_cast<unsigned char*>(buffer.data()), &size) != 1) {
    return fail("OpenSSL cannot compute SHA-256");
  }
  TRY(write_all(db.get(), {buffer.data(), size}));
  TRY(out.commit());
  return merged;
}

}  // namespace etcd_agent::backup
