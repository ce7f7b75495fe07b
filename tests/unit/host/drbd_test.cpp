#include "etcd_agent/host/drbd.hpp"

#include "scratch.hpp"

namespace etcd_agent::host {
namespace {

using testing::HasSubstr;

// The 8.4 files are what drbdsetup printed. The 9 file is model-written, in DRBD 9's format.
std::vector<DrbdDevice> drbd_sample(const std::string& name) {
  return parse_drbd_state(read_file(Path(TESTS_DIR) / "unit/host/drbd" / (name + ".txt")).value()).value();
}

TEST(Drbd, DescribesEachStateOf84) {
  struct Case {
    std::string sample;
    std::string summary;
    bool could_take_over;
    bool redundant;
  };
  const std::vector<Case> cases{
      {"blank", "r0 is Secondary and Inconsistent; peer is Secondary and Inconsistent", false, false},
      {"sync-source", "r0 is Primary and UpToDate; peer is Secondary and Inconsistent, resync 0.0%", true,
       false},
      {"sync-target", "r0 is Secondary and Inconsistent; peer is Primary and UpToDate, resync 0.2%", false,
       false},
      {"primary", "r0 is Primary and UpToDate; peer is Secondary and UpToDate", true, true},
      {"standalone", "r0 is Primary and UpToDate; peer is not connected (StandAlone)", true, false},
      {"peer-lost", "r0 is Secondary and UpToDate; peer is not connected (Connecting)", false, false},
      {"diskless", "r0 is Primary and Diskless; peer is Secondary and UpToDate", true, false},
  };
  for (const auto& expected : cases) {
    const auto devices = drbd_sample("8.4-" + expected.sample);
    ASSERT_EQ(devices.size(), 1) << expected.sample;
    EXPECT_EQ(devices[0].summary(), expected.summary);
    EXPECT_EQ(!devices[0].obstacle_to_taking_over(), expected.could_take_over) << expected.sample;
    EXPECT_EQ(devices[0].is_redundant(), expected.redundant) << expected.sample;
    EXPECT_EQ(devices[0].is_resyncing(), expected.sample.starts_with("sync")) << expected.sample;
  }
}

TEST(Drbd, KeepsTheResourcesVolumesAndPeersOf9Apart) {
  const auto devices = drbd_sample("9-two-resources");
  ASSERT_EQ(devices.size(), 3);
  EXPECT_EQ(devices[0].summary(),
            "drbd-etcd is Primary and UpToDate; n2 is Secondary and Inconsistent, resync 75.0%; "
            "n3 is Secondary and Diskless");
  EXPECT_EQ(devices[0].peers[0].out_of_sync_bytes, 256 * 1024 * 1024);
  EXPECT_TRUE(devices[0].peers[1].tiebreaker);
  EXPECT_FALSE(devices[0].is_redundant());
  EXPECT_TRUE(devices[1].is_redundant());
  EXPECT_EQ(
      devices[2].summary(),
      "web is Secondary and Outdated, without quorum, with I/O suspended; n2 is not connected (Connecting)");
}

TEST(Drbd, RefusesAListThatWasCutShort) {
  EXPECT_FALSE(parse_drbd_state("exists resource name:r0 role:Primary\n"));
  EXPECT_FALSE(parse_drbd_state(""));
  EXPECT_TRUE(parse_drbd_state("exists -\n").value().empty());
}

TEST(Drbd, ChoosesTheMountedDeviceThenTheNamedOneThenTheLikelyOne) {
  const std::vector<DrbdDevice> devices{{.resource = "pgsql", .minor = 0},
                                        {.resource = "drbd-etcd", .minor = 7}};
  EXPECT_EQ(choose_drbd_device(devices, 0, "drbd-etcd")->resource, "pgsql");
  EXPECT_EQ(choose_drbd_device(devices, std::nullopt, "pgsql")->minor, 0);
  EXPECT_EQ(choose_drbd_device(devices, std::nullopt, "")->minor, 7);
  EXPECT_EQ(choose_drbd_device({devices[0]}, std::nullopt, "")->resource, "pgsql");
  EXPECT_THAT(error_of(choose_drbd_device(devices, std::nullopt, "r9")), HasSubstr("r9 is not up"));
  EXPECT_THAT(error_of(choose_drbd_device({}, std::nullopt, "")), HasSubstr("no DRBD resource is up"));
  EXPECT_THAT(error_of(choose_drbd_device({{.resource = "a"}, {.resource = "b"}}, std::nullopt, "")),
              HasSubstr("data.drbd_resource"));
}

}  // namespace
}  // namespace etcd_agent::host
