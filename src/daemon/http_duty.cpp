// Keeps the HTTP server listening as configured, and routes its requests.
#include "duties.hpp"

#include "etcd_agent/base/json.hpp"
#include "gardener_api.hpp"
#include "http_server.hpp"
#include "metrics.hpp"

namespace etcd_agent::daemon {
namespace {

class HttpDuty : public Duty {
 public:
  explicit HttpDuty(Agent& agent) : agent_(agent), gardener_(agent) {}

  void update() override {
    if (std::exchange(settings_, agent_.config.http) != agent_.config.http) {
      listen();
    }
  }

  void report(const Report& report) const override {
    if (!settings_.listen) {
      return;
    }
    report.json["http"] = {{"url", settings_.listen->text()},
                           {"error", problem_.empty() ? Json() : Json(problem_)}};
    if (problem_.empty()) {
      report.line("http", settings_.listen->text());
    } else {
      report.warn(problem_);
    }
  }

 private:
  // A port that is taken, or an address or certificate that comes later, must not keep etcd from being looked
  // after.
  void listen() {
    retry_.reset();
    server_.reset();
    auto server =
        serve_http(agent_.loop, settings_,
                   [this](const HttpRequest& request, const Respond& respond) { route(request, respond); });
    const std::string problem = server ? "" : "no HTTP server: " + server.error().message;
    if (std::exchange(problem_, problem) != problem && !problem.empty()) {
      agent_.record_event("http", problem);
    }
    if (server) {
      server_ = std::move(*server);
    } else {
      retry_ = agent_.loop.after(2s, [this] { listen(); });
    }
  }

  void route(const HttpRequest& request, const Respond& respond) {
    const auto& [state, reason] = agent_.situation.status;
    const auto health = [&](bool good) {
      return HttpResponse{good ? 200U : 503U, fmt::format("{}: {}\n", name_of(state), reason)};
    };
    if (request.path == "/metrics") {
      respond({200, metrics_text(agent_.full_status()), "text/plain; version=0.0.4; charset=utf-8"});
    } else if (request.path == "/livez") {
      respond(health(state != policy::State::failed));
    } else if (request.path == "/readyz") {
      respond(health(state == policy::State::running));
    } else if (!gardener_.handle(request, respond)) {
      respond({404, "no such path. Try /metrics, /livez or /readyz\n"});
    }
  }

  Agent& agent_;
  GardenerApi gardener_;
  config::Http settings_;
  std::string problem_;
  Subscription server_;
  Subscription retry_;
};

}  // namespace

std::unique_ptr<Duty> make_http_duty(Agent& agent) { return std::make_unique<HttpDuty>(agent); }

}  // namespace etcd_agent::daemon
