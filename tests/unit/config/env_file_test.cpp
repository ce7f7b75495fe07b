#include "etcd_agent/config/env_file.hpp"

#include "scratch.hpp"

namespace etcd_agent::config {

TEST(EnvFile, EverySpellingOfAnAssignmentAgrees) {
  for (const char* text :
       {"A=x y", "A=\"x y\"\n", "A='x y'\r\n", "\xEF\xBB\xBF  export\tA = \"x y\"  # why\n", "A=x\\ y\r",
        "A=\"x \\\r\ny\"", "# A=1\n; A=2\nA=3\n\nA='x'\" \"y \t\n"}) {
    const EnvFile file = parse_env_file(text, "f").value();
    ASSERT_NE(file.find("A"), nullptr) << text;
    EXPECT_EQ(file.find("A")->value, "x y") << text;
    EXPECT_TRUE(file.other_lines.empty()) << text;
  }
}

TEST(EnvFile, ExpandsAndRunsNothing) {
  const EnvFile file =
      parse_env_file("A=\"$(id)\"\nB='$x'\nid\nC=\"\\$x\\n#\"\nD=a#b\nE= # c\n", "f").value();
  EXPECT_EQ(file.find("A")->value, "$(id)");
  EXPECT_EQ(file.find("C")->value, "$x\\n#");
  EXPECT_EQ(file.find("D")->value, "a#b");
  EXPECT_EQ(file.find("E")->value, "");
  EXPECT_EQ(file.find("E")->line, 6);
  EXPECT_THAT(file.other_lines, testing::ElementsAre(testing::Pair(3, "id")));
  EXPECT_EQ(file.find("F"), nullptr);
}

TEST(EnvFile, AnErrorNamesTheLineButNotTheValue) {
  const std::string message = parse_env_file("A='1\n2'\nB=\"secret\n", "f").error().message;
  EXPECT_THAT(message, testing::StartsWith("f:3: B:"));
  EXPECT_THAT(message, testing::Not(testing::HasSubstr("secret")));
  EXPECT_THAT(parse_env_file(std::string_view("A\0=\0", 4), "f").error().message,
              testing::HasSubstr("UTF-8"));
}

}  // namespace etcd_agent::config
