#include <cctype>

#include "etcd_agent/base/files.hpp"
#include "tables.hpp"

namespace etcd_agent::config {
namespace {

void read_remote(Reader& in, Config& config) {
  const std::string key = "backup.remote";
  std::string typed;
  in.read(key, typed);
  const std::string text(trim(typed));
  if (text.empty()) return;

  auto& remote = config.offsite.remote;
  if (text.starts_with('/')) {
    Path directory;
    in.read(key, directory);
    reject_on_volume(in, config, key, directory);
    if (is_within(directory, config.backup.dir) || is_within(config.backup.dir, directory)) {
      in.reject(key, "overlaps backup.dir. Choose a directory on another disk");
    }
    remote = RemoteName{.path = directory};
    return;
  }
  remote = parse_remote(text);
  if (!remote || one_line(text) != text) {
    in.reject(key, "must be a remote such as \"offsite:bucket/site-1\", or a full path");
  } else if (remote->path.starts_with("//")) {
    in.reject(key,
              "is a URL. Write \"offsite:BUCKET/PREFIX\", and set offsite.provider and offsite.endpoint");
  }
}

void check_provider(Reader& in, const Offsite& offsite) {
  if (offsite.provider != Offsite::Provider::rclone) {
    if (offsite.remote && (offsite.remote->name.empty() || offsite.remote->name.starts_with(':'))) {
      in.reject("offsite.provider", "needs a backup.remote of the form \"offsite:BUCKET/PREFIX\"");
    }
    return;
  }
  const std::string problem =
      "has no effect without offsite.provider. Set that, or use rclone's configuration";
  for (const std::string key : {"offsite.endpoint", "offsite.region", "offsite.credentials"}) {
    if (in.has(key)) in.reject(key, problem);
  }
  for (const auto& [name, value] : offsite.options) in.reject("offsite.options." + name, problem);
}

}  // namespace

std::optional<RemoteName> parse_remote(std::string_view text) {
  const std::size_t first = text.starts_with(':') ? 1 : 0;
  const auto name_end = text.find_first_of(",:", first);
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-. +@").contains(static_cast<char>(c));
  };
  if (name_end == text.npos || name_end == first ||
      !std::ranges::all_of(text.substr(first, name_end - first), allowed)) {
    return std::nullopt;
  }
  char quote = 0;
  for (auto at = name_end; at < text.size(); ++at) {
    if (quote != 0) {
      if (text[at] == quote) quote = 0;
    } else if (text[at] == '"' || text[at] == '\'') {
      quote = text[at];
    } else if (text[at] == ':') {
      return RemoteName{.name = std::string(text.substr(0, name_end)),
                        .options = std::string(text.substr(name_end, at - name_end)),
                        .path = std::string(text.substr(at + 1))};
    }
  }
  return std::nullopt;
}

void read_offsite(Reader& in, Config& config) {
  Offsite& offsite = config.offsite;
  read_remote(in, config);

  in.choose("offsite.provider", offsite.provider, {"rclone", "s3", "azure", "gcs", "swift"});
  in.read("offsite.endpoint", offsite.endpoint);
  in.read("offsite.region", offsite.region);
  in.read("offsite.credentials", offsite.credentials);
  in.read("offsite.instance_metadata", offsite.instance_metadata);
  in.read("offsite.options", offsite.options);
  check_provider(in, offsite);

  in.read("offsite.rclone", offsite.rclone);
  in.read("offsite.rclone_config", offsite.rclone_config);
  in.read("offsite.passphrase_file", offsite.passphrase_file);
  in.read("offsite.ca_file", offsite.ca_file);
  in.read("offsite.bandwidth", offsite.bandwidth);
  if (offsite.bandwidth != 0 && offsite.bandwidth < KiB) {
    in.reject("offsite.bandwidth", "must be at least 1KiB (a second), or 0 for no limit");
  }

  in.read_word("offsite.host", offsite.host);
  in.read("offsite.max_lag", offsite.max_lag, Duration(1s));
  in.read("offsite.timeout", offsite.timeout, Duration(1s));
  in.read("offsite.keep", offsite.keep, 1);
  in.read("offsite.min_age", offsite.min_age);
}

}  // namespace etcd_agent::config
