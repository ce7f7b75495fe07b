#include "etcd_agent/host/child.hpp"

#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "etcd_agent/host/process.hpp"
#include "scratch.hpp"

namespace etcd_agent::host {
namespace {

Command shell(const std::string& script) { return {.arguments = {"sh", "-c", script}}; }

// Each path is a new call stack, which ASan records under a lock.
std::size_t allocate_along(unsigned path, int depth) {
  if (depth == 0) {
    return std::string(100, 'x').size();
  }
  return path % 2 == 0 ? allocate_along(path / 2, depth - 1) : allocate_along(path / 2, depth - 1) + 1;
}

}  // namespace

TEST(Child, StartsWhileAnotherThreadHoldsTheAllocator) {
  const std::jthread busy([](const std::stop_token& stop) {
    for (unsigned path = 0; !stop.stop_requested(); ++path) {
      allocate_along(path, 18);
    }
  });
  for (int round = 0; round < 200; ++round) {
    ASSERT_EQ(output_of({.arguments = {"echo", "started"}}, 30s), "started\n");
  }
}

TEST(Child, ASignalIsToldFromAnExitCode) {
  EXPECT_EQ(run(shell("exit 9"), 30s)->exit.text(), "exited with code 9");
  EXPECT_EQ(run(shell("kill -9 $$"), 30s)->exit.text(), "was killed by SIGKILL");
}

TEST(Child, GetsItsInputAndNoStrayDescriptor) {
  const Fd stray(::fcntl(0, F_DUPFD, 50));
  EXPECT_EQ(output_of(shell("cat; test ! -e /proc/self/fd/50"), 30s, "hello"), "hello");
}

TEST(Child, RunsAtIdlePriorityOnRequest) {
  const auto child = Child::spawn({.arguments = {"sleep", "60"}, .idle_priority = true});
  EXPECT_EQ(::getpriority(PRIO_PROCESS, child->pid()), 19);
  EXPECT_EQ(output_of({.arguments = {"ionice", "--pid", std::to_string(child->pid())}}, 30s), "idle\n");
}

TEST(Child, ThatCannotRunLeavesNoZombie) {
  EXPECT_THAT(error_of(run({.arguments = {"/etc/passwd"}}, 30s)), testing::HasSubstr("Permission denied"));
  EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), -1);
}

TEST(Child, IsBoundedInTimeAndOutput) {
  EXPECT_THAT(error_of(output_of(shell("exec sleep 60"), 50ms)),
              testing::HasSubstr("did not finish in time"));
  EXPECT_LE(run({.arguments = {"yes"}}, 30s)->output.size(), 16U << 20U);
}

TEST(Process, AReusedPidIsAnotherProcess) {
  ProcessId process = this_process();
  EXPECT_TRUE(is_alive(process));
  ++process.started;
  EXPECT_FALSE(is_alive(process));
}

TEST(Process, OneThatIsStoppedIsEndedAllTheSame) {
  auto child = Child::spawn({.arguments = {"sleep", "60"}});
  child->signal(SIGSTOP);
  const ProcessId process = identify(child->pid()).value_or(ProcessId{});
  EXPECT_TRUE(contains(with_descendants(this_process()), process));
  EXPECT_TRUE(end_process(process, 10ms, now() + 30s));
  EXPECT_FALSE(is_alive(process));
}

}  // namespace etcd_agent::host
