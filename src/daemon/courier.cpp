#include "courier.hpp"

#include "etcd_agent/client/outbound.hpp"

namespace etcd_agent::daemon {

void Courier::deliver(const config::Recipient& recipient, Notice notice, Done done) {
  done_ = std::move(done);
  if (recipient.command.empty()) {
    post(recipient, std::move(notice));
  } else {
    run(recipient, std::move(notice));
  }
}

void Courier::run(const config::Recipient& recipient, Notice notice) {
  notice.variables.merge(agent_.config.proxy.variables());
  child_ = agent_.run_command({.arguments = recipient.command, .environment = std::move(notice.variables)},
                              {.timeout = recipient.timeout, .input = notice.json + "\n"},
                              [this](const Result<host::Finished>& finished) {
                                const auto output = output_from(finished, "the command");
                                finish(output ? Result<>() : std::unexpected(output.error()));
                              });
}

void Courier::post(const config::Recipient& recipient, Notice notice) {
  client::HttpRequest request{.method = "POST",
                              .url = recipient.url,
                              .headers = {recipient.headers.begin(), recipient.headers.end()},
                              .body = std::move(notice.json),
                              .timeout = recipient.timeout};
  if (std::ranges::none_of(request.headers,
                           [](const auto& header) { return lowercase(header.first) == "content-type"; })) {
    request.headers.emplace_back("Content-Type", "application/json");
  }
  worker_.submit([this, request, trust = recipient.trust, proxy = agent_.config.proxy,
                  cancellation = cancellation_]() -> Callback {
    const auto response = client::call_out(request, trust, proxy, cancellation.get());
    return [this, cancellation, outcome = response ? Result<>() : std::unexpected(response.error())] {
      if (!cancellation->cancelled()) {
        finish(outcome);
      }
    };
  });
}

void Courier::finish(const Result<>& outcome) { std::exchange(done_, nullptr)(outcome); }

}  // namespace etcd_agent::daemon
