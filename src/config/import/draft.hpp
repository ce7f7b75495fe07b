// The configuration being written. Each step takes the options that it knows out of the set-up.
#pragma once

#include "setup.hpp"

namespace etcd_agent::config {

class Draft {
 public:
  void set(const std::string& table, const std::string& key, std::string_view text);
  void set_list(const std::string& table, const std::string& key, const Strings& texts);
  // Whole numbers, true and false go without quotes.
  void set_plain(const std::string& table, const std::string& key, const std::string& text);

  [[nodiscard]] std::string text() const;

 private:
  void add_line(const std::string& table, const std::string& key, const std::string& value);

  std::map<std::string, std::string> tables_;
};

Result<> import_cluster(Setup& setup, Draft& draft);
Result<> import_listeners(Setup& setup, const Surroundings& host, Draft& draft);
Result<> import_data(Setup& setup, const std::string& name, const Surroundings& host, Draft& draft);
// The last step: whatever is left is kept in [etcd.flags] or dropped.
Result<> import_flags(Setup& setup, const Surroundings& host, Draft& draft);

// Fails if the value waits for a shell or Kubernetes to fill it in.
Result<std::string> literal_value(const Option& option);
// As Go reads it; false if absent.
Result<bool> switch_value(const std::optional<Option>& option);

}  // namespace etcd_agent::config
