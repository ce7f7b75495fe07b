#include "record_files.hpp"

#include "etcd_agent/base/json.hpp"

namespace etcd_agent::host {
JSON_FIELDS(ProcessId, pid, started)
}

namespace etcd_agent::config {
JSON_FIELDS(Endpoint, url, ca_file, cert_file, key_file, verify_server, user, password_file)
}

// By name, because an agent that is upgraded under a running etcd reads its predecessor's records.
namespace etcd_agent::policy {
NLOHMANN_JSON_SERIALIZE_ENUM(Goal, {{Goal::none, "none"}, {Goal::run, "run"}, {Goal::stop, "stop"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Phase, {{Phase::none, "none"},
                                     {Phase::checking, "checking"},
                                     {Phase::waiting, "waiting"},
                                     {Phase::held, "held"},
                                     {Phase::starting, "starting"},
                                     {Phase::serving, "serving"},
                                     {Phase::ended, "ended"},
                                     {Phase::refused, "refused"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Cause, {{Cause::stop, "stop"},
                                     {Cause::planned, "planned"},
                                     {Cause::hang, "hang"},
                                     {Cause::crash, "crash"},
                                     {Cause::clean_exit, "exit"}})
}  // namespace etcd_agent::policy

namespace etcd_agent::control {

NLOHMANN_JSON_SERIALIZE_ENUM(Asker, {{Asker::role, "role"},
                                     {Asker::manager, "manager"},
                                     {Asker::command, "command"},
                                     {Asker::systemctl, "systemctl"},
                                     {Asker::adoption, "adoption"}})
JSON_FIELDS(Goal, want, by, serial, deadline)
JSON_FIELDS(Started, binary, version, base_dir, data_dir, database, generation, cluster_id, flags, endpoint,
            settings, log_file, log_offset, stop_grace, at, adopted)
JSON_FIELDS(Launch, phase, note, process, goal_serial, since, started, served, awaits_cluster, cause,
            recent_restarts, restarts)
JSON_FIELDS(Ending, process, cause, reason)
JSON_FIELDS(OperationRecord, name, process, holds_etcd, pauses_etcd, released_etcd)

namespace {

constexpr int record_format = 1;

template <class Record>
constexpr std::string_view file_of;
template <>
constexpr std::string_view file_of<Goal> = "goal.json";
template <>
constexpr std::string_view file_of<Launch> = "launch.json";
template <>
constexpr std::string_view file_of<Ending> = "ending.json";
template <>
constexpr std::string_view file_of<OperationRecord> = "operation.json";

}  // namespace

template <class Record>
std::optional<Record> load_record(const Runtime& runtime) {
  return load_document<Record>(runtime.path(file_of<Record>), record_format).value_or(std::nullopt);
}

template <class Record>
Result<> save_record(const Runtime& runtime, const Record& record) {
  return save_document(runtime.path(file_of<Record>), record_format, record,
                       {.mode = 0644, .durable = false});
}

Result<> remove_operation_record(const Runtime& runtime) {
  return remove_file(runtime.path(file_of<OperationRecord>));
}

template std::optional<Goal> load_record(const Runtime&);
template std::optional<Launch> load_record(const Runtime&);
template std::optional<Ending> load_record(const Runtime&);
template std::optional<OperationRecord> load_record(const Runtime&);
template Result<> save_record(const Runtime&, const Goal&);
template Result<> save_record(const Runtime&, const Launch&);
template Result<> save_record(const Runtime&, const Ending&);
template Result<> save_record(const Runtime&, const OperationRecord&);

}  // namespace etcd_agent::control
