#include "remote.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "etcd_agent/base/files.hpp"

namespace etcd_agent::offsite {
namespace {

// The names that the remote, and the same through rclone's crypt, have in arguments.
constexpr std::string_view store_remote = "etcdagent";
constexpr std::string_view crypt_remote = "etcdagentcrypt";

constexpr int directory_not_found = 3;  // rclone's exit code
constexpr std::size_t max_listing_bytes = 256 * MiB;
constexpr std::size_t max_passphrase_bytes = 4 * KiB;
constexpr std::uint64_t slowest_rate = 32 * KiB;
// Above this many files, listing their folders takes fewer requests than asking for each.
constexpr std::size_t few_files = 16;

std::string place_in(std::string_view remote, std::string_view path = {}) {
  return fmt::format("{}:{}", remote, path);
}

Variables store_at(const config::RemoteName& target) {
  Variables variables;
  define_remote(variables, store_remote, {{"type", "alias"}, {"remote", target.text()}});
  return variables;
}

Result<std::string> read_passphrase(const Path& file) {
  if (file.empty()) return std::string();
  const std::string text = TRY(during("offsite.passphrase_file", read_file(file, max_passphrase_bytes)));
  const std::string_view passphrase = trim(without_bom(text));
  if (passphrase.empty() || passphrase.find_first_of(std::string_view("\r\n\0", 3)) != passphrase.npos) {
    return fail("offsite.passphrase_file: {} must hold one line of text, the passphrase", file);
  }
  return std::string(passphrase);
}

std::string_view next_step(std::string_view message) {
  const auto says = [&](std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(phrases, [&](std::string_view phrase) { return message.contains(phrase); });
  };
  if (says({"didn't find section"}))
    return ". Set offsite.provider, or define the remote in offsite.rclone_config";
  if (says({"x509"})) return ". If the store has a private CA, name it in offsite.ca_file";
  if (says({"code: 403", "Code: 403", "Forbidden", "Authorization", "Authentication", "AccessDenied"})) {
    return ". Check the credentials, what they allow, and this host's clock";
  }
  return "";
}

Result<Files> parse_listing(std::string_view text) {
  Files files;
  for (const auto line : lines(text)) {
    const auto separator = line.find(';');
    const auto bytes = parse_integer(line.substr(0, separator));
    if (separator == line.npos || !bytes) return fail("rclone gave a listing that is not one");
    const auto name = line.substr(separator + 1);
    // A store allows names that would lead out of the directory they are fetched to.
    if (name.starts_with('/') || contains(split(name, '/'), "..")) continue;
    files.push_back({std::string(name), static_cast<std::uint64_t>(std::max<std::int64_t>(*bytes, 0))});
  }
  return files;
}

}  // namespace

std::uint64_t total_bytes(const Files& files) {
  std::uint64_t total = 0;
  for (const auto& file : files) total += file.bytes;
  return total;
}

std::string last_words(std::string_view log, const Strings& secrets) {
  std::string hidden(log);
  for (const auto& text : secrets) hidden = replace_all(std::move(hidden), text, "***");
  constexpr std::string_view stamp = "2027/01/02 15:04:05 ";
  std::string message;
  for (auto line : lines(hidden)) {
    if (line.size() > stamp.size() && line[4] == '/' && line[7] == '/' && line[13] == ':') {
      message.clear();
      line.remove_prefix(stamp.size());
    }
    message += fmt::format("{}{}", message.empty() ? "" : " ", trim(line));
  }
  for (const std::string_view preamble : {"last error was: ", "error in ListJSON: "}) {
    if (const auto at = message.find(preamble); at != message.npos) message.erase(0, at + preamble.size());
  }
  return one_line(replace_all(message, ", request id: , host id:", "").substr(0, 500));
}

Result<Remote> Remote::open(const config::Config& config, const config::RemoteName& name) {
  auto settings = config.offsite;
  const auto program = host::find_program(settings.rclone);
  if (!program || ::access(program->c_str(), X_OK) != 0) {
    return fail("{} needs rclone, and {} was not found. Install the rclone package", name.shown(),
                settings.rclone);
  }
  settings.rclone = *program;
  for (const auto& [key, file] : {std::pair("offsite.ca_file", settings.ca_file),
                                  std::pair("offsite.rclone_config", settings.rclone_config)}) {
    if (!file.empty()) TRY(during(key, open_file(file, O_RDONLY | O_NONBLOCK)));
  }
  auto connection = TRY(set_up(config, name, own_environment()));
  auto passphrase = TRY(read_passphrase(settings.passphrase_file));
  return Remote(std::move(settings), std::move(connection), std::move(passphrase));
}

std::string Remote::fingerprint() const {
  std::string all = connection_.target.text() + '\n' + passphrase_;
  for (const auto& [name, value] : connection_.environment) {
    if (name.starts_with("RCLONE_CONFIG")) all += fmt::format("\n{}={}", name, value);
  }
  // Short, so that it is no test for a guessed secret.
  return fmt::format("{} {:04x}", describe(), std::hash<std::string>{}(all) & 0xffffU);
}

// rclone gives up on a connection that is silent for offsite.timeout. This is for one that only trickles.
Duration Remote::time_allowed(const Files& files) const {
  const auto rate = settings_.bandwidth == 0 ? slowest_rate : std::min(slowest_rate, settings_.bandwidth / 2);
  return 2 * settings_.timeout + std::chrono::seconds(files.size() + total_bytes(files) / rate);
}

host::Command Remote::command_for(const Call& call) const {
  host::Command command{.arguments = {settings_.rclone}, .environment = call.environment};
  command.inherit_environment = false;
  command.environment.merge(store_at(connection_.target));
  command.environment.insert(connection_.environment.begin(), connection_.environment.end());

  auto& arguments = command.arguments;
  arguments.insert(arguments.end(), call.arguments.begin(), call.arguments.end());
  arguments.insert(arguments.end(), {"--log-level=ERROR", "--ask-password=false", "--retries=1",
                                     "--low-level-retries=3", "--transfers=8", "--multi-thread-streams=0",
                                     fmt::format("--contimeout={}ms", settings_.timeout.count()),
                                     fmt::format("--timeout={}ms", settings_.timeout.count())});
  if (call.names_files) {
    arguments.emplace_back("--files-from-raw=-");
    if (call.files.size() <= few_files) arguments.emplace_back("--no-traverse");
  }
  if (settings_.bandwidth != 0 && !call.files.empty()) {
    arguments.push_back(fmt::format("--bwlimit={}B", settings_.bandwidth));
  }
  return command;
}

Result<host::Finished> Remote::run(const Call& call) const {
  std::string names;
  for (const auto& file : call.files) names += file.name + '\n';
  return host::run(command_for(call), time_allowed(call.files), names);
}

Error Remote::failure(std::string_view action, const host::Finished& finished) const {
  std::string cause = last_words(finished.errors, connection_.secrets);
  if (finished.timed_out) cause = "it did not answer in time. Check the network, or raise offsite.timeout";
  if (cause.empty()) cause = "rclone " + finished.exit.text();
  return {fmt::format("cannot {} {}: {}{}", action, describe(), cause, next_step(cause))};
}

Result<std::string> Remote::output_of(std::string_view action, const Call& call) const {
  auto finished = TRY(run(call));
  if (finished.timed_out || !finished.exit.ok()) return std::unexpected(failure(action, finished));
  return std::move(finished.output);
}

// On a filesystem the first folder of a relative path plays the bucket's part. A full path must exist
// whole, or an unmounted share would pass for an empty one.
bool Remote::bucket_exists() const {
  auto bucket = connection_.target;
  const auto slash = bucket.path.find('/');
  if (connection_.object_store || slash == 0 || slash == std::string::npos) return false;
  bucket.path.resize(slash);
  return output_of("list", {.arguments = {"lsf", place_in(store_remote)}, .environment = store_at(bucket)})
      .has_value();
}

Result<Files> Remote::list() const {
  const Fd output(::memfd_create("listing", MFD_CLOEXEC));
  if (!output) return fail_errno("cannot make a memory file");
  auto command = command_for({.arguments = {"lsf", place_in(store_remote), "--recursive", "--files-only",
                                            "--fast-list", "--format=sp"}});
  command.output = output.get();
  auto rclone = TRY(host::CapturedChild::spawn(command));
  // A long listing has time for as long as it grows.
  const auto size = [&] { return static_cast<std::size_t>(::lseek(output.get(), 0, SEEK_CUR)); };
  for (std::size_t seen = 0; !wait_readable(rclone.child().fd(), now() + time_allowed({}));) {
    if (std::exchange(seen, size()) == size() || seen > max_listing_bytes) break;
  }
  const auto finished = rclone.finish(now());
  if (size() > max_listing_bytes) {
    return fail("the listing of {} is larger than {}. Give the backups a prefix of their own", describe(),
                format_size(max_listing_bytes));
  }
  if (finished.exit.code == directory_not_found) {
    if (bucket_exists()) return Files{};
    return fail("cannot list {}: there is no such bucket or directory. Create it, or correct the name",
                describe());
  }
  if (finished.timed_out || !finished.exit.ok()) return std::unexpected(failure("list", finished));
  std::string text(size(), '\0');
  if (::pread(output.get(), text.data(), text.size(), 0) != std::ssize(text)) {
    return fail_errno("cannot read rclone's output");
  }
  return during("cannot list " + describe(), parse_listing(text));
}

Result<bool> Remote::is_object_store() const {
  if (connection_.object_store || connection_.target.name.empty()) return connection_.object_store;
  const auto features =
      TRY(output_of("reach", {.arguments = {"backend", "features", place_in(store_remote)}}));
  return features.contains("\"BucketBased\": true");
}

// Names stay plain: they hold no keys, and with hidden ones a wrong passphrase would list an empty remote.
Result<Variables> Remote::crypt_over(const std::string& place) {
  if (obscured_passphrase_.empty()) {
    host::Command command{.arguments = {settings_.rclone, "obscure", "-"}};
    command.inherit_environment = false;
    const std::string output = TRY(host::output_of(command, 1min, passphrase_ + '\n'));
    obscured_passphrase_ = trim(output);
    connection_.secrets.push_back(obscured_passphrase_);
  }
  Variables variables;
  define_remote(variables, crypt_remote,
                {{"type", "crypt"},
                 {"remote", place},
                 {"filename_encryption", "off"},
                 {"password", obscured_passphrase_}});
  return variables;
}

Result<> Remote::upload(const Path& directory, const Files& files, const std::string& prefix,
                        bool object_store) {
  const auto remote = encrypts() ? crypt_remote : store_remote;
  const auto environment = encrypts() ? TRY(crypt_over(place_in(store_remote))) : Variables{};
  // Too deep for any reader to take it for a repository.
  const std::string incoming = fmt::format(".incoming/{}/{}", prefix, directory.filename());
  const auto copy_to = place_in(remote, object_store ? prefix : incoming);
  TRY(output_of("write to", {.arguments = {"copy", directory, copy_to, "--copy-links", "--no-check-dest"},
                             .files = files,
                             .environment = environment}));
  if (object_store) return {};
  TRY(output_of("write to", {.arguments = {"move", copy_to, place_in(remote, prefix), "--no-check-dest"},
                             .files = files,
                             .names_files = true,
                             .environment = environment}));
  // What an interrupted upload left. The next one tries again.
  std::ignore = run({.arguments = {"purge", place_in(store_remote, incoming)}});
  return {};
}

Result<> Remote::download(const Files& files, const Path& directory) const {
  const auto finished = TRY(run({.arguments = {"copy", place_in(store_remote), directory, "--no-check-dest",
                                               // Our own checksums say whether an object is damaged.
                                               "--ignore-checksum", "--local-no-set-modtime"},
                                 .files = files,
                                 .names_files = true}));
  if (finished.timed_out || !finished.exit.ok()) return std::unexpected(failure("read from", finished));
  // rclone passes over a missing object in silence.
  for (const auto& file : files) {
    if (!is_present(directory / file.name)) {
      return fail("{} has vanished from {} since it was listed. Try again", file.name, describe());
    }
  }
  return {};
}

Result<> Remote::decrypt(const Path& from, const Files& files, const Path& to) {
  const auto finished = TRY(run({.arguments = {"copy", place_in(crypt_remote), to, "--no-check-dest"},
                                 .files = files,
                                 .environment = TRY(crypt_over(from))}));
  if (finished.timed_out || finished.exit.signal != 0 || finished.errors.contains("no space left")) {
    return std::unexpected(failure("decrypt files from", finished));
  }
  return {};
}

Result<> Remote::remove(const Files& files) const {
  if (files.empty()) return {};
  Files names = files;
  for (auto& file : names) file.bytes = 0;
  TRY(output_of("delete from",
                {.arguments = {"delete", place_in(store_remote)}, .files = names, .names_files = true}));
  return {};
}

}  // namespace etcd_agent::offsite
