// Runs tests/scenarios/*.txt. Their language is described in docs/development.md.
#include <functional>
#include <map>

#include "etcd_agent/base/units.hpp"
#include "scratch.hpp"
#include "world.hpp"

namespace etcd_agent::policy {
namespace {

std::map<std::string, std::function<void()>> happenings(World& world) {
  const auto ail = [&world](Ailment ailment) { return [&world, ailment] { world.ailment = ailment; }; };
  const auto set = [&world](bool& field, bool value) {
    return [&world, &field, value] {
      field = value;
      world.observe();
    };
  };
  return {
      {"a standby boots", [&] { world.boot(false); }},
      {"an initial primary boots", [&] { world.boot(true); }},
      {"the manager starts etcd", [&] { world.start("the manager", 14s); }},
      {"the manager stops etcd", [&] { world.stop("the manager"); }},
      {"systemctl stops etcd between two runs", [&] { world.stop_unseen(); }},
      {"etcd crashes", [&] { world.end_etcd(Cause::crash, "etcd crashed"); }},
      {"etcd exits cleanly", [&] { world.end_etcd(Cause::clean_exit, "etcd exited"); }},
      {"etcd hangs", ail(Ailment::hung)},
      {"etcd lingers after someone's SIGTERM", ail(Ailment::lingering)},
      {"the disk freezes", ail(Ailment::frozen_disk)},
      {"the disk freezes under an idle etcd", ail(Ailment::writes_stuck)},
      {"etcd is starved", ail(Ailment::starved)},
      {"the quota fills", ail(Ailment::alarm)},
      {"the cause is gone", ail(Ailment::none)},
      {"starts take 5 minutes", [&] { world.time_to_start = 5min; }},
      {"the volume is away", set(world.volume, false)},
      {"the volume is mounted", set(world.volume, true)},
      {"the operator pauses", set(world.facts.paused, true)},
      {"the operator resumes", set(world.facts.paused, false)},
      {"a defragmentation begins",
       [&] {
         world.facts.operation = "defragmentation", world.facts.operation_pauses_etcd = true, world.observe();
       }},
      {"the defragmentation ends", set(world.facts.operation_pauses_etcd, false)},
      {"a restore begins", [&] { world.hold(true); }},
      {"the restore ends", [&] { world.hold(false); }},
  };
}

void play(World& world, std::string_view line) {
  if (line.starts_with("set ")) {
    world.config =
        config::interpret(config::parse_settings(line.substr(4), "scenario").value(), "scenario").value();
  } else if (line.starts_with("wait ")) {
    for (const Instant end = world.time + parse_duration(line.substr(5)).value(); world.time < end;) {
      world.advance();
    }
  } else if (line.starts_with("=> restarts: ")) {
    EXPECT_EQ(std::to_string(world.restarts), words(line).back());
  } else if (line.starts_with("=> ")) {
    const auto parts = split(line.substr(3), ':');
    EXPECT_EQ(name_of(world.status.state), parts.front()) << world.status.reason;
    EXPECT_THAT(world.status.reason, testing::HasSubstr(parts.size() > 1 ? trim(parts[1]) : ""));
  } else {
    const auto known = happenings(world);
    ASSERT_TRUE(known.contains(std::string(line)));
    known.at(std::string(line))();
  }
}

}  // namespace

TEST(Scenarios, AllEndAsWritten) {
  const auto files = list_directory(TESTS_DIR "/scenarios").value();
  ASSERT_FALSE(files.empty());
  for (const Path& file : files) {
    const std::string text = read_file(file).value();
    World world;
    int number = 0;
    for (const std::string_view line : split(text, '\n')) {
      const testing::ScopedTrace trace(file.c_str(), ++number, line);
      if (line.starts_with('#')) {
        world = World();
      } else if (!line.empty()) {
        play(world, line);
      }
    }
  }
}

}  // namespace etcd_agent::policy
