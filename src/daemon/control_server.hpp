// The control socket. Its clients together hold a bounded number of descriptors, whatever they do, and the
// loop turns between any two of them.
#pragma once

#include <list>
#include <map>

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

  void await_clients();
  void accept();
  void serve(std::list<Connection>::iterator connection);
  void note_unanswered(const std::string& verb, const std::shared_ptr<Fd>& socket);

  Loop& loop_;
  Path path_;
  Handler handler_;
  Fd listener_;
  Subscription accepting_;
  std::list<Connection> silent_;  // that have not yet asked, oldest first
  std::map<std::string, std::list<std::weak_ptr<Fd>>>
      unanswered_;  // whose Reply the handler has kept, by verb
};

}  // namespace etcd_agent::daemon
