#include "../full.hpp"
#include "delta.hpp"
#include "etcd_agent/backup/gardener.hpp"
#include "layout.hpp"

namespace etcd_agent::backup {
namespace gardener {
namespace {

// A delta is held whole, as its hash comes last. Gardener closes one at 10 MiB by default.
constexpr std::uint64_t max_delta_bytes = 2 * GiB;
constexpr std::size_t hash_bytes = 32;
constexpr int max_folder_depth = 4;

Result<> list_objects(const Path& root, const Path& folder, int depth, std::vector<StoredFile>& files) {
  for (const auto& path : TRY(list_directory(root / folder))) {
    std::error_code not_a_file;
    const auto bytes = std::filesystem::file_size(path, not_a_file);
    if (!not_a_file) {
      files.push_back({folder / path.filename(), bytes});
    } else if (depth > 0 && not_a_file == std::errc::is_a_directory) {
      const auto listed = list_objects(root, folder / path.filename(), depth - 1, files);
      if (!listed && listed.error().number != EACCES) return listed;  // lost+found
    }
  }
  return {};
}

Result<> read_object(const Path& path, const ByteSink& sink) {
  const auto name = parse_object_name(path);
  if (!name) return fail("it is not named as Gardener's backups are");
  const Fd file = TRY(open_file(path, O_RDONLY | O_NONBLOCK));
  return decompress(file.get(), name->codec, sink);
}

Result<std::string> checked_delta(const Path& path) {
  std::string content;
  TRY(read_object(path, [&](std::string_view bytes) -> Result<> {
    if (content.size() + bytes.size() > max_delta_bytes) {
      return fail("it holds more than the limit of {}", format_size(max_delta_bytes));
    }
    content += bytes;
    return {};
  }));
  if (content.size() < hash_bytes) return fail("it is cut short");
  const auto json_bytes = content.size() - hash_bytes;
  std::array<char, hash_bytes> hash{};
  ::EVP_Digest(content.data(), json_bytes, reinterpret_cast<unsigned char*>(hash.data()), nullptr,
               ::EVP_sha256(), nullptr);
  if (!content.ends_with({hash.data(), hash.size()})) return fail("its SHA-256 does not match");
  content.resize(json_bytes);
  return content;
}

}  // namespace
}  // namespace gardener

Result<std::vector<Chain>> GardenerStore::chains() {
  std::vector<StoredFile> files;
  TRY(gardener::list_objects(directory_, {}, gardener::max_folder_depth, files));
  return during(describe(), gardener_chains(files));
}

Result<void> GardenerStore::read_full(const Full& full, const ByteSink& sink) {
  SnapshotHash hash;
  Result<> taken;  // kept apart, since the sink's error is not damage
  const auto read = gardener::read_object(directory_ / full.name, [&](std::string_view bytes) {
    hash.add(bytes);
    return taken = sink(bytes);
  });
  TRY(taken);
  return during(full.name + " is damaged", read ? hash.check() : read);
}

Result<void> GardenerStore::read_segment(const Segment& segment, std::int64_t after,
                                         const ChangeVisitor& visit) {
  const std::string damaged = segment.name + " is damaged";
  const auto json = TRY(during(damaged, gardener::checked_delta(directory_ / segment.name)));
  Result<> visited;
  TRY(during(damaged, gardener::parse_delta(json, [&](const Change& change) -> Result<bool> {
               if (change.revision <= after) return true;
               const auto more = visit(change);
               if (!more) visited = std::unexpected(more.error());
               return more.value_or(false);
             })));
  return visited;
}

}  // namespace etcd_agent::backup
