// The backup directory. docs/formats.md describes its names and formats.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "etcd_agent/backup/source.hpp"

namespace etcd_agent::backup {

struct StoredFile {
  std::string name;  // "<timeline>/<file>", below any prefix
  std::uint64_t bytes = 0;
};

// One unbroken run of the change stream, and the full snapshots taken along it.
struct Timeline {
  std::string name;
  Identity identity;
  std::int64_t sequence = 0;  // rises with each timeline of one repository
  bool abandoned = false;
  std::vector<Full> fulls;        // by revision
  std::vector<Segment> segments;  // by first revision
  std::int64_t begins = 0;        // etcd's revision when it was begun; 0: not recorded

  // The highest revision that any of its names shows.
  [[nodiscard]] std::int64_t end() const;
};

// These work on names alone, so they serve the listing of a remote too. Names of other shapes are
// ignored, and so are open segments. Files of one timeline under different prefixes are joined.
std::vector<Timeline> timelines_from(const std::vector<StoredFile>& files);
std::vector<Chain> chains_of(const std::vector<Timeline>& timelines);
std::vector<Headless> headless_of(const std::vector<Timeline>& timelines);
// Raft gives a cluster one history, so its members' timelines can be joined. Two controllers' cannot.
bool is_of_cluster(const Timeline& timeline);

// A timeline's notes are files whose names are all they say.
bool is_note(const Path& file);

struct Pin {
  std::string label;
  std::string full;  // Full::name
};

// The last restore drill that succeeded.
struct Proof {
  std::string full;  // Full::name
  std::int64_t revision = 0;
  Time time;
};

// Reading needs no lock and writes nothing. A directory that does not exist has no chains. Timelines are also
// found in subdirectories, so a directory that holds both controllers' repositories reads as one.
class Repository : public Source {
 public:
  explicit Repository(std::filesystem::path directory) : directory_(std::move(directory)) {}

  [[nodiscard]] const std::filesystem::path& directory() const { return directory_; }
  [[nodiscard]] Result<std::vector<Timeline>> timelines() const;

  [[nodiscard]] std::string describe() const override { return directory_.string(); }
  Result<std::vector<Chain>> chains() override;
  Result<std::vector<Headless>> headless() override;
  Result<void> read_full(const Full& full, const ByteSink& sink) override;
  Result<void> read_segment(const Segment& segment, std::int64_t after, const ChangeVisitor& visit) override;

  // Retention keeps a pinned full and every change after it. A label (letters, digits, ".", "-", "_") pins
  // one chain; using it again moves the pin.
  [[nodiscard]] Result<void> pin(const std::string& label, const Full& full) const;
  [[nodiscard]] Result<void> unpin(const std::string& label) const;
  [[nodiscard]] Result<std::vector<Pin>> pins() const;

  // `backup list` shows it.
  [[nodiscard]] Result<void> record_proof(const Proof& proof) const;
  [[nodiscard]] std::optional<Proof> proof() const;

  // Writes the timeline's changes above `after`, open segment included, as closed segments under
  // `destination`/<timeline>/, without recompressing. For a mirror's batches: the first may begin below
  // `after`.
  [[nodiscard]] Result<std::vector<Segment>> copy_changes(const Timeline& timeline, std::int64_t after,
                                                          const std::filesystem::path& destination) const;

 private:
  std::filesystem::path directory_;
};

}  // namespace etcd_agent::backup
