#include "gardener_api.hpp"

#include "etcd_agent/backup/repository.hpp"
#include "etcd_agent/base/json.hpp"

namespace etcd_agent::daemon {
namespace {

constexpr Duration longest_api_job = 1h;

HttpResponse json_response(const Result<Json>& body) {
  return body ? HttpResponse{200, json_text(*body), "application/json"}
              : HttpResponse{500, body.error().message + "\n"};
}

// `name` is a path in the repository. The misspelt field is Gardener's.
Json snapshot_object(bool full, const Path& name, std::int64_t first, std::int64_t last,
                     const std::string& time) {
  return {{"kind", full ? "Full" : "Incr"},
          {"startRevision", first},
          {"lastRevision", last},
          {"createdOn", time},
          {"snapDir", name.parent_path().native()},
          {"snapName", name.filename().native()},
          {"prefix", ""},
          {"compressionSuffix", ".zst"},
          {"isChunk", false},
          {"isFinal", false},
          {"versionID", nullptr},
          {"immutabilityExpriyTime", "0001-01-01T00:00:00Z"}};
}

Result<Json> latest_snapshots(const Path& directory) {
  const auto chains = TRY(backup::Repository(directory).chains());
  Json latest = {{"fullSnapshot", nullptr}, {"deltaSnapshots", Json::array()}};
  if (chains.empty()) {
    return latest;
  }
  const backup::Full& full = chains.back().full;
  latest["fullSnapshot"] = snapshot_object(true, full.name, 0, full.revision, format_time(full.time));
  for (const backup::Segment& segment : chains.back().segments) {
    if (segment.last_revision > full.revision) {
      latest["deltaSnapshots"].push_back(
          snapshot_object(false, segment.name, std::max(segment.first_revision, full.revision + 1),
                          segment.last_revision, format_time(segment.last_time)));
    }
  }
  return latest;
}

}  // namespace

bool GardenerApi::handle(const HttpRequest& request, const Respond& respond) {
  const std::string& path = request.path;
  const bool snapshot = path == "/snapshot/full" || path == "/snapshot/delta";
  // Reading the status acts too: it resets an outcome that another client may be waiting for.
  if (!request.trusted && (snapshot || path == "/initialization/start" || path == "/initialization/status")) {
    respond(
        {403,
         "only a program on this host, or one with a certificate from http.ca_file, may use this path\n"});
  } else if (snapshot) {
    ask_for_snapshot(request, respond);
  } else if (path == "/snapshot/latest") {
    list_latest(respond);
  } else if (path == "/initialization/start") {
    if (initialization_ == Initialization::fresh) {
      check_data();
    }
    respond({});
  } else if (path == "/initialization/status") {
    respond(initialization_status());
  } else if (path == "/healthz") {
    const bool healthy = agent_.situation.status.state == policy::State::running;
    respond({healthy ? 200U : 503U, json_text({{"health", healthy}}), "application/json"});
  } else {
    return false;
  }
  return true;
}

HttpResponse GardenerApi::initialization_status() {
  constexpr std::array<const char*, 4> names{"New", "Progress", "Successful", "Failed"};
  const HttpResponse response{200, names.at(std::to_underlying(initialization_))};
  if (initialization_ != Initialization::in_progress) {
    initialization_ = Initialization::fresh;
  }
  return response;
}

void GardenerApi::check_data() {
  const control::Records& records = agent_.situation.records;
  if (records.serving()) {  // its data was checked on the way up
    initialization_ = Initialization::successful;
    return;
  }
  initialization_ = Initialization::in_progress;
  if (records.wanted() &&
      agent_.situation.status.state != policy::State::failed) {  // a start is making the same checks
    checking_ = agent_.loop.after(200ms, [this] { check_data(); });
    return;
  }
  checking_ = agent_.run_verb(
      {"verify"}, {.timeout = longest_api_job}, [this](const Result<host::Finished>& finished) {
        const auto checked = output_from(finished, "the check");
        std::string failure = checked ? "" : checked.error().message;
        if (!checked && finished && !finished->errors.empty()) {  // the findings come before the last line
          failure = replace_all(std::string(trim(finished->errors)), "\n", ". ");
        }
        if (std::exchange(told_failure_, failure) != failure && !checked) {
          agent_.record_event("http", "initialization failed: " + failure);
        }
        if (checked) {
          initialization_ = Initialization::successful;
        } else {  // clients try again at once after a failure, and sleep only while it is in progress
          checking_ = agent_.loop.after(1s, [this] { initialization_ = Initialization::failed; });
        }
      });
}

void GardenerApi::ask_for_snapshot(const HttpRequest& request, const Respond& respond) {
  const Strings switches{"", "1", "t", "true", "0", "f", "false"};
  if (!contains(switches, lowercase(request.parameter("final")))) {
    respond({400, "final must be true or false\n"});
  } else if (!agent_.situation.records.serving()) {
    respond({405, "etcd is not serving here: " + agent_.situation.status.reason + "\n"});
  } else if (std::ssize(asked_) >= agent_.config.http.max_connections / 2) {  // the rest are left for probes
    respond({429, "too many snapshots are waiting. Try again when they are done\n"});
  } else {
    asked_.push_back({request.path == "/snapshot/full", respond});
    if (asked_.size() == 1) {
      take_next_snapshot();
    }
  }
}

void GardenerApi::take_next_snapshot() {
  Strings arguments{"backup", "now", "--json"};
  if (asked_.front().full) {
    arguments.emplace_back("--full");
  }
  taking_ = agent_.run_verb(arguments, {.timeout = longest_api_job, .touches_volume = true},
                            [this](const Result<host::Finished>& finished) {
                              const Asked asked = std::move(asked_.front());
                              asked_.pop_front();
                              asked.respond(json_response(describe_snapshot(asked.full, finished)));
                              if (!asked_.empty()) {
                                take_next_snapshot();
                              }
                            });
}

// Changes are saved as they happen, so a delta is whatever was saved since the last snapshot that was
// reported.
Result<Json> GardenerApi::describe_snapshot(bool full, const Result<host::Finished>& finished) {
  const Json taken = TRY(parse_json(TRY(output_from(finished, "the backup"))));
  const Json chain = taken.value("chain", Json::object());
  const std::string timeline = chain.value("timeline", "");
  const auto base = chain.value<std::int64_t>("first_revision", 0);
  const auto last = full ? base : taken.value<std::int64_t>("revision", 0);
  const bool continues = std::exchange(reported_timeline_, timeline) == timeline;
  const std::int64_t before = std::exchange(reported_revision_, last);
  if (full || taken.value("took_full", false)) {
    reported_revision_ = base;
    return snapshot_object(true, chain.value("full", ""), 0, base, chain.value("first_time", ""));
  }
  const std::int64_t first = (continues ? std::max(before, base) : base) + 1;
  return first > last ? Json()
                      : snapshot_object(false, timeline + "/", first, last, chain.value("last_time", ""));
}

// Requests that arrive during a listing share its answer.
void GardenerApi::list_latest(const Respond& respond) {
  if (std::ssize(listing_) >= agent_.config.http.max_connections / 4) {
    respond({429, "too many listings are waiting. Try again when they are done\n"});
    return;
  }
  listing_.push_back(respond);
  if (listing_.size() > 1) {
    return;
  }
  worker_.submit([this, directory = agent_.config.backup.dir]() -> Callback {
    return [this, response = json_response(latest_snapshots(directory))] {
      for (const Respond& waiting : std::exchange(listing_, {})) {
        waiting(response);
      }
    };
  });
}

}  // namespace etcd_agent::daemon
