// Backups on a remote, fetched when they are first needed and then read from disk.
#pragma once

#include <memory>
#include <set>

#include "remote.hpp"
#include "workspace.hpp"

namespace etcd_agent::offsite {

class RemoteSource : public backup::Source {
 public:
  enum class Format : std::uint8_t { plain, encrypted, gardener };

  RemoteSource(Remote remote, config::Site site, Format format, std::vector<backup::Chain> chains = {},
               std::vector<backup::Headless> headless = {})
      : remote_(std::move(remote)),
        site_(std::move(site)),
        format_(format),
        chains_(std::move(chains)),
        headless_(std::move(headless)) {}

  [[nodiscard]] std::string describe() const override { return remote_.describe(); }
  Result<std::vector<backup::Chain>> chains() override { return chains_; }
  Result<std::vector<backup::Headless>> headless() override { return headless_; }
  Result<> read_full(const backup::Full& full, const backup::ByteSink& sink) override;
  Result<> read_segment(const backup::Segment& segment, std::int64_t after,
                        const backup::ChangeVisitor& visit) override;
  Result<> prefetch(const backup::Chain& chain, std::int64_t up_to) override;

 private:
  [[nodiscard]] Path directory() const { return workspace_->path() / "files"; }
  Result<> bring(Files files);
  Result<> make_way_for(const backup::Full& full);
  Result<> check_decrypted(const std::string& name) const;

  Remote remote_;
  config::Site site_;
  Format format_;
  std::vector<backup::Chain> chains_;
  std::vector<backup::Headless> headless_;
  std::optional<Workspace> workspace_;
  std::unique_ptr<backup::Source> on_disk_;
  std::set<std::string> fetched_;
  std::string held_full_;
  std::optional<Error> outage_;
};

}  // namespace etcd_agent::offsite
