#include "etcd_agent/config/accepted.hpp"
#include "scratch.hpp"

namespace etcd_agent::config {
namespace {

class Provisioning : public testing::Test {
 protected:
  Result<Config> load_with(std::string_view parameters, std::string_view toml) {
    const Path file = scratch.write("heat-params", parameters);
    return load(scratch.write("config.toml", fmt::format("parameters.files = ['{}']\n{}", file, toml)));
  }

  Scratch scratch;
};

TEST_F(Provisioning, ParametersFillValuesOfEveryKind) {
  const Config config = load_with("SW_VERSION=\"26.10\"\r\nPRIMARY=True\nIP=192.0.2.7\nEMPTY=\"\"\n", R"(
    data.software_version = "${SW_VERSION}"
    role.initial_primary = "${PRIMARY}"
    etcd.client_urls = ["https://${IP}:${PORT:-2379}"]
    restart.budget = "${EMPTY:-7}"
    service.environment.NOTE = "$${IP} costs $5"
  )")
                            .value();
  EXPECT_EQ(config.data.software_version, "26.10");
  EXPECT_TRUE(config.role.initial_primary);
  EXPECT_EQ(config.etcd.client_urls.at(0).text(), "https://192.0.2.7:2379");
  EXPECT_EQ(config.restart.budget, 7);
  EXPECT_EQ(config.service.environment.at("NOTE"), "${IP} costs $5");
}

TEST_F(Provisioning, EveryUnsetParameterIsNamed) {
  EXPECT_THAT(error_of(load_with("", "etcd.name = '${A}'\nauth.user = '${B}'\ntls.dir = '${C'")),
              testing::AllOf(testing::HasSubstr("config.toml:2: etcd.name: the parameter A is not set in"),
                             testing::HasSubstr("parameter B"),
                             testing::HasSubstr("tls.dir: a parameter is written")));
}

TEST_F(Provisioning, AMistypedAssignmentDoesNotFallBackOnTheDefault) {
  const std::string toml = "data.software_version = '${V:-db}'";
  for (const char* line : {"V: 24.09", "V\u00A0=24.09", "declare -x V=24.09"}) {
    EXPECT_THAT(error_of(load_with(line, toml)), testing::HasSubstr(":1 looks meant to set the parameter V"));
  }
  EXPECT_EQ(load_with("[ \"$V\" = x ] || true", toml).value().data.software_version, "db");
}

TEST_F(Provisioning, OnlyAnOptionalFileMayBeMissing) {
  EXPECT_TRUE(load_with("", fmt::format("parameters.optional_files = ['{}']", scratch / "absent")));
  const Path file = scratch.write("config.toml", fmt::format("parameters.files = '{}'", scratch / "absent"));
  EXPECT_THAT(error_of(load(file)), testing::HasSubstr("absent"));
}

TEST_F(Provisioning, AValueStaysText) {
  const Config config = load_with("A='${B}; $(reboot)'\nB=x\n", R"(
    hooks.list.command = ["echo", "${A}"]
    hooks.script.command = 'echo "${A}" ${AGENT_STATE}'
  )")
                            .value();
  EXPECT_EQ(config.hooks.at("list").recipient.command.at(1), "${B}; $(reboot)");
  EXPECT_EQ(config.hooks.at("script").recipient.command.at(2),
            R"(A='${B}; $(reboot)'; echo "${A}" ${AGENT_STATE})");
}

TEST_F(Provisioning, TheAcceptedCopyOutlivesTheParameterFile) {
  const std::string toml = fmt::format(
      "agent.state_dir = '{}'\nauth = {{user = '${{U}}', password_file = '/p'}}", scratch / "state");
  ASSERT_TRUE(accept(load_with("U='${again}'", toml).value()));
  ASSERT_TRUE(remove_file(scratch / "heat-params"));
  EXPECT_EQ(load_accepted(scratch / "state").value().auth.user, "${again}");
}

TEST_F(Provisioning, WhatAStopNeedsTakesNoParameters) {
  EXPECT_THAT(error_of(load_with("D=/x", "agent.runtime_dir = '${D}'")),
              testing::HasSubstr("takes no parameters"));
}

TEST_F(Provisioning, DisablingTlsDoesNotAllowAnOpenPort) {
  const std::string toml = "tls.disabled = '${OFF}'\netcd.client_urls = 'https://192.0.2.7:2379'\n";
  EXPECT_THAT(error_of(load_with("OFF=True", toml)), testing::HasSubstr("allow_insecure"));
  EXPECT_EQ(load_with("OFF=True", toml + "etcd.allow_insecure = '${OFF}'").value().endpoint().url,
            "http://192.0.2.7:2379");
}

TEST_F(Provisioning, HeatsCurlCommandIsRead) {
  const std::string toml = "ready.heat = '${WAIT_CURL}'";
  const Recipient recipient =
      load_with(
          R"(WAIT_CURL="curl --insecure -i -X POST -H 'X-Auth-Token: a:b' -H 'Accept: application/json' https://heat.example/v1/signal")",
          toml)
          .value()
          .ready.value()
          .recipient;
  EXPECT_EQ(recipient.url, "https://heat.example/v1/signal");
  EXPECT_EQ(recipient.headers.at("X-Auth-Token"), "a:b");
  EXPECT_FALSE(recipient.trust.verify);
  EXPECT_THAT(error_of(load_with("WAIT_CURL='curl -u me:secret https://heat.example/'", toml)),
              testing::AllOf(testing::HasSubstr("word 2"), testing::Not(testing::HasSubstr("secret"))));
}

TEST_F(Provisioning, ACurlCommandMayContinueItsLines) {
  const auto config = load_with("", "ready.heat = '''curl -k\\\n-H 'Token: abc'\\\nhttps://heat.example/'''");
  EXPECT_EQ(config.value().ready.value().recipient.headers.at("Token"), "abc");
}

TEST_F(Provisioning, MistakesAreExplained) {
  for (const auto& [toml, expected] : std::map<std::string, std::string>{
           {"hooks.a = {url = 'http://a.example/', on = ['dead']}", "is no state"},
           {"hooks.a.timeout = '1s'", "either a command or a url"},
           {"hooks.command = 'true'", "[hooks.notify]"},
           {"hooks.a = {url = 'http://a.example/', headers.X = \"a\\nb\"}", "one line"},
           {"ready = {url = 'http://a.example/', command = 'true'}", "only one"},
           {"ready.url = 'file:///etc/passwd'", "begins with http"},
           {"tls.magnum.url = 'http://a.example/v1'", "tls.magnum.trust_id: is missing"},
           {"tls.extra_names = ['a,IP:192.0.2.1']", "neither a host name"},
           {"tls.clients = ['../ca']", "letters, digits"},
           {"tls.dir = '/opt/etcd/pki'", "on the volume"},
           {"tls = {validity = '1d', renew_before = '2d'}", "less than"}}) {
    EXPECT_THAT(error_of(load_with("", toml)), testing::HasSubstr(expected)) << toml;
  }
}

}  // namespace
}  // namespace etcd_agent::config
