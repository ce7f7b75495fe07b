// Makes settings, reports and etcd's log fit to leave the host. What is not known to be harmless is left out.
#pragma once

#include <set>

#include "etcd_agent/base/json_fwd.hpp"
#include "etcd_agent/config/config.hpp"

namespace etcd_agent::doctor {

// One `key = value` a line, with the values that may hold a secret hidden.
[[nodiscard]] std::string public_settings(const config::Settings& settings);

class Redactor {
 public:
  explicit Redactor(const Path& config_file);

  // Learns the hidden settings' values, and what the secret files that they name hold.
  void learn(const config::Settings& settings);

  // A message of the agent's, without what it quotes from other programs, from the configuration or from
  // keys.
  [[nodiscard]] std::string message(std::string_view text) const;
  // The same for each string in it.
  [[nodiscard]] Json document(Json value) const;
  // Only its JSON lines, and of each only the message, the error and the numbers.
  [[nodiscard]] std::string etcd_log(std::string_view text) const;

 private:
  void learn_words(std::string_view text, std::string_view known_to_all);

  std::set<std::string> phrases_;  // after which the rest of a message is hidden
  std::set<std::string> secrets_;
};

}  // namespace etcd_agent::doctor
