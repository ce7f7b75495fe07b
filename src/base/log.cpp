#include "etcd_agent/base/log.hpp"

#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <syslog.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

#include <array>
#include <map>
#include <mutex>

#include "etcd_agent/base/text.hpp"

namespace etcd_agent::log {
namespace {

// spdlog's own journal sink cannot add fields.
class JournalSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  void set_field(std::string_view name, std::string_view value) {
    const std::scoped_lock lock(mutex_);
    fields_[std::string(name)] = value;
  }

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    constexpr std::array priorities{LOG_DEBUG, LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERR};
    Strings fields{fmt::format("MESSAGE={}", message.payload),
                   fmt::format("PRIORITY={}", priorities.at(message.level)),
                   fmt::format("SYSLOG_IDENTIFIER={}", message.logger_name)};
    for (const auto& [name, value] : fields_) {
      fields.push_back(fmt::format("{}={}", name, value));
    }
    std::vector<iovec> parts;
    for (std::string& field : fields) {
      parts.push_back({.iov_base = field.data(), .iov_len = field.size()});
    }
    ::sd_journal_sendv(parts.data(), static_cast<int>(parts.size()));
  }
  void flush_() override {}

  std::map<std::string, std::string> fields_;
};

bool stderr_is_journal() {
  const char* stream = ::secure_getenv("JOURNAL_STREAM");
  struct stat status{};
  return stream != nullptr && ::fstat(STDERR_FILENO, &status) == 0 &&
         fmt::format("{}:{}", status.st_dev, status.st_ino) == stream;
}

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger plain("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    plain.set_pattern("%v");
    return plain;
  }();
  return instance;
}

spdlog::level::level_enum to_spdlog(Level level) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  return levels.at(std::to_underlying(level));
}

}  // namespace

void open(std::string_view program, Level least) {
  const spdlog::sink_ptr sink =
      stderr_is_journal() ? std::make_shared<JournalSink>() : logger().sinks().front();
  logger() = spdlog::logger(std::string(program), sink);
  logger().set_pattern("%Y-%m-%dT%H:%M:%S.%e %n %l: %v");
  logger().set_level(to_spdlog(least));
}

void write(Level level, std::string_view message) { logger().log(to_spdlog(level), one_line(message)); }

void set_field(std::string_view name, std::string_view value) {
  if (auto* journal = dynamic_cast<JournalSink*>(logger().sinks().front().get())) {
    journal->set_field(name, value);
  }
}

}  // namespace etcd_agent::log
