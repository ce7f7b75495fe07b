// These look at what rclone would be told, and never run it.
#include "../../../src/offsite/environment.hpp"

#include "../../../src/offsite/rclone.hpp"
#include "scratch.hpp"

namespace etcd_agent::offsite {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Key;
using testing::Not;

class Environment : public testing::Test {
 protected:
  Result<Connection> set_up_with(const std::string& toml, const Variables& ours = {},
                                 const std::string& remote = "offsite:bucket/site") {
    const auto text =
        fmt::format("[agent]\nrunner = 'process'\n[backup]\nremote = \"{}\"\n[offsite]\n{}", remote, toml);
    const auto config = TRY(config::load(scratch.write("config.toml", text)));
    return set_up(config, *config.offsite.remote, ours);
  }

  Variables options_with(const std::string& toml, const Variables& ours = {}) {
    constexpr std::string_view prefix = "RCLONE_CONFIG_ETCDAGENTPROVIDER_";
    const auto connection = set_up_with(toml, ours);
    EXPECT_TRUE(connection) << error_of(connection);
    Variables options;
    for (const auto& [name, value] : connection.value().environment) {
      if (name.starts_with(prefix)) options[lowercase(name.substr(prefix.size()))] = value;
    }
    return options;
  }

  std::string from_file(std::string_view provider, std::string_view content) {
    return fmt::format("provider = '{}'\ncredentials = '{}'", provider, scratch.write("secret", content));
  }

  Scratch scratch;
  const Variables aws{{"AWS_ACCESS_KEY_ID", "the-id"}, {"AWS_SECRET_ACCESS_KEY", "the-secret"}};
};

TEST_F(Environment, EachProviderTakesItsUsualVariables) {
  EXPECT_EQ(options_with("provider = 's3'\nregion = 'eu-west-1'", aws),
            (Variables{{"type", "s3"},
                       {"provider", "AWS"},
                       {"region", "eu-west-1"},
                       {"access_key_id", "the-id"},
                       {"secret_access_key", "the-secret"}}));
  EXPECT_EQ(options_with("provider = 'azure'", {{"STORAGE_ACCOUNT", "a"}, {"STORAGE_KEY", "k"}}),
            (Variables{{"type", "azureblob"}, {"account", "a"}, {"key", "k"}}));
  EXPECT_EQ(options_with("provider = 'gcs'", {{"GOOGLE_APPLICATION_CREDENTIALS", "/key.json"}}),
            (Variables{{"type", "google cloud storage"},
                       {"bucket_policy_only", "true"},
                       {"service_account_file", "/key.json"}}));
  EXPECT_EQ(
      options_with("provider = 'swift'", {{"OS_AUTH_URL", "u"},
                                          {"OS_DOMAIN_NAME", "d"},
                                          {"OS_USERNAME", "n"},
                                          {"OS_PASSWORD", "p"},
                                          {"OS_TENANT_NAME", "t"}}),
      (Variables{
          {"type", "swift"}, {"auth", "u"}, {"domain", "d"}, {"user", "n"}, {"key", "p"}, {"tenant", "t"}}));
}

TEST_F(Environment, CredentialsComeFromFilesAsPeopleSaveThem) {
  const Variables wanted{{"access_key_id", "id"}, {"secret_access_key", "a$b/c="}};
  for (const auto* content : {"\xEF\xBB\xBF"
                              "export AWS_ACCESS_KEY_ID=id\r\nAWS_SECRET_ACCESS_KEY='a$b/c='\r\n",
                              "[default]\naws_access_key_id = id\naws_secret_access_key = a$b/c=\n",
                              R"( {"accessKeyID": "id", "secretAccessKey": "a$b/c=", "other": true})"}) {
    EXPECT_THAT(options_with(from_file("s3", content), aws), IsSupersetOf(wanted)) << content;
  }
  scratch.write("folder/accessKeyID", "id\r\n");
  scratch.write("folder/AWS_SECRET_ACCESS_KEY", "a$b/c=\n");
  EXPECT_THAT(options_with(fmt::format("provider = 's3'\ncredentials = '{}'", scratch / "folder")),
              IsSupersetOf(wanted));
  EXPECT_EQ(options_with(from_file("gcs", R"({"private_key": "k"})"))["service_account_file"],
            scratch / "secret");
}

TEST_F(Environment, SystemdsCredentialsAreNotMixedWithTheEnvironments) {
  scratch.write("systemd/offsite", "AWS_ACCESS_KEY_ID=id\nAWS_SECRET_ACCESS_KEY=key\n");
  auto ours = aws;
  ours.insert({{"CREDENTIALS_DIRECTORY", scratch / "systemd"}, {"AWS_SESSION_TOKEN", "of another key"}});
  auto options = options_with("provider = 's3'", ours);
  EXPECT_EQ(options["secret_access_key"], "key");
  EXPECT_THAT(options, Not(Contains(Key("session_token"))));
}

TEST_F(Environment, InstanceMetadataIsUsedOnlyOnRequest) {
  for (const std::string provider : {"s3", "azure", "gcs", "swift"}) {
    EXPECT_THAT(error_of(set_up_with("provider = '" + provider + "'")), HasSubstr("no credentials"));
  }
  EXPECT_EQ(set_up_with("")->environment["AWS_EC2_METADATA_DISABLED"], "true");
  const std::string asked = "instance_metadata = true\nprovider = ";
  EXPECT_THAT(set_up_with(asked + "'s3'")->environment, Not(Contains(Key("AWS_EC2_METADATA_DISABLED"))));
  EXPECT_EQ(options_with(asked + "'s3'")["env_auth"], "true");
  EXPECT_EQ(options_with(asked + "'azure'", {{"STORAGE_ACCOUNT", "a"}})["use_msi"], "true");
}

TEST_F(Environment, TheBucketMayComeFromStorageContainer) {
  EXPECT_THAT(error_of(set_up_with("provider = 's3'", aws, "offsite:")), HasSubstr("names no bucket"));
  auto ours = aws;
  ours["STORAGE_CONTAINER"] = "backups";
  EXPECT_EQ(set_up_with("provider = 's3'", ours, "offsite:")->shown.shown(), "offsite:backups");
}

TEST_F(Environment, StrayVariablesDoNotReachRclone) {
  const auto connection =
      set_up_with("", {{"RCLONE_DRY_RUN", "true"}, {"RCLONE_CONFIG_OFFSITE_TYPE", "local"}});
  EXPECT_THAT(connection->environment, Not(Contains(Key("RCLONE_DRY_RUN"))));
  EXPECT_THAT(connection->environment, Contains(Key("RCLONE_CONFIG_OFFSITE_TYPE")));
}

TEST_F(Environment, MessagesLoseTheirSecrets) {
  const auto connection = set_up_with("", {{"https_proxy", "http://me:hunter2@proxy:3128"}},
                                      ":s3,endpoint='http://a:1',secret_access_key=sesame:bucket");
  EXPECT_EQ(connection->shown.shown(), ":s3:bucket");
  EXPECT_EQ(
      last_words("2027/01/02 08:00:00 ERROR : first\n2027/01/02 08:00:01 no sesame\n\tvia me:hunter2@proxy\n",
                 connection->secrets),
      "no *** via ***@proxy");
}

TEST_F(Environment, MistakesInTheConfigurationAreNamed) {
  EXPECT_THAT(error_of(set_up_with("", {}, "bucket/site")), HasSubstr("must be a remote such as"));
  EXPECT_THAT(error_of(set_up_with("", {}, "s3://bucket/site")), HasSubstr("is a URL"));
  EXPECT_THAT(error_of(set_up_with("", {}, "/var/backups/etcd-agent/copy")),
              HasSubstr("overlaps backup.dir"));
  EXPECT_THAT(error_of(set_up_with("endpoint = 'x'")), HasSubstr("no effect without offsite.provider"));
  EXPECT_THAT(error_of(set_up_with("host = '../other'")), HasSubstr("offsite.host"));
  EXPECT_THAT(error_of(set_up_with(from_file("s3", "AWS_SECRET_ACCESS_KEY=x"))),
              HasSubstr("AWS_ACCESS_KEY_ID"));
  EXPECT_THAT(error_of(set_up_with(from_file("s3", R"({"secretAccessKey": "sesame)"))),
              Not(HasSubstr("sesame")));
}

}  // namespace
}  // namespace etcd_agent::offsite
