#include "etcd_agent/config/import.hpp"

#include "scratch.hpp"

namespace etcd_agent::config {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

std::string import_sample(const std::string& name) {
  return read_file(Path(TESTS_DIR) / "samples" / name).value();
}

class Import : public testing::Test {
 protected:
  Config imported(std::string_view text) {
    const auto result = import_setup(text, "/etc/default/etcd", host);
    EXPECT_TRUE(result) << error_of(result);
    notes.clear();
    for (const ImportNote& note : result.value().notes) {
      notes += fmt::format("{} {}: {}\n", name_of(note.kind), note.key, note.why);
    }
    return interpret(parse_settings(result.value().toml, "out").value(), "out").value();
  }
  [[nodiscard]] std::string refusal(std::string_view text) const {
    return error_of(import_setup(text, "/f", host));
  }

  void files_belong_to(const std::string& user) {
    host.owner_of = [user](const Path&) { return user; };
  }
  void mount(const Path& at, Volume volume) {
    host.volume_at = [=](const Path& path) { return path == at ? volume : Volume::none; };
  }

  Surroundings host;
  std::string notes;
};

constexpr std::string_view debian_unit = R"([Service]
Environment=DAEMON_ARGS=
Environment=ETCD_NAME=%H
Environment=ETCD_DATA_DIR=/var/lib/etcd/default
EnvironmentFile=-/etc/default/%p
User=etcd
#ExecStart=/bin/sh -c "GOMAXPROCS=$(nproc) /usr/bin/etcd $DAEMON_ARGS"
ExecStart=/usr/bin/etcd $DAEMON_ARGS
)";

TEST_F(Import, AStarlingXStandby) {
  host.unit_text = std::string(debian_unit) + import_sample("starlingx-override.conf");
  const Config config = imported(import_sample("starlingx.env"));
  EXPECT_EQ(config.etcd.name, "controller");
  ASSERT_EQ(config.etcd.client_urls.size(), 2);
  EXPECT_EQ(config.etcd.client_urls[0].text(), "https://[2001:db8:206::1]:2379");
  EXPECT_EQ(config.etcd.client_urls[1].text(), "https://127.0.0.1:2379");
  EXPECT_THAT(config.etcd.flags, ElementsAre(Pair("snapshot-count", "10000")));
  EXPECT_TRUE(config.tls.client.require_client_certs);
  EXPECT_FALSE(config.etcd.allow_insecure);
  EXPECT_EQ(config.data.base_dir, "/opt/etcd");
  EXPECT_EQ(config.data.software_version, "db");
  EXPECT_EQ(config.data.volume, Volume::drbd);
  EXPECT_EQ(config.role.mode, Role::Mode::initial_primary);
  EXPECT_FALSE(config.role.initial_primary);
  EXPECT_EQ(config.service.user, "root");
  EXPECT_EQ(config.service.slice, "k8splatform.slice");
  EXPECT_EQ(config.service.io_weight, 1000);
  EXPECT_THAT(config.service.environment, ElementsAre(Pair("GOMAXPROCS", "2")));
  for (const char* key :
       {"ENABLE_V2", "PROXY", "PROXY_READ_TIMEOUT", "DEBUG", "ELECTION_TIMEOUT", "MAX_WALS"}) {
    EXPECT_THAT(notes, HasSubstr(fmt::format("dropped ETCD_{}:", key)));
  }
  EXPECT_THAT(notes, HasSubstr("changed ETCD_LISTEN_CLIENT_URLS:"));
}

TEST_F(Import, DebiansUnitSuppliesWhatItsFileLeavesOut) {
  host = {.unit_text = std::string(debian_unit), .unit_enabled = true, .host_name = "box"};
  files_belong_to("etcd");
  const Config config = imported("# ETCD_NAME=x\nDAEMON_ARGS=\"--max-txn-ops 256 --enable-pprof\"\n");
  EXPECT_EQ(config.etcd.name, "box");
  EXPECT_EQ(config.data.base_dir, "/var/lib/etcd");
  EXPECT_EQ(config.data.dir, "/var/lib/etcd/default");
  EXPECT_EQ(config.data.volume, Volume::none);
  EXPECT_EQ(config.role.mode, Role::Mode::always);
  EXPECT_THAT(config.etcd.flags, ElementsAre(Pair("enable-pprof", "true"), Pair("max-txn-ops", "256")));
}

TEST_F(Import, AUnitThatReadsAnotherFileIsIgnored) {
  host.unit_text = "[Service]\nEnvironmentFile=/etc/etcd/etcd.conf\nUser=other\n";
  files_belong_to("root");
  EXPECT_EQ(imported("ETCD_NAME=a").service.user, "root");
}

TEST_F(Import, AUnitsVariablesAreFilledIn) {
  host.unit_text =
      "[Service]\nEnvironmentFile=/etc/default/etcd\nEnvironment=NODE=unit DISK=/srv\n"
      "ExecStart=/usr/bin/etcd --name ${NODE} --data-dir=${DISK}/etcd --cors=${UNSET} $ETCD_OPTS $UNSET\n";
  const Config config = imported("NODE=n1\nETCD_OPTS='--max-txn-ops 256'\n");
  EXPECT_EQ(config.etcd.name, "n1");
  EXPECT_EQ(config.data.dir, "/srv/etcd");
  EXPECT_THAT(config.etcd.flags, ElementsAre(Pair("max-txn-ops", "256")));
  EXPECT_THAT(notes, Not(testing::AnyOf(HasSubstr("NODE"), HasSubstr("DISK"), HasSubstr("ETCD_OPTS"))));
}

TEST_F(Import, AUnitIsReadAsSystemdReadsIt) {
  const Config config = imported(
      "\xEF\xBB\xBF[Service]\r\n# was \\\r\nUser = keeper\r\nExecStart=/opt/bin/etcd \\\r\n  --name n1 \\\r\n"
      "  # --max-txn-ops=1 \\\r\n  --data-dir=/srv/etcd\r\n[Install]\r\nUser=nobody\r\n");
  EXPECT_EQ(config.etcd.binary, "/opt/bin/etcd");
  EXPECT_EQ(config.etcd.name, "n1");
  EXPECT_EQ(config.data.dir, "/srv/etcd");
  EXPECT_EQ(config.service.user, "keeper");
  EXPECT_TRUE(config.etcd.flags.empty());
}

TEST_F(Import, AUnitWithAnEnvironmentFileIsNotImportedWithoutIt) {
  host.unit_text = debian_unit;
  files_belong_to("root");
  EXPECT_THAT(refusal(debian_unit), HasSubstr("reads /etc/default/etcd. Import that file"));
}

TEST_F(Import, AReleaseStaysText) {
  mount("/opt/etcd", Volume::mount);
  files_belong_to("root");
  const Config config = imported("ETCD_NAME=controller\nETCD_DATA_DIR=/opt/etcd/26.10/controller.etcd/");
  EXPECT_EQ(config.data.software_version, "26.10");
  EXPECT_EQ(config.data.volume, Volume::mount);
  EXPECT_EQ(config.role.mode, Role::Mode::initial_primary);
}

TEST_F(Import, OnlyAMountMadeForEtcdIsItsVolume) {
  files_belong_to("etcd");
  mount("/var", Volume::mount);
  EXPECT_EQ(imported("ETCD_DATA_DIR=/var/lib/etcd").data.volume, Volume::none);
  EXPECT_EQ(imported("ETCD_DATA_DIR=/var/lib/etcd").data.base_dir, "/var/lib/etcd");
  mount("/srv", Volume::drbd);
  const Config config = imported("ETCD_DATA_DIR=/srv/a/b/etcd");
  EXPECT_EQ(config.data.base_dir, "/srv");
  EXPECT_EQ(config.data.dir, "/srv/a/b/etcd");
  EXPECT_EQ(config.role.mode, Role::Mode::initial_primary);
}

TEST_F(Import, AHostWithoutTheDataNeverStartsEtcdByItself) {
  const Config config = imported("ETCD_DATA_DIR=/srv/etcd/data");
  EXPECT_EQ(config.role.mode, Role::Mode::initial_primary);
  EXPECT_FALSE(config.role.initial_primary);
}

TEST_F(Import, AnOpenListenerIsKeptAndPointedOut) {
  EXPECT_TRUE(imported("ETCD_LISTEN_CLIENT_URLS=http://0.0.0.0:2379").etcd.allow_insecure);
  EXPECT_THAT(notes, HasSubstr("assumed etcd.allow_insecure"));
}

TEST_F(Import, WhatEtcdIgnoredDoesNotBecomeAFlag) {
  host.has_flag = [](const Path&, const std::string& flag) { return flag != "socket-reuse-port"; };
  const Config config = imported(
      "ETCD_NAME=a\nETCD_COLOUR=blue\nETCD_SOCKET_REUSE_PORT=true\nPASSWORD=secret\netcd_metrics=basic\n"
      "ETCD_DEBUG=True\nETCD_CORS='a\"\\b'\nrm -rf /\n");
  EXPECT_THAT(config.etcd.flags, ElementsAre(Pair("cors", "a\"\\b"), Pair("log-level", "debug")));
  for (const char* key : {"ETCD_COLOUR", "ETCD_SOCKET_REUSE_PORT", "PASSWORD", "etcd_metrics", "the line"}) {
    EXPECT_THAT(notes, HasSubstr(fmt::format("dropped {}:", key)));
  }
  EXPECT_THAT(notes, Not(HasSubstr("secret")));
}

TEST_F(Import, EtcdsYaml) {
  const Config config = imported(import_sample("etcd.conf.yml"));
  EXPECT_EQ(config.etcd.name, "node-1");
  EXPECT_EQ(config.etcd.advertise_client_urls.at(0).host, "etcd.example");
  EXPECT_EQ(config.etcd.log_file, "/var/log/etcd.log");
  EXPECT_EQ(config.data.dir, "/srv/etcd/data");
  EXPECT_EQ(config.tls.client.key_file, "/etc/ssl/etcd/server-key.pem");
  EXPECT_TRUE(config.tls.client.require_client_certs);
  EXPECT_THAT(notes, HasSubstr("changed client-transport-security.client-cert-auth:"));
  EXPECT_THAT(
      config.etcd.flags,
      ElementsAre(Pair("cipher-suites", HasSubstr("SHA256,TLS_")), Pair("enable-pprof", "true"),
                  Pair("grpc-keepalive-min-time", "5000000000ns"), Pair("peer-cert-allowed-cn", "node-1"),
                  Pair("quota-backend-bytes", "4294967296"), Pair("snapshot-count", "10000")));
}

TEST_F(Import, AStaticPod) {
  files_belong_to("etcd");
  const Config config = imported(import_sample("kubeadm-etcd.yaml"));
  EXPECT_EQ(config.etcd.name, "cp-1");
  EXPECT_EQ(config.data.dir, "/mnt/fast/etcd");
  EXPECT_EQ(config.service.user, "root");
  EXPECT_EQ(config.role.mode, Role::Mode::always);
  EXPECT_EQ(config.tls.peer.cert_file, "/etc/kubernetes/pki/etcd/peer.crt");
  EXPECT_EQ(config.tls.agent_cert_file, "/etc/kubernetes/pki/etcd/healthcheck-client.crt");
  EXPECT_EQ(config.etcd.flags.size(), 3);
  EXPECT_THAT(notes, HasSubstr("etcd:3.5.16-0"));
  EXPECT_THAT(notes, HasSubstr("assumed cluster.members"));
  EXPECT_THAT(notes, Not(HasSubstr("changed --cert-file")));
}

TEST_F(Import, AMemberOfAClusterMayOnlyJoinIt) {
  const Config config =
      imported(replace_all(import_sample("kubeadm-etcd.yaml"),
                           "--initial-cluster=", "--initial-cluster=cp.2=https://192.0.2.21:2380,"));
  ASSERT_EQ(config.cluster.members.size(), 2);
  EXPECT_EQ(config.cluster.members.at("cp.2").host, "192.0.2.21");
  EXPECT_FALSE(config.cluster.bootstrap);
  EXPECT_EQ(config.role.mode, Role::Mode::always);
  EXPECT_THAT(notes, Not(HasSubstr("assumed cluster.members")));
}

TEST_F(Import, FilesFromWindowsGiveTheSameResult) {
  for (const char* name : {"starlingx.env", "etcd.conf.yml", "kubeadm-etcd.yaml"}) {
    const std::string text = import_sample(name);
    EXPECT_EQ(import_setup("\xEF\xBB\xBF" + replace_all(text, "\n", " \r\n"), "/f", host).value().toml,
              import_setup(text, "/f", host).value().toml);
  }
}

TEST_F(Import, RefusalsNameThePlaceAndTheNextStep) {
  EXPECT_THAT(refusal("\nETCD_NAME=$(hostname)"), HasSubstr("/f:2: ETCD_NAME: it holds a variable"));
  EXPECT_THAT(refusal("ETCD_CONFIG_FILE=/etc/etcd.yml"), HasSubstr("Import that file"));
  EXPECT_THAT(refusal("ETCD_DATA_DIR=default.etcd"), HasSubstr("--data-dir"));
  EXPECT_THAT(refusal("name: a"), HasSubstr("--data-dir"));
  EXPECT_THAT(refusal("ETCD_WAL_DIR=/wal"), HasSubstr("move the WAL"));
  EXPECT_THAT(refusal("ETCD_PROXY=on"), HasSubstr("this is a proxy"));
  EXPECT_THAT(refusal("ETCD_INITIAL_CLUSTER=a=http://a:1,b=http://b:1"), HasSubstr("has no \"default\""));
  EXPECT_THAT(refusal("ETCD_LISTEN_CLIENT_URLS=localhost"), HasSubstr("/f:1: ETCD_LISTEN_CLIENT_URLS"));
  EXPECT_THAT(refusal("ETCD_CERT_FILE=/c"), HasSubstr("set both cert_file and key_file"));
  EXPECT_THAT(refusal("KUBE_NODE_IP=1"), HasSubstr("sets nothing for etcd"));
  EXPECT_THAT(refusal("kind: Deployment"), HasSubstr("not Pod"));
  EXPECT_THAT(refusal("kind: Pod\nspec: 3"), HasSubstr("no container"));
  EXPECT_THAT(refusal("name: a\ndata-dir: [x\n"), HasSubstr("Mend the YAML"));
  EXPECT_THAT(refusal("a:\n\tb: 1\n"), HasSubstr("not tabs"));
  EXPECT_THAT(refusal("name:\u00A0a\ndata-dir: /d\n"), HasSubstr("no-break space"));
  EXPECT_THAT(refusal("a: " + std::string(5000, '[')), HasSubstr("Mend the YAML"));
}

}  // namespace
}  // namespace etcd_agent::config
