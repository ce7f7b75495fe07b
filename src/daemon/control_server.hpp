// The control socket. A client that says nothing, or too much, costs only its own connection.
#pragma once

#include <list>

#include "duty.hpp"

namespace etcd_agent::daemon {

class ControlServer {
 public:
  using Handler = std::function<void(const std::string& verb, const Json& request, const Reply& reply)>;

  ControlServer(Loop& loop, Path path, Handler handler)
      : loop_(loop), path_(std::move(path)), handler_(std::move(handler)) {}

  Result<> listen();
  // Besides the daemon's own user. Empty for nobody.
  Result<> admit_group(const std::string& group) const;

 private:
  struct Connection {
    std::shared_ptr<Fd> socket;
    Subscription request;
    Subscription patience;
  };

  void accept();
  void serve(std::list<Connection>::iterator connection);

  Loop& loop_;
  Path path_;
  Handler handler_;
  Fd listener_;
  Subscription accepting_;
  std::list<Connection> silent_;  // that have not yet asked, oldest first
};

}  // namespace etcd_agent::daemon
