// Random histories, with the promises checked after every step.
#include <random>

#include "scratch.hpp"
#include "world.hpp"

namespace etcd_agent::policy {
namespace {

class Simulation {
 public:
  explicit Simulation(unsigned seed) : random_(seed) {
    world_.config.restart.owner =
        roll(5) == 0 ? config::Restart::Owner::manager : config::Restart::Owner::agent;
    world_.config.restart.policy = static_cast<config::Restart::Policy>(roll(2) == 0 ? 0 : roll(3));
    world_.on_effect = [this](Effect effect) { check_effect(effect); };
    world_.boot(roll(2) == 0);
  }

  void run() {
    for (int step = 0; step < 40 && !testing::Test::HasFailure(); ++step) {
      disturb();
      for (unsigned ticks = roll(4) == 0 ? roll(800) : roll(20); ticks > 0; --ticks) {
        world_.advance();
        check_state();
      }
    }
  }

  int kills = 0;

 private:
  unsigned roll(unsigned sides) { return random_() % sides; }

  void disturb() {
    const unsigned choice = roll(12);
    if (choice < 3) {
      world_.start("the manager", 14s);
    } else if (choice == 3) {
      world_.stop("the manager");
    } else if (choice == 4 && world_.etcd_runs()) {
      world_.end_etcd(roll(2) == 0 ? Cause::crash : Cause::clean_exit, "etcd ended");
    } else if (choice == 5) {
      world_.hold(roll(3) == 0);
    } else if (choice == 6) {
      world_.facts.paused = roll(3) == 0;
    } else if (choice == 7) {
      world_.volume = roll(3) != 0;
    } else if (choice == 8) {
      world_.time_to_start = roll(3) == 0 ? 90s : 200ms;
    } else if (world_.ailment != Ailment::hung) {
      world_.ailment = choice == 9 ? Ailment::hung : static_cast<Ailment>(roll(6));
    }
    world_.observe();
  }

  [[nodiscard]] bool may_restart() const {
    return !world_.facts.paused && !rule_against_restart(world_.config.restart, Cause::hang);
  }

  void check_effect(Effect effect) {
    const Facts& facts = world_.facts;
    EXPECT_NE(facts.goal, Goal::stop) << "a stop always wins";
    if (effect == Effect::start_for_role) {
      EXPECT_TRUE(facts.goal == Goal::none && facts.role_wants_start && !facts.paused)
          << "no start behind the manager";
    }
    if (effect == Effect::kill_hung) {
      EXPECT_EQ(world_.ailment, Ailment::hung) << "slow is not dead";
      EXPECT_TRUE(may_restart());
      ++kills;
    }
  }

  void check_state() {
    const Facts& facts = world_.facts;
    const State state = world_.status.state;
    EXPECT_FALSE(world_.status.reason.empty()) << "every state has a reason";
    EXPECT_TRUE(state != State::running || (facts.alive && facts.phase == Phase::serving));
    EXPECT_TRUE(state != State::stopped || !facts.alive);
    EXPECT_LE(std::ssize(world_.recent_restarts), world_.config.restart.budget);
    EXPECT_TRUE(!facts.deadline || facts.phase == Phase::refused ||
                world_.time <= *facts.deadline + World::grain)
        << "a late start is withdrawn";

    const bool serving = facts.alive && facts.phase == Phase::serving;
    const auto lasted = [&](Instant& since, bool holds) {
      return world_.time - (since = holds ? since : world_.time);
    };
    if (lasted(hung_since_, serving && world_.ailment == Ailment::hung) > 7s) {
      EXPECT_TRUE(state == State::failed && !may_restart()) << "a hang is cured or reported";
    }
    if (lasted(well_since_, serving && world_.ailment == Ailment::none) > 6s) {
      EXPECT_EQ(state, State::running) << "a healthy etcd is seen to be";
    }
  }

  std::mt19937 random_;
  World world_;
  Instant hung_since_{};
  Instant well_since_{};
};

}  // namespace

TEST(Simulation, KeepsThePromises) {
  int kills = 0;
  for (unsigned seed = 1; seed <= 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Simulation simulation(seed);
    simulation.run();
    kills += simulation.kills;
  }
  EXPECT_GT(kills, 20) << "the histories should reach hangs";
}

TEST(StateTable, IsTheOneInTheArchitecture) {
  std::string table;
  for (const StateRow& row : state_table) {
    table += fmt::format("| `{}` | {} | {} |\n", row.name, row.meaning, row.lsb_status);
  }
  EXPECT_TRUE(read_file(TESTS_DIR "/../docs/architecture.md").value().contains(table)) << "it should hold:\n"
                                                                                       << table;
}

}  // namespace etcd_agent::policy
