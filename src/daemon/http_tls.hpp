// The HTTP server's certificate, kept in step with its files.
#pragma once

#include <boost/asio/ssl/context.hpp>
#include <memory>

#include "etcd_agent/config/http.hpp"

namespace etcd_agent::daemon::web {

using TlsContext = std::shared_ptr<boost::asio::ssl::context>;

class TlsFiles {
 public:
  // Takes up renewed files. The old ones serve until the new are whole.
  Result<> refresh(const config::Http& settings);
  // Null for plain HTTP.
  [[nodiscard]] const TlsContext& context() const { return context_; }

 private:
  TlsContext context_;
  std::string stamp_;
};

}  // namespace etcd_agent::daemon::web
