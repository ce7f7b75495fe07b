// Long work on the data, and what it may do to etcd meanwhile.
#pragma once

#include "etcd_agent/control/runtime.hpp"

namespace etcd_agent::control {

// Whether restart.before_maintenance has run, and restart.after_maintenance has yet to succeed. The end of
// any operation sees to that, and the daemon begins one for the purpose if need be.
[[nodiscard]] bool is_manager_held_off(const config::Site& site);

// The right to do long work on the data, which one process has at a time. A stop kills that process.
class Operation {
 public:
  // Refuses, naming the other, if one is still under way after `patience`. `name` is a noun: "restore".
  static Result<Operation> begin(const config::Config& config, std::string name, Duration patience = 2s);
  Operation(Operation&&) = default;
  Operation& operator=(Operation&&) = delete;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  ~Operation();

  [[nodiscard]] const Runtime& runtime() const { return runtime_; }

  // etcd may fall silent until further notice, as during a defragmentation. That is no hang.
  Result<> expect_pause(bool expected);
  // Ends etcd if it runs, and keeps every launch waiting. The goal stays as it is.
  Result<> take_etcd_down();
  // Lets launches go on and, if etcd is wanted, waits until it serves. The operation is still this process's,
  // so it can look at the result and take etcd down again. While it lasts, launch ignores the manifest's
  // intent.
  Result<> bring_etcd_back(Duration timeout = 10min);

 private:
  Operation(const config::Config& config, std::string name, Fd lock);
  Result<> publish();
  Result<> hold_manager_off();
  Result<> let_manager_go_on();

  Runtime runtime_;
  Strings before_maintenance_;
  Strings after_maintenance_;
  OperationRecord record_;
  Fd lock_;
  bool manager_told_ = false;
};

}  // namespace etcd_agent::control
