#include "etcd_agent/base/json.hpp"
#include "etcd_agent/client/outbound.hpp"
#include "signer.hpp"

namespace etcd_agent::certs {
namespace {

std::string without_final_slash(std::string url) {
  url.erase(url.find_last_not_of('/') + 1);
  return url;
}

// Templates give the v2.0 endpoint, for Kubernetes' sake, but trusts are a v3 feature.
std::string token_url(const std::string& auth_url) {
  std::string url = without_final_slash(auth_url);
  if (url.ends_with("/v2.0") || url.ends_with("/v3")) {
    url.erase(url.rfind('/'));
  }
  return url + "/v3/auth/tokens";
}

class MagnumSession {
 public:
  explicit MagnumSession(const config::Config& config)
      : config_(config), magnum_(*config.tls.issuing.signer.magnum) {}

  Result<> log_in() {
    Json body;
    body["auth"]["identity"]["methods"] = Json::array({"password"});
    body["auth"]["identity"]["password"]["user"] = {{"id", magnum_.user_id}, {"password", magnum_.password}};
    body["auth"]["scope"]["OS-TRUST:trust"]["id"] = magnum_.trust_id;
    const auto response = TRY(send(token_url(magnum_.auth_url), body));
    const auto token = response.header("X-Subject-Token");
    if (!token) {
      return fail("the answer has no X-Subject-Token");
    }
    headers_.emplace_back("X-Auth-Token", *token);
    headers_.emplace_back("OpenStack-API-Version", "container-infra latest");
    return {};
  }

  Result<Certificates> ca() const {
    const std::string query = magnum_.ca_cert_type.empty() ? "" : "?ca_cert_type=" + magnum_.ca_cert_type;
    return certificates_at("/" + magnum_.cluster_uuid + query, Json());
  }

  Result<Certificates> sign(const std::string& request) const {
    Json body{{"cluster_uuid", magnum_.cluster_uuid}, {"csr", request}};
    if (!magnum_.ca_cert_type.empty()) {
      body["ca_cert_type"] = magnum_.ca_cert_type;
    }
    return certificates_at("", body);
  }

 private:
  // A GET if there is no body.
  Result<client::HttpResponse> send(const std::string& url, const Json& body) const {
    client::HttpRequest request{
        .url = url, .headers = headers_, .timeout = config_.tls.issuing.signer.timeout};
    if (!body.is_null()) {
      request.method = "POST";
      request.body = json_text(body);
    }
    return client::call_out(std::move(request), magnum_.trust, config_.proxy);
  }

  Result<Certificates> certificates_at(const std::string& suffix, const Json& body) const {
    const auto response = TRY(send(without_final_slash(magnum_.url) + "/certificates" + suffix, body));
    const Json answer = parse_json(response.body).value_or(Json());
    if (!answer.contains("pem") || !answer["pem"].is_string()) {
      return fail("the answer has no \"pem\"");
    }
    return parse_certificates(answer["pem"].get<std::string>());
  }

  const config::Config& config_;
  const config::Magnum& magnum_;
  client::Headers headers_{{"Content-Type", "application/json"}, {"Accept", "application/json"}};
};

}  // namespace

Result<Certificates> ask_magnum(const config::Config& config, const std::string& request) {
  MagnumSession session(config);
  TRY(during("the trust login at Keystone (tls.magnum.auth_url) failed", session.log_in()));
  const Certificates cas = TRY(during("Magnum (tls.magnum.url) gave no CA", session.ca()));
  Certificates answer = TRY(during("Magnum (tls.magnum.url) did not sign", session.sign(request)));
  answer.insert(answer.end(), cas.begin(), cas.end());
  return answer;
}

}  // namespace etcd_agent::certs
