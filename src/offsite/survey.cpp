#include "etcd_agent/backup/repository.hpp"
#include "etcd_agent/base/files.hpp"
#include "etcd_agent/offsite/mirror.hpp"

namespace etcd_agent::offsite {

Result<Survey> survey(const Path& repository) {
  Survey found;
  const std::hash<std::string> digest;
  for (const auto& timeline : TRY(list_directory(repository))) {
    for (const auto& file : list_directory(timeline).value_or(std::vector<Path>{})) {
      const std::string name = file.filename();
      if (name.starts_with("full_") && name.ends_with(".zst")) {
        found.fulls += digest(file);
        found.timelines.insert(timeline.filename());
      } else if (name.ends_with("_open.zst")) {
        std::error_code closed_meanwhile;
        found.changes += digest(file) + std::filesystem::file_size(file, closed_meanwhile);
      } else if (name.starts_with("changes_") || backup::is_note(file)) {
        found.changes += digest(file);
      }
    }
  }
  return found;
}

}  // namespace etcd_agent::offsite
