#include "etcd_agent/config/accepted.hpp"
#include "scratch.hpp"

namespace etcd_agent::config {
namespace {

Result<Config> from_toml(std::string_view toml) {
  return interpret(TRY(parse_settings(toml, "/c.toml")), "/c.toml");
}

}  // namespace

TEST(Configuration, ErrorsGiveFileLineKeyAndFix) {
  const std::map<std::string, std::string> cases{
      {"[data]\nsoftware_version = 24.10",
       R"(/c.toml:2: data.software_version: must be text. Write software_version = "24.10")"},
      {"[etcd]\n\nclient_url = []",
       "/c.toml:3: etcd.client_url: unknown key. Did you mean etcd.client_urls?"},
      {"[etcd]\ninitial_primary = true", "Did you mean role.initial_primary?"},
      {"[role]\nmode = 'primary'", "Choose one of: initial-primary, always"},
      {"[role]\ninitial_primary = True", "/c.toml:2: initial_primary: "},
      {"probes.liveness.period = 5", R"("5" is not a duration. Write it like "500ms")"},
      {"data.base_dir = 'etcd'", "is not a full path"},
      {"data.software_version = '../x'", "must begin with a letter or digit"},
      {"service.user = \"etcd\\nExecStart=x\"", "must begin with a letter or digit"},
      {"service.nice = 40", "from -20 to 19"},
      {"service.environment.ETCD_NAME = 'a'", "Put it in [etcd.flags]"},
      {"etcd.client_urls = ['http://0.0.0.0:2379']", "set etcd.allow_insecure = true"},
      {"etcd.client_urls = ['http://127.0.0.1:2380']", "port 2380 is also in etcd.client_urls"},
      {"backup.dir = '/opt/etcd/backups'", "is on the volume"},
      {"\xFF\xFE[", "Save it as UTF-8"},
  };
  for (const auto& [toml, expected] : cases) {
    EXPECT_THAT(error_of(from_toml(toml)), testing::HasSubstr(expected));
  }
}

TEST(Configuration, EveryProblemIsListed) {
  EXPECT_EQ(lines(error_of(from_toml("a = 1\nrole.mode = 'x'\nservice.nice = 99"))).size(), 3);
}

TEST(Configuration, LaterFilesWinAndMayComeFromWindows) {
  const Scratch scratch;
  const Path file = scratch.write("config.toml", "[etcd]\nname = 'a'\n[role]\nmode = 'always'");
  scratch.write("config.d/10.toml", "etcd.name = 'b'");
  scratch.write("config.d/20.toml", "\xEF\xBB\xBF[etcd]\r\nname = 'c'\r\n[data]\r\nvolume = ' Mount '\r\n");
  scratch.write("config.d/30.toml.bak", "etcd.name = 'd'");
  const Config config = load(file).value();
  EXPECT_EQ(config.etcd.name, "c");
  EXPECT_EQ(config.role.mode, Role::Mode::always);
  EXPECT_EQ(config.data.volume, Volume::mount);
}

TEST(Configuration, AnOversizedFileIsRefusedBeforeItIsParsed) {
  const Scratch scratch;
  const std::string key = replace_all(std::string(50000, '.'), ".", "a.");
  EXPECT_THAT(error_of(load(scratch.write("config.toml", key + "a = 1"))),
              testing::HasSubstr("limit of 32 KiB"));
}

TEST(Configuration, ABrokenFileStillGivesTheSite) {
  const Scratch scratch;
  const Site site =
      salvage_site(scratch.write("c.toml", "[etcd\n[agent]\nrunner = 'process'\n= =\nruntime_dir = '/r'"));
  EXPECT_EQ(site.runner, Runner::process);
  EXPECT_EQ(site.runtime_dir, "/r");
}

TEST(Configuration, TheAcceptedCopyGivesTheSameSettings) {
  const Scratch scratch;
  const std::string site = fmt::format("agent.state_dir = '{}'\n", scratch.path());
  const Config before = from_toml(site + "etcd.flags.max-wals = 3\nservice.nice = 0").value();
  ASSERT_TRUE(accept(before));
  EXPECT_EQ(start_settings(load_accepted(scratch.path()).value()), start_settings(before));

  const Config after =
      from_toml(site + "etcd.flags.max-wals = 4\nservice.nice = 0\nrestart.budget = 9").value();
  EXPECT_EQ(changed_keys(start_settings(before), start_settings(after)), Strings{"etcd.flags.max-wals"});
}

}  // namespace etcd_agent::config
