#include <regex>

#include "etcd_agent/config/config.hpp"
#include "scratch.hpp"

namespace etcd_agent::config {

TEST(PackagedFile, SetsNothingAndNamesOnlyRealKeys) {
  const Path file = Path(TESTS_DIR) / "../packaging/config.toml";
  EXPECT_TRUE(read_settings(file).value().empty());

  const std::string text = read_file(file).value();
  const std::regex setting(R"(# ([\w.-]+ = .*))");
  const Scratch scratch;
  std::string table;
  int keys = 0;
  for (const std::string_view view : lines(text)) {
    const std::string line(view);
    if (std::smatch match; std::regex_match(line, match, setting)) {
      const auto settings = parse_settings(table + "\n" + match.str(1), file);
      ASSERT_TRUE(settings) << line;
      const auto loaded = load(scratch.write("config.toml", table + "\n" + match.str(1)));
      EXPECT_FALSE(error_of(loaded).contains("unknown key")) << table << " " << line;
      ++keys;
    } else if (line.starts_with('[') || line.starts_with("# [")) {
      table = line.substr(line.find('['));
    }
  }
  EXPECT_GT(keys, 50);
}

}  // namespace etcd_agent::config
