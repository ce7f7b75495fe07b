// Child processes. Each has its own process group and no descriptor but the three standard ones.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "etcd_agent/base/fd.hpp"
#include "etcd_agent/base/text.hpp"
#include "etcd_agent/host/account.hpp"

namespace etcd_agent::host {

struct Command {
  Strings arguments;  // the first is the program, looked for in PATH unless it has a slash
  std::map<std::string, std::string> environment;
  // Whether to add this process's variables, less systemd's and etcd's own. Without, only PATH is kept.
  bool inherit_environment = true;
  bool idle_priority = false;
  std::optional<Account> account;
  // -1 is /dev/null.
  int input = -1;
  int output = -1;
  int errors = -1;
};

struct Exit {
  int code = 0;
  int signal = 0;

  [[nodiscard]] bool ok() const { return code == 0 && signal == 0; }
  [[nodiscard]] std::string text() const;  // "exited with code 1", "was killed by SIGKILL"
};

// A child is killed when its owner is destroyed, and when the thread that spawned it ends.
class Child {
 public:
  static Result<Child> spawn(const Command& command);
  Child(Child&&) = default;
  Child& operator=(Child&&) = delete;
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  // Readable once the child has exited.
  [[nodiscard]] int fd() const { return pidfd_.get(); }
  // To the whole process group.
  void signal(int number) const;
  std::optional<Exit> wait(Instant deadline);

 private:
  Child(pid_t pid, Fd pidfd) : pid_(pid), pidfd_(std::move(pidfd)) {}

  pid_t pid_;
  Fd pidfd_;
  std::optional<Exit> exit_;
};

struct Finished {
  Exit exit;
  bool timed_out = false;
  std::string output;
  std::string errors;

  // The output if all went well, else the child's last words.
  [[nodiscard]] Result<std::string> result(std::string_view name) const;
};

// A child whose output is kept in memory, up to 16 MiB of each stream, with no pipe to drain.
class CapturedChild {
 public:
  static Result<CapturedChild> spawn(Command command, std::string_view input = {});

  [[nodiscard]] const Child& child() const { return child_; }
  // Kills it at the deadline.
  Finished finish(Instant deadline);

 private:
  CapturedChild(Child child, Fd output, Fd errors)
      : child_(std::move(child)), output_(std::move(output)), errors_(std::move(errors)) {}

  Child child_;
  Fd output_;
  Fd errors_;
};

// These block. `output_of` fails unless the child exits with 0 in time.
Result<Finished> run(const Command& command, Duration timeout, std::string_view input = {});
Result<std::string> output_of(const Command& command, Duration timeout, std::string_view input = {});

// For exec: pointers into `strings`, then a null one.
[[nodiscard]] std::vector<char*> c_strings(Strings& strings);

Result<Path> find_program(const std::string& name);
// The two programs are installed side by side.
[[nodiscard]] Path agent_program();
[[nodiscard]] Path service_program();

}  // namespace etcd_agent::host
