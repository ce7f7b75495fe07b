#include "remote_source.hpp"

#include "encryption.hpp"
#include "etcd_agent/backup/gardener.hpp"
#include "etcd_agent/base/files.hpp"

namespace etcd_agent::offsite {

Result<> RemoteSource::bring(Files files) {
  std::erase_if(files, [&](const backup::StoredFile& file) { return fetched_.contains(file.name); });
  if (files.empty()) return {};
  // A reader goes on to other files after an error. It should neither wait for each, nor settle for an older
  // backup because the store was away for a moment.
  if (outage_) return std::unexpected(*outage_);
  if (!workspace_) {
    workspace_.emplace(TRY(Workspace::create(site_)));
    if (format_ == Format::gardener) {
      on_disk_ = std::make_unique<backup::GardenerStore>(directory());
    } else {
      on_disk_ = std::make_unique<backup::Repository>(directory());
    }
  }
  if (auto brought = fetch(remote_, files, format_ == Format::encrypted, directory()); !brought) {
    outage_ = brought.error();
    return brought;
  }
  for (const auto& file : files) fetched_.insert(file.name);
  return {};
}

// Only one full snapshot is on disk at a time.
Result<> RemoteSource::make_way_for(const backup::Full& full) {
  const std::string held = std::exchange(held_full_, full.name);
  if (held == full.name || fetched_.erase(held) == 0) return {};
  return remove_file(directory() / held);
}

Result<> RemoteSource::check_decrypted(const std::string& name) const {
  if (!is_present(directory() / name)) return fail("{} is damaged: it does not decrypt", name);
  return {};
}

Result<> RemoteSource::prefetch(const backup::Chain& chain, std::int64_t up_to) {
  TRY(make_way_for(chain.full));
  Files files{{chain.full.name, chain.full.stored_bytes}};
  for (const auto& segment : chain.segments) {
    if (segment.first_revision <= up_to) files.push_back({segment.name, segment.stored_bytes});
  }
  return bring(std::move(files));
}

Result<> RemoteSource::read_full(const backup::Full& full, const backup::ByteSink& sink) {
  TRY(make_way_for(full));
  TRY(bring({{full.name, full.stored_bytes}}));
  TRY(check_decrypted(full.name));
  return on_disk_->read_full(full, sink);
}

Result<> RemoteSource::read_segment(const backup::Segment& segment, std::int64_t after,
                                    const backup::ChangeVisitor& visit) {
  if (!fetched_.contains(segment.name)) {
    // Those that follow are likely to be read next.
    Files files{{segment.name, segment.stored_bytes}};
    for (const auto& chain : chains_) {
      auto next = std::ranges::find(chain.segments, segment.name, &backup::Segment::name);
      if (next == chain.segments.end()) continue;
      while (++next != chain.segments.end()) files.push_back({next->name, next->stored_bytes});
      break;
    }
    TRY(bring(std::move(files)));
  }
  TRY(check_decrypted(segment.name));
  return on_disk_->read_segment(segment, after, visit);
}

}  // namespace etcd_agent::offsite
