#include "etcd_agent/control/events.hpp"

#include <unistd.h>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/base/text.hpp"
#include "etcd_agent/base/units.hpp"

namespace etcd_agent::control {

JSON_FIELDS(Event, time, kind, text)

namespace {

// One JSON object a line. When the file is full it replaces the one before it.
constexpr std::string_view newer_events = "events.jsonl";
constexpr std::string_view older_events = "events.1.jsonl";
constexpr off_t full_size = 256 * KiB;
constexpr std::size_t longest_text = 2000;

Result<> append_event(const Path& state_dir, const Event& event) {
  TRY(make_directories(state_dir));
  const Fd file = TRY(open_file(state_dir / newer_events, O_WRONLY | O_APPEND | O_CREAT, 0644));
  Json line = event;
  line["format"] = 1;
  TRY(write_all(file.get(), json_text(line) + "\n"));
  if (::lseek(file.get(), 0, SEEK_CUR) >= full_size) {
    std::error_code ignored;  // another writer has just done it
    std::filesystem::rename(state_dir / newer_events, state_dir / older_events, ignored);
  }
  return {};
}

}  // namespace

void record_event(const config::Site& site, std::string_view kind, std::string_view text) {
  const Event event{
      .time = wall_now(), .kind = std::string(kind), .text = std::string(text.substr(0, longest_text))};
  log::if_failed(during("cannot record an event", append_event(site.state_dir, event)));
}

Result<std::vector<Event>> read_events(const config::Site& site) {
  std::vector<Event> events;
  for (const std::string_view name : {older_events, newer_events}) {
    const std::string text = TRY(read_if_present(site.state_dir / name)).value_or("");
    for (const std::string_view line : lines(text)) {
      // A power cut may leave part of a line.
      if (auto event = convert_json<Event>(parse_json(line).value_or(Json()));
          event && !event->kind.empty()) {
        events.push_back(std::move(*event));
      }
    }
  }
  return events;
}

}  // namespace etcd_agent::control
