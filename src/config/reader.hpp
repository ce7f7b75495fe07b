// Gives settings their types, and gathers every problem instead of stopping at the first.
#pragma once

#include <climits>
#include <set>

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::config {

// Each read leaves its field alone if the key is absent, and makes the key a known one.
class Reader {
 public:
  explicit Reader(const Config& config) : config_(config) {}

  void read(const std::string& key, std::string& field);
  void read(const std::string& key, bool& field);
  void read(const std::string& key, int& field, int least = 0, int most = INT_MAX);
  void read(const std::string& key, Duration& field, Duration least = {});
  void read(const std::string& key, std::uint64_t& size);
  void read(const std::string& key, Path& field);
  void read(const std::string& key, DailyWindow& field);
  void read(const std::string& key, Strings& field);
  void read(const std::string& key, std::vector<Path>& field);
  void read(const std::string& key, std::vector<Url>& field);
  // A table whose keys the user chooses.
  void read(const std::string& table, std::map<std::string, std::string>& field);

  template <class T, class... Limits>
  void read(const std::string& key, std::optional<T>& field, Limits... limits) {
    if (find(key) != nullptr) {
      read(key, field.emplace(), limits...);
    }
  }

  // `names` are in the order of the enumerators.
  template <class Enum>
  void choose(const std::string& key, Enum& field, const Strings& names) {
    if (const auto index = choice(key, names)) {
      field = static_cast<Enum>(*index);
    }
  }
  std::optional<std::size_t> choice(const std::string& key, const Strings& names);

  // Letters, digits and `punctuation`: text that is safe in a path or a unit file.
  void read_word(const std::string& key, std::string& field, std::string_view punctuation = "._-");
  // A list of a program and its arguments, or text for /bin/sh.
  void read_command(const std::string& key, Strings& field);

  [[nodiscard]] bool has(const std::string& key) const { return config_.settings.contains(key); }
  [[nodiscard]] Strings known_keys() const { return {known_.begin(), known_.end()}; }
  // The tables whose keys the user chooses.
  [[nodiscard]] const std::set<std::string>& open_tables() const { return open_tables_; }
  void reject(const std::string& key, std::string_view problem);
  // Adds the keys that nothing read to the problems.
  Result<> finish();

 private:
  const Value* find(const std::string& key);
  const Value* find_single(const std::string& key);
  template <class T>
  void take(const std::string& key, Result<T> parsed, T& field);

  const Config& config_;
  std::set<std::string> known_;
  std::set<std::string> open_tables_;
  Strings problems_;
};

}  // namespace etcd_agent::config
