#include "rclone.hpp"

#include <unistd.h>

#include "etcd_agent/base/files.hpp"

namespace etcd_agent::offsite {
namespace {

constexpr std::uint64_t slowest_rate = 32 * KiB;
// Above this many files, listing their folders takes fewer requests than asking for each.
constexpr std::size_t few_files = 16;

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

}  // namespace

Variables store_at(const config::RemoteName& target) {
  Variables variables;
  define_remote(variables, store_remote, {{"type", "alias"}, {"remote", target.text()}});
  return variables;
}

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

Result<Rclone> Rclone::find(const config::Config& config, const config::RemoteName& name) {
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
  return Rclone(std::move(settings), std::move(connection));
}

// rclone gives up on a connection that is silent for offsite.timeout. This is for one that only trickles.
Duration Rclone::time_allowed(const Files& files) const {
  const auto rate = settings_.bandwidth == 0 ? slowest_rate : std::min(slowest_rate, settings_.bandwidth / 2);
  return 2 * settings_.timeout + std::chrono::seconds(files.size() + total_bytes(files) / rate);
}

host::Command Rclone::command_for(const Call& call) const {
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

Result<host::Finished> Rclone::run(const Call& call) const {
  std::string names;
  for (const auto& file : call.files) names += file.name + '\n';
  return host::run(command_for(call), time_allowed(call.files), names);
}

Error Rclone::failure(std::string_view action, const host::Finished& finished) const {
  std::string cause = last_words(finished.errors, connection_.secrets);
  if (finished.timed_out) cause = "it did not answer in time. Check the network, or raise offsite.timeout";
  if (cause.empty()) cause = "rclone " + finished.exit.text();
  return {fmt::format("cannot {} {}: {}{}", action, connection_.shown.shown(), cause, next_step(cause))};
}

Result<std::string> Rclone::output_of(std::string_view action, const Call& call) const {
  auto finished = TRY(run(call));
  if (finished.timed_out || !finished.exit.ok()) return std::unexpected(failure(action, finished));
  return std::move(finished.output);
}

Result<std::string> Rclone::obscure(const std::string& password) {
  host::Command command{.arguments = {settings_.rclone, "obscure", "-"}};
  command.inherit_environment = false;
  const std::string output = TRY(host::output_of(command, 1min, password + '\n'));
  return connection_.secrets.emplace_back(trim(output));
}

}  // namespace etcd_agent::offsite
