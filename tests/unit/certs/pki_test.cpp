#include "etcd_agent/certs/pki.hpp"

#include <sys/stat.h>

#include "../../../src/certs/sign.hpp"
#include "scratch.hpp"

namespace etcd_agent::certs {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Not;

// One controller's configuration and tls.dir.
struct Controller {
  explicit Controller(const std::string& more = "") { configure(more); }

  void configure(const std::string& more) {
    const Path file = scratch.write("config.toml", R"(
      agent.runner = "process"
      etcd.client_urls = ["https://192.0.2.1:2379"]
      etcd.peer_urls = ["https://[2001:db8::1]:2380"]
    )" + more);
    const auto loaded = config::load(file);
    ASSERT_TRUE(loaded) << error_of(loaded);
    config = *loaded;
  }

  [[nodiscard]] Path file(const std::string& name) const { return config.tls.dir / name; }
  [[nodiscard]] std::string text(const std::string& name) const { return read_file(file(name)).value(); }
  [[nodiscard]] Certificates chain(const std::string& name) const {
    return read_certificates(file(name)).value();
  }
  [[nodiscard]] std::string problems(WallTime at = wall_now()) const {
    std::string all;
    for (const Problem& problem : survey(config, at).problems) {
      all += problem.text + "\n";
    }
    return all;
  }
  void take_ca_of(const Controller& other) const {
    ASSERT_TRUE(import_ca(config, export_ca(other.config).value(), false));
  }
  [[nodiscard]] bool accepts(const Controller& other) const {
    return path_to_trust(other.chain("client.crt"), chain("ca.crt")).has_value();
  }

  Scratch scratch;
  config::Config config;
};

struct Initialised : Controller {
  explicit Initialised(const std::string& more = "") : Controller(more) {
    EXPECT_EQ(error_of(init(config, false)), "(no error)");
  }
};

TEST(Init, NamesAndUsagesFitTheListeners) {
  const Initialised host(
      R"(tls = { extra_names = ["Etcd.Example", "*.site.example", "2001:DB8::9", ""], clients = ["api"] })");
  const Certificate server = host.chain("server.crt").front();
  EXPECT_THAT(server.names(), IsSupersetOf({"192.0.2.1", "etcd.example", "*.site.example", "2001:db8::9",
                                            "localhost", "127.0.0.1"}));
  EXPECT_TRUE(server.allows(XKU_SSL_SERVER) && server.allows(XKU_SSL_CLIENT));
  EXPECT_THAT(host.chain("peer.crt").front().names(),
              AllOf(Contains("2001:db8::1"), Not(Contains("192.0.2.1"))));
  const Certificate client = host.chain("clients/api.crt").front();
  EXPECT_EQ(client.common_name(), "api");
  EXPECT_FALSE(client.allows(XKU_SSL_SERVER) || client.is_ca());
  EXPECT_EQ(host.problems(), "");
  EXPECT_THAT(init(host.config, false).value(), IsEmpty());
}

TEST(Init, KeysArePrivateWhateverTheUmask) {
  const mode_t before = ::umask(0);
  const Initialised host;
  ::umask(before);
  for (const char* name : {"ca.key", "server.key", "peer.key", "client.key"}) {
    EXPECT_EQ(std::filesystem::status(host.file(name)).permissions(), std::filesystem::perms{0600}) << name;
  }
}

TEST(Init, RsaKeysMayEncipher) {
  const Initialised host("tls.key_type = 'rsa-2048'");
  EXPECT_NE(X509_get_key_usage(host.chain("server.crt").front().get()) & KU_KEY_ENCIPHERMENT, 0U);
}

TEST(Init, DryRunWritesNothing) {
  const Controller host;
  EXPECT_EQ(init(host.config, true).value().size(), 4U);
  EXPECT_FALSE(is_present(host.config.tls.dir));
}

TEST(Init, NeverReplacesACaWhoseKeyIsElsewhere) {
  const Initialised host;
  const std::string before = host.text("ca.crt");
  ASSERT_TRUE(remove_file(host.file("ca.key")));
  EXPECT_THAT(error_of(init(host.config, false)), HasSubstr("certs import"));
  EXPECT_EQ(host.text("ca.crt"), before);
}

TEST(Prepare, OnlyANewSiteGetsItsOwnCa) {
  const Controller host;
  EXPECT_THAT(error_of(prepare(host.config, false)),
              AllOf(HasSubstr("server.crt"), HasSubstr("certs import")));
  EXPECT_FALSE(is_present(host.config.tls.dir));
  EXPECT_TRUE(prepare(host.config, true));
  EXPECT_EQ(host.problems(), "");
}

TEST(Renew, KeepsTheKeyUnlessTold) {
  const Initialised host;
  const std::string key = host.text("server.key");
  const std::string certificate = host.text("server.crt");
  ASSERT_TRUE(renew(host.config, {}));
  EXPECT_EQ(host.text("server.key"), key);
  EXPECT_NE(host.text("server.crt"), certificate);
  ASSERT_TRUE(renew(host.config, {.new_keys = true}));
  EXPECT_NE(host.text("server.key"), key);
  EXPECT_EQ(host.problems(), "");
}

TEST(Renew, ANewNameMakesItDue) {
  Initialised host;
  EXPECT_GT(survey(host.config).next_renewal.value(), wall_now() + 270 * 24h);
  host.configure("etcd.advertise_client_urls = ['https://floating.example:2379']");
  EXPECT_EQ(renew(host.config, {.only_due = true}).value().size(), 1U);
  EXPECT_TRUE(host.chain("server.crt").front().covers("floating.example"));
}

TEST(Renew, NothingIsDueThatEndsWithItsCa) {
  const Initialised host("tls.ca_validity = '10d'");
  EXPECT_EQ(host.chain("server.crt").front().expires(), host.chain("ca.crt").front().expires());
  EXPECT_FALSE(survey(host.config).next_renewal);
  EXPECT_THAT(host.problems(wall_now() + 9 * 24h), HasSubstr("certs rotate begin"));
}

TEST(Renew, AnotherCasCertificateIsReplacedOnlyWhenAskedAndIsKept) {
  const Initialised host;
  const Initialised other;
  host.scratch.write("pki/server.crt", other.text("server.crt"));
  host.scratch.write("pki/server.key", other.text("server.key"));
  EXPECT_THAT(explain_failure(host.config).value(), HasSubstr("server.crt is not signed by a CA in"));
  EXPECT_THAT(renew(host.config, {.only_due = true}).value(), IsEmpty());
  EXPECT_THAT(renew(host.config, {}).value(), Contains(HasSubstr("server.crt.replaced-")));
  EXPECT_FALSE(explain_failure(host.config));
}

TEST(Survey, NamesTheFileAtFault) {
  const Initialised host;
  EXPECT_THAT(host.problems(wall_now() + 350 * 24h), HasSubstr("server.crt expires at"));
  EXPECT_THAT(host.problems(wall_now() + 366 * 24h), HasSubstr("client.crt expired at"));
  EXPECT_THAT(host.problems(wall_now() - 24h), HasSubstr("peer.crt is not valid until"));

  host.scratch.write("pki/client.key", host.text("peer.key"));
  EXPECT_THAT(explain_failure(host.config).value(),
              AllOf(HasSubstr("client.crt does not match"), HasSubstr("client.key")));
  EXPECT_TRUE(prepare(host.config, false)) << "etcd does not need the agent's certificate";

  host.scratch.write("pki/server.crt", host.text("server.crt").substr(0, 200));
  EXPECT_THAT(error_of(prepare(host.config, false)), HasSubstr("server.crt: a certificate is damaged"));
  host.scratch.write("pki/server.crt", "");
  EXPECT_THAT(explain_failure(host.config).value(), HasSubstr("server.crt: there is no certificate"));
}

TEST(Survey, APeerCertificateExplainsNoProbe) {
  const Initialised host;
  host.scratch.write("pki/peer.key", host.text("client.key"));
  EXPECT_FALSE(explain_failure(host.config));
  EXPECT_EQ(survey(host.config).problems.at(0).severity, Severity::fatal);
}

TEST(Survey, AnOpenKeyIsReportedAndMended) {
  const Initialised host;
  ASSERT_EQ(::chmod(host.file("server.key").c_str(), 0644), 0);
  EXPECT_THAT(host.problems(), HasSubstr("mode 0600"));
  ASSERT_TRUE(renew(host.config, {.only_due = true}));
  EXPECT_EQ(host.problems(), "");
}

TEST(CaChange, AControllerOneStageBehindStaysCompatible) {
  const Initialised active;
  const Controller standby;
  standby.take_ca_of(active);
  const Certificates first = active.chain("ca.crt");
  for (const Stage stage : {Stage::begun, Stage::switched, Stage::steady}) {
    ASSERT_TRUE(change_ca(active.config, stage, false));
    EXPECT_TRUE(active.accepts(standby) && standby.accepts(active));
    EXPECT_EQ(path_to_trust(active.chain("server.crt"), first).has_value(), stage != Stage::steady);
    EXPECT_FALSE(import_risk(standby.config, export_ca(active.config).value()).value());
    standby.take_ca_of(active);
    EXPECT_EQ(survey(standby.config).stage, stage);
    EXPECT_EQ(active.problems() + standby.problems(), "");
  }
  EXPECT_EQ(standby.chain("ca.crt").size(), 1U);
  EXPECT_FALSE(is_present(standby.file("ca-old.key")) || is_present(standby.file("ca-next.key")));
}

TEST(CaChange, StepsGoInOrder) {
  const Initialised host;
  EXPECT_THAT(error_of(change_ca(host.config, Stage::steady, false)), HasSubstr("rotate begin"));
  ASSERT_TRUE(change_ca(host.config, Stage::begun, false));
  EXPECT_THAT(error_of(change_ca(host.config, Stage::begun, false)), HasSubstr("rotate switch"));
  EXPECT_THAT(error_of(change_ca(host.config, Stage::steady, false)), HasSubstr("rotate switch"));
}

TEST(CaChange, AnInterruptedSwitchIsCompletedByRenewal) {
  const Initialised host;
  ASSERT_TRUE(change_ca(host.config, Stage::begun, false));
  host.scratch.write("pki/ca-old.key", host.text("ca.key"));
  EXPECT_EQ(survey(host.config).stage, Stage::begun);
  host.scratch.write("pki/ca.key", host.text("ca-next.key"));
  EXPECT_EQ(survey(host.config).stage, Stage::switched);
  EXPECT_EQ(renew(host.config, {.only_due = true}).value().size(), 3U);
  EXPECT_EQ(host.problems(), "");
}

TEST(Import, AStaleOrForeignCaIsARiskAndTheOldOneIsKept) {
  const Initialised host;
  const std::string stale = export_ca(host.config).value();
  ASSERT_TRUE(change_ca(host.config, Stage::begun, false));
  EXPECT_TRUE(import_risk(host.config, stale).value());
  const std::string foreign = export_ca(Initialised().config).value();
  EXPECT_TRUE(import_risk(host.config, foreign).value());

  const std::string own = export_ca(host.config).value();
  const std::string kept = import_ca(host.config, foreign, false).value().front();
  EXPECT_EQ(read_file(kept.substr(0, kept.find(':'))).value(), own);
  EXPECT_EQ(host.problems(), "");
}

TEST(Import, TakesPlainPemAsAnEditorSavesIt) {
  const Initialised source;
  const Controller host;
  ASSERT_TRUE(import_ca(
      host.config, "\xEF\xBB\xBF" + replace_all(source.text("ca.key") + source.text("ca.crt"), "\n", "\r\n"),
      false));
  EXPECT_TRUE(source.accepts(host));
}

TEST(Import, RefusesWhatIsNoCa) {
  const Initialised source;
  const Controller host;
  const auto refusal = [&](const std::string& text) { return error_of(import_ca(host.config, text, false)); };
  EXPECT_THAT(refusal(""), HasSubstr("no certificate"));
  EXPECT_THAT(refusal(source.text("ca.crt")), HasSubstr("no private key"));
  EXPECT_THAT(refusal(source.text("server.crt") + source.text("server.key")), HasSubstr("belongs to no CA"));
  EXPECT_THAT(refusal(export_ca(source.config).value().substr(0, 100)), HasSubstr("damaged"));
  EXPECT_THAT(refusal(R"({"format": 2})"), HasSubstr("later etcd-agent"));
  EXPECT_FALSE(is_present(host.config.tls.dir));
}

}  // namespace
}  // namespace etcd_agent::certs
