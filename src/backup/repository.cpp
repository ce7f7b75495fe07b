#include "etcd_agent/backup/repository.hpp"

#include <algorithm>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/text.hpp"
#include "full.hpp"
#include "names.hpp"
#include "segment.hpp"

namespace etcd_agent::backup {

JSON_FIELDS(Proof, full, revision, time)
JSON_FIELDS(Pin, label, full)

namespace {

constexpr int note_format = 1;
constexpr int max_prefix_depth = 2;
constexpr std::string_view proof_file = "proof.json";
constexpr std::string_view pins_directory = "pins";

Result<> list_timeline(const Path& root, const Path& timeline, std::vector<StoredFile>& files) {
  // A segment that is closed during the listing can be seen under neither name, so look until two agree.
  auto paths = TRY(list_directory(root / timeline));
  for (int attempt = 0; attempt < 5; ++attempt) {
    std::vector<StoredFile> found;
    for (const auto& path : paths) {
      std::error_code not_a_file;
      const auto bytes = std::filesystem::file_size(path, not_a_file);
      if (!not_a_file) found.push_back({timeline / path.filename(), bytes});
    }
    auto again = TRY(list_directory(root / timeline));
    if (again == paths || attempt == 4) {
      files.insert(files.end(), found.begin(), found.end());
      break;
    }
    paths = std::move(again);
  }
  return {};
}

Result<> list_stored(const Path& root, const Path& prefix, int depth, std::vector<StoredFile>& files) {
  for (const auto& path : TRY(list_directory(root / prefix))) {
    std::error_code unknown;
    if (!std::filesystem::is_directory(path, unknown)) continue;
    if (parse_timeline_name(path.filename().native())) {
      TRY(list_timeline(root, prefix / path.filename(), files));
    } else if (depth > 0) {
      const auto listed = list_stored(root, prefix / path.filename(), depth - 1, files);
      if (!listed && listed.error().number != EACCES) return listed;  // lost+found
    }
  }
  return {};
}

// Damage is left for a reader to report.
void measure_open_segment(const Path& directory, Segment& segment) {
  const auto file = open_segment(directory, segment);
  if (!file) return;
  std::ignore =
      for_each_block(BlockReader(file->get(), timeline_tag(segment.name)), segment, [&](const Block& block) {
        segment.last_revision = block.label.last;
        segment.last_time = block.label.time;
        return Result<bool>(true);
      });
}

Result<std::vector<Timeline>> find_timelines(const Path& directory, int depth) {
  std::vector<StoredFile> files;
  TRY(list_stored(directory, {}, depth, files));
  auto timelines = group_by_timeline(files);
  for (auto& timeline : timelines) {
    for (auto& segment : timeline.segments) {
      if (segment.open) measure_open_segment(directory, segment);
    }
  }
  return timelines;
}

Result<Path> pin_path(const Path& directory, const std::string& label) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
  };
  if (label.empty() || label.size() > 100 || !std::ranges::all_of(label, allowed)) {
    return fail("\"{}\" cannot label a pin: use letters, digits, \".\", \"-\" and \"_\"", one_line(label));
  }
  return directory / pins_directory / (label + ".json");
}

// Nothing if the segment has no revision above `after`.
Result<std::optional<Segment>> copy_segment(const Path& directory, const Segment& segment, std::int64_t after,
                                            const Path& target) {
  const Fd file = TRY(open_segment(directory, segment));
  BlockReader reader(file.get(), timeline_tag(segment.name));
  auto output = TRY(AtomicFile::create(target / "changes"));
  Segment copy;
  TRY(during("cannot copy " + segment.name,
             for_each_block(reader, segment, [&](const Block& block) -> Result<bool> {
               if (block.label.last <= after) return true;
               TRY(reader.unpack(block));
               TRY(output.write(TRY(reader.stored(block))));
               if (copy.stored_bytes == 0) copy.first_revision = block.label.first;
               copy.last_revision = block.label.last;
               copy.last_time = block.label.time;
               copy.stored_bytes += block.end() - block.offset;
               return true;
             })));
  if (copy.stored_bytes == 0) return std::nullopt;
  TRY(output.commit_as(target / segment_file_name(copy)));
  copy.name = target.filename() / segment_file_name(copy);
  return copy;
}

}  // namespace

Result<std::vector<Timeline>> own_timelines(const Path& directory) { return find_timelines(directory, 0); }

Result<std::vector<Timeline>> Repository::timelines() const {
  return find_timelines(directory_, max_prefix_depth);
}

Result<std::vector<Chain>> Repository::chains() { return chains_of(TRY(timelines())); }

Result<std::vector<Headless>> Repository::headless() { return headless_of(TRY(timelines())); }

Result<void> Repository::read_full(const Full& full, const ByteSink& sink) {
  return stream_full(directory_, full, sink);
}

Result<void> Repository::read_segment(const Segment& segment, std::int64_t after,
                                      const ChangeVisitor& visit) {
  const Fd file = TRY(open_segment(directory_, segment));
  BlockReader reader(file.get(), timeline_tag(segment.name));
  Result<> visited;  // kept apart, since the visitor's error is not damage
  const ChangeVisitor guarded = [&](const Change& change) -> Result<bool> {
    const auto more = visit(change);
    if (!more) visited = std::unexpected(more.error());
    return more.value_or(false);
  };
  TRY(during(segment.name + " is damaged",
             for_each_block(reader, segment, [&](const Block& block) -> Result<bool> {
               if (block.label.last <= after) return true;
               return decode_changes(block.label, TRY(reader.unpack(block)), after, guarded);
             })));
  return visited;
}

Result<void> Repository::pin(const std::string& label, const Full& full) const {
  const auto path = TRY(pin_path(directory_, label));
  if (!is_present(directory_ / full.name))
    return fail("cannot pin {}: it is not in {}", full.name, directory_);
  TRY(make_directories(path.parent_path(), 0700));
  return save_document(path, note_format, Pin{label, full.name});
}

Result<void> Repository::unpin(const std::string& label) const {
  return remove_file(TRY(pin_path(directory_, label)));
}

Result<std::vector<Pin>> Repository::pins() const {
  std::vector<Pin> all;
  for (const auto& path : TRY(list_directory(directory_ / pins_directory))) {
    if (path.extension() != ".json") continue;
    if (auto found = TRY(load_document<Pin>(path, note_format))) all.push_back(std::move(*found));
  }
  return all;
}

Result<void> Repository::record_proof(const Proof& proof) const {
  return save_document(directory_ / proof_file, note_format, proof);
}

std::optional<Proof> Repository::proof() const {
  return load_document<Proof>(directory_ / proof_file, note_format).value_or(std::nullopt);
}

Result<std::vector<Segment>> Repository::copy_changes(const Timeline& timeline, std::int64_t after,
                                                      const std::filesystem::path& destination) const {
  std::vector<Segment> copies;
  for (const auto& segment : timeline.segments) {
    if (segment.last_revision <= after) continue;
    TRY(make_directories(destination / timeline.name, 0700));
    if (auto copy = TRY(copy_segment(directory_, segment, after, destination / timeline.name))) {
      after = copy->last_revision;
      copies.push_back(std::move(*copy));
    }
  }
  return copies;
}

}  // namespace etcd_agent::backup
