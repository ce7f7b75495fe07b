#include "etcd_agent/host/journal.hpp"

#include <systemd/sd-journal.h>

#include "etcd_agent/base/handle.hpp"

namespace etcd_agent::host {

Result<> follow_invocation(const std::string& invocation_id, Instant deadline,
                           const std::function<bool(std::string_view)>& enough) {
  sd_journal* journal = nullptr;
  if (const int result = ::sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM); result < 0) {
    return fail_with(-result, "cannot open the journal");
  }
  const Handle<sd_journal, sd_journal_close> owner(journal);
  ::sd_journal_add_match(journal, ("_SYSTEMD_INVOCATION_ID=" + invocation_id).c_str(), 0);
  constexpr int last_lines = 2000;  // enough to reach past a Go stack dump
  ::sd_journal_seek_tail(journal);
  if (::sd_journal_previous_skip(journal, last_lines) < last_lines) {
    ::sd_journal_seek_head(journal);
  }
  do {
    while (::sd_journal_next(journal) > 0) {
      constexpr std::string_view prefix = "MESSAGE=";
      const void* data = nullptr;
      std::size_t size = 0;
      if (::sd_journal_get_data(journal, "MESSAGE", &data, &size) >= 0 &&
          enough(std::string_view(static_cast<const char*>(data), size).substr(prefix.size()))) {
        return {};
      }
    }
  } while (now() < deadline && ::sd_journal_wait(journal, std::uint64_t{1000} * poll_timeout(deadline)) >= 0);
  return {};
}

}  // namespace etcd_agent::host
