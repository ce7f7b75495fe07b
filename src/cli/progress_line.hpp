// The one line at a terminal that shows a command is at work: its step, and how long it has been running.
#pragma once

#include <string_view>

namespace etcd_agent::cli {

// Shows `step` at once. Empty text clears the line, and keeps it clear. Neither does anything unless standard
// error is a terminal.
void show_progress(std::string_view step);
// The same, but only once the command has taken a second, and until the next show_progress.
void show_progress_if_slow(std::string_view step);

}  // namespace etcd_agent::cli
