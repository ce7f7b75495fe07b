#include "etcd_agent/flags/flags.hpp"

#include "scratch.hpp"

namespace etcd_agent::flags {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;

Result<Strings> flags_for(std::string_view toml, Version version = {3, 5, 30}) {
  const auto config = config::interpret(config::parse_settings(toml, "/c.toml").value(), "/c.toml").value();
  return render(config, {.version = version, .data_dir = "/data"});
}

}  // namespace

TEST(Flags, ALoneMemberStartsFastAndNeverAnew) {
  EXPECT_THAT(flags_for("").value(),
              IsSupersetOf({"--election-timeout=50", "--initial-cluster-state=existing",
                            "--initial-cluster=controller=http://127.0.0.1:2380"}));
}

TEST(Flags, TimingThatTheOperatorChoseIsNotMixedWithOurs) {
  EXPECT_THAT(flags_for("etcd.flags.election-timeout = 2000").value(), Not(Contains(HasSubstr("heartbeat"))));
  EXPECT_THAT(error_of(flags_for("etcd.flags.election-timeout = 100")), HasSubstr("at least 5 times"));
}

TEST(Flags, AddressesAndSizesAreSpeltAsEtcdWants) {
  EXPECT_THAT(flags_for("etcd.client_urls = ['http://[0::1]:2379', 'http://[127.0.0.1]:2379']\n"
                        "etcd.flags.quota_backend_bytes = '4GiB'")
                  .value(),
              IsSupersetOf({"--listen-client-urls=http://[::1]:2379,http://127.0.0.1:2379",
                            "--quota-backend-bytes=4294967296"}));
}

TEST(Flags, ExperimentalOnesFollowTheVersion) {
  const std::string toml =
      "[etcd.flags]\nexperimental-initial-corrupt-check = true\nexperimental-compaction-batch-limit = 10";
  EXPECT_THAT(flags_for(toml).value(), Contains("--experimental-initial-corrupt-check=true"));
  for (const Version version : {Version{3, 6, 9}, Version{3, 7, 1}}) {
    EXPECT_THAT(flags_for(toml, version).value(),
                IsSupersetOf({"--feature-gates=InitialCorruptCheck=true", "--compaction-batch-limit=10"}));
  }
}

TEST(Flags, OwnedAndRemovedOnesAreRefused) {
  EXPECT_THAT(error_of(flags_for("etcd.flags.data-dir = '/x'")),
              HasSubstr("/c.toml:1: etcd.flags.data-dir: the agent owns"));
  EXPECT_TRUE(flags_for("etcd.flags.enable-v2 = true"));
  EXPECT_THAT(error_of(flags_for("etcd.flags.enable-v2 = true", {3, 6, 0})), HasSubstr("etcd 3.6 removed"));
  EXPECT_THAT(error_of(flags_for("", {3, 3, 27})), HasSubstr("Use 3.4 to 3.7"));
}

TEST(Flags, ValuesGetEtcdsSpelling) {
  EXPECT_THAT(
      flags_for("[etcd.flags]\nlog-level = 'Warn'\ntls-min-version = 'tls1.3'\nmetrics = 'Extensive'\n"
                "auth-token = 'JWT,sign-method=RS256'\nauto-compaction-retention = '1d'")
          .value(),
      IsSupersetOf({"--log-level=warn", "--tls-min-version=TLS1.3", "--metrics=extensive",
                    "--auth-token=jwt,sign-method=RS256", "--auto-compaction-retention=86400s"}));
  for (const std::string kept : {"1000", "1h30m", "1.5h"}) {
    EXPECT_THAT(flags_for("etcd.flags.auto-compaction-retention = '" + kept + "'").value(),
                Contains("--auto-compaction-retention=" + kept));
  }
}

TEST(Flags, AValueThatEtcdWouldDieOnIsRefused) {
  for (const std::string line :
       {"log-level = 'warning'", "auto-compaction-mode = 'hourly'", "cipher-suites = 'AES'",
        "auto-compaction-retention = 1.5", "election-timeout = 60000", "heartbeat-interval = 0"}) {
    EXPECT_THAT(error_of(flags_for("etcd.flags." + line)), HasSubstr("/c.toml:1: etcd.flags.")) << line;
  }
}

TEST(Flags, AreReadInEachOfGosSpellings) {
  const Strings flags{"-name", "a", "--data-dir=/d", "--debug"};
  EXPECT_EQ(value_of(flags, "name"), "a");
  EXPECT_EQ(value_of(flags, "data-dir"), "/d");
  EXPECT_EQ(value_of(flags, "debug"), "true");
  EXPECT_EQ(value_of(flags, "data"), std::nullopt);
}

}  // namespace etcd_agent::flags
