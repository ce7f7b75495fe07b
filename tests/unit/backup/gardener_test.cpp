#include "etcd_agent/backup/gardener.hpp"

#include <random>

#include "../../../src/backup/gardener/codecs.hpp"
#include "../../../src/backup/gardener/delta.hpp"
#include "scratch.hpp"

namespace etcd_agent::backup::gardener {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const Path samples = Path(TESTS_DIR) / "samples/gardener";

Result<std::string> decompressed(std::string_view bytes, Codec codec) {
  const Scratch scratch;
  const Fd file = TRY(open_file(scratch.write("file", bytes), O_RDONLY));
  std::string content;
  TRY(decompress(file.get(), codec, [&](std::string_view piece) -> Result<> {
    content += piece;
    return {};
  }));
  return content;
}

Result<> parsed(std::string_view json) {
  return parse_delta(json, [](const Change&) { return Result<bool>(true); });
}

TEST(Gardener, SamplesGiveWholeRevisions) {
  for (const auto* name : {"plain", "gzip"}) {
    GardenerStore store(samples / name);
    const auto chains = store.chains().value();
    ASSERT_EQ(chains.size(), 1);
    EXPECT_TRUE(store.read_full(chains[0].full, [](std::string_view) { return Result<>(); }));
    std::vector<std::size_t> sizes;
    const auto reached = read_changes(store, chains[0], 11, [&](const Change& change) {
      sizes.push_back(change.events.size());
      if (change.revision == 14) {
        EXPECT_EQ(change.events[0].item.value, std::string_view("k8s\0\1\xff"
                                                                "bin",
                                                                9));
      }
      EXPECT_LT(abs(change.time - chains[0].full.time), 5s);
      return Result<bool>(true);
    });
    EXPECT_EQ(reached->obstacle, "");
    EXPECT_THAT(sizes, ElementsAre(1, 1, 1, 1, 3, 2, 1, 1));
  }
}

TEST(Gardener, EventsKeepLargeLeasesAndTheirTime) {
  int visits = 0;
  EXPECT_TRUE(parse_delta(R"([{"time":"1970-01-01T01:00:02.05+01:00","new":[{}],
      "etcdEvent":{"kv":{"key":"YQ==","mod_revision":5,"lease":9223372036854775807},"prev_kv":{"key":"Yg=="}}}])",
                          [&](const Change& change) {
                            ++visits;
                            EXPECT_EQ(change.time, Time(2050ms));
                            EXPECT_EQ(change.events[0].item.key, "a");
                            EXPECT_EQ(change.events[0].item.lease, INT64_MAX);
                            return Result<bool>(true);
                          }));
  EXPECT_EQ(visits, 1);
}

TEST(Gardener, MalformedDeltasAreRefused) {
  EXPECT_THAT(error_of(parsed(R"({"a":1})")), HasSubstr("not a list"));
  EXPECT_THAT(error_of(parsed(R"([{}])")), HasSubstr("no key"));
  EXPECT_THAT(error_of(parsed(R"([{"etcdEvent":{"kv":{"key":"!!!!"}}}])")), HasSubstr("base64"));
  EXPECT_THAT(error_of(parsed(R"([{"etcdEvent":)")), HasSubstr("malformed"));
  EXPECT_THAT(error_of(parsed(std::string(100'000, '['))), HasSubstr("too deeply"));
}

TEST(Gardener, LzwIsDecoded) {
  const std::string_view packed =
      "\x54\x9e\x08\x29\xf2\x44\x8a\x93\x27\x54\x04\x12\x34\xb8\xb0\xe0\xc1\x84\x01\x01";
  EXPECT_EQ(decompressed(packed, Codec::lzw), "TOBEORNOTTOBEORTOBEORNOT");
  EXPECT_THAT(error_of(decompressed(packed.substr(0, 15), Codec::lzw)), HasSubstr("cut short"));
}

TEST(Gardener, DamagedStreamsFailOrStayWhole) {
  const auto packed = read_file(samples / "gzip/v2/Incr-00000015-00000017-1798803507.gz").value();
  const auto content = decompressed(packed, Codec::gzip).value();
  std::mt19937 chance(1);
  for (int round = 0; round < 200; ++round) {
    auto damaged = packed;
    damaged[chance() % damaged.size()] ^= static_cast<char>(1 + chance() % 255);
    EXPECT_EQ(decompressed(damaged, Codec::gzip).value_or(content), content);
    EXPECT_FALSE(decompressed(packed.substr(0, chance() % packed.size()), Codec::gzip));
    EXPECT_NE(decompressed(damaged, Codec::lzw), content);
  }
}

TEST(Gardener, BothLayoutsJoinAndChunksAreIgnored) {
  const auto chains = gardener_chains({{"p/v1/Backup-100/Full-00000000-00000005-100"},
                                       {"p/v1/Backup-100/Incr-00000006-00000009-110"},
                                       {"p/v2/Incr-00000010-00000012-120.zlib"},
                                       {"p/v2/Full-00000000-00000012-130.gz.final"},
                                       {"p/v2/Full-00000000-00000020-140.gz/0000000001"},
                                       {"p/v2/Full-0-x-1"}})
                          .value();
  ASSERT_EQ(chains.size(), 2);
  EXPECT_EQ(chains[0].last_revision(), 12);
  EXPECT_EQ(chains[1].full.revision, 12);
  EXPECT_TRUE(chains[0].full.pruned);
  EXPECT_FALSE(chains[1].full.pruned);
}

TEST(Gardener, TwoHistoriesAreNeverMixed) {
  const auto chains =
      gardener_chains(
          {{"v2/Full-0-50-100"}, {"v2/Incr-51-60-110"}, {"v2/Full-0-1-200"}, {"v2/Incr-2-55-210"}})
          .value();
  ASSERT_EQ(chains.size(), 2);
  EXPECT_TRUE(chains[0].abandoned);
  EXPECT_EQ(chains[0].segments.size(), 1);
  EXPECT_EQ(chains[1].last_revision(), 55);
  EXPECT_THAT(error_of(gardener_chains({{"main/v2/Full-0-5-1"}, {"events/v2/Full-0-5-1"}})),
              HasSubstr("several prefixes (events, main)"));
}

}  // namespace
}  // namespace etcd_agent::backup::gardener
