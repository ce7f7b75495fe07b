// The shipped config.toml and the manual keep up with the keys that the program reads.
#include <regex>

#include "etcd_agent/config/config.hpp"
#include "etcd_agent/config/keys.hpp"
#include "scratch.hpp"

namespace etcd_agent::config {
namespace {

std::string source_file(const std::string& name) { return read_file(Path(TESTS_DIR) / ".." / name).value(); }

// Its commented-out settings, each with its table's header.
Strings shipped_settings() {
  const std::string text = source_file("packaging/config.toml");
  const std::regex setting(R"(# ([\w.-]+ = .*))");
  Strings found;
  std::string table;
  for (const std::string_view view : lines(text)) {
    const std::string line(view);
    if (std::smatch match; std::regex_match(line, match, setting)) {
      found.push_back(table + "\n" + match.str(1));
    } else if (line.starts_with('[') || line.starts_with("# [")) {
      table = line.substr(line.find('['));
    }
  }
  return found;
}

// The three probes take the same keys, which are shown once.
std::string as_shown(const std::string& key) {
  return std::regex_replace(key, std::regex(R"(^probes\.(liveness|readiness))"), "probes.startup");
}

TEST(PackagedFile, SetsNothingAndNamesOnlyRealKeys) {
  EXPECT_TRUE(parse_settings(source_file("packaging/config.toml"), "shipped").value().empty());
  const Scratch scratch;
  for (const std::string& setting : shipped_settings()) {
    ASSERT_TRUE(parse_settings(setting, "shipped")) << setting;
    EXPECT_FALSE(error_of(load(scratch.write("config.toml", setting))).contains("unknown key")) << setting;
  }
}

TEST(PackagedFile, ShowsEveryKey) {
  std::string shown = "\n";
  for (const std::string& setting : shipped_settings()) {
    const Settings parsed =
        parse_settings(replace_all(setting, "hooks.notify", "hooks.NAME"), "shipped").value();
    shown += parsed.begin()->first + ".\n";
  }
  ASSERT_GT(every_key().size(), 150);
  for (const std::string& key : every_key()) {
    EXPECT_TRUE(shown.contains("\n" + as_shown(key) + ".")) << "add " << key << " to packaging/config.toml";
  }
}

// A row of the index is: tables, their keys, and a link to where they are explained.
TEST(Manual, IndexesAndExplainsEveryKey) {
  const std::string reference = source_file("docs/configuration.md");
  for (const std::string& key : every_key()) {
    const std::string table = key.substr(0, key.rfind('.'));
    const std::string name = key.substr(table.size() + 1);
    const auto all = lines(reference);
    const auto row = std::ranges::find_if(all, [&](std::string_view line) {
      const auto cells = split(line, '|');
      return cells.size() == 5 && cells[1].contains("`[" + table + "]`") &&
             cells[2].contains("`" + name + "`");
    });
    if (row == all.end()) {
      ADD_FAILURE() << "add " << key << " to the index in docs/configuration.md";
      continue;
    }
    const std::string_view link = row->substr(row->rfind("](") + 2);
    const std::string page(link.substr(0, link.find_first_of("#)")));
    const std::string explanation =
        page.empty() ? reference.substr(reference.find("\n## `[")) : source_file("docs/" + page);
    EXPECT_TRUE(std::regex_search(explanation, std::regex("[`.]" + name + R"((`|\]| =))")))
        << "explain " << key << " in docs/" << (page.empty() ? "configuration.md" : page);
  }
}

}  // namespace
}  // namespace etcd_agent::config
