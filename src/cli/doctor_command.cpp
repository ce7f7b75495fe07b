#include "command.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/doctor/doctor.hpp"

namespace etcd_agent::cli {
namespace {

using doctor::Finding;
using doctor::Grade;

struct DoctorOptions {
  bool quick = false;
  bool strict = false;
  const CLI::Option* bundle = nullptr;
  std::string bundle_file;
  std::int64_t goal_serial = 0;

  [[nodiscard]] doctor::Request request(const Invocation& invocation) const {
    return {.config_file = invocation.config_file, .instance = invocation.instance, .quick = quick};
  }
};

void add_findings(const std::vector<Finding>& findings, Strings& text) {
  for (const Finding& finding : findings) {
    text.push_back(
        fmt::format("{:<8} {:<14} {}", name_of(finding.grade), finding.check, one_line(finding.text)));
    if (!finding.text.contains(finding.next)) {
      text.push_back(fmt::format("{:<23} next: {}", "", one_line(finding.next)));
    }
  }
}

void add_fingerprint(const config::Config& config, Json& report, Strings& text) {
  const auto fingerprint = doctor::fingerprint_of(config);
  report["fingerprint"] = fingerprint.digest;
  report["fingerprint_parts"] = fingerprint.parts;
  text.push_back(
      fmt::format("\nfingerprint {}, which must be the same on both controllers", fingerprint.digest));
  for (const auto& [name, value] : fingerprint.parts) {
    text.push_back(fmt::format("  {:<9} {}", name, value));
  }
}

Result<> run_doctor(Invocation& invocation, const DoctorOptions& options) {
  const doctor::Request request = options.request(invocation);
  const auto findings = doctor::examine(request, Invocation::progress);
  const auto problems = std::ranges::count(findings, Grade::problem, &Finding::grade);
  Json report{{"checks", findings}, {"could_take_over", problems == 0}, {"cause", nullptr},
              {"next", nullptr},    {"fingerprint", nullptr},           {"fingerprint_parts", nullptr}};
  Strings text;
  add_findings(findings, text);
  if (const auto config = invocation.config()) {
    add_fingerprint(*config, report, text);
  }
  if (problems == 0) {
    text.emplace_back("\nThis host could take over.");
  } else {
    const Finding& first = *std::ranges::find(findings, Grade::problem, &Finding::grade);
    report.update({{"cause", first.cause}, {"next", first.next}});
    text.push_back(fmt::format("\nThis host is not fit to take over: {}.\nBegin with {}: {}",
                               count_of(problems, "problem"), first.check, one_line(first.next)));
  }
  const bool warned = std::ranges::count(findings, Grade::warning, &Finding::grade) > 0;
  invocation.exit_code = problems > 0 || (options.strict && warned) ? 1 : 0;

  Result<> bundled;
  if (options.bundle->count() > 0) {
    const Path file =
        !options.bundle_file.empty()
            ? options.bundle_file
            : fmt::format("etcd-agent-bundle-{}.tar.gz", replace_all(format_time(wall_now()), ":", ""));
    Invocation::progress("Writing the bundle");
    bundled = doctor::write_bundle(request, report, file);
    if (bundled) {
      report["bundle"] = file;
      text.push_back(fmt::format("The support bundle is {}", file));
    }
  }
  invocation.print(report, join(text, "\n"));
  return bundled;
}

}  // namespace

void add_doctor_command(Commands& commands) {
  const auto options = std::make_shared<DoctorOptions>();
  CLI::App& command = commands.add(
      "doctor", "Find what is wrong and the command to run next, and whether this host could take over",
      {.reports = true, .example = "etcd-agent doctor --bundle support.tar.gz"},
      [options](Invocation& invocation) { return run_doctor(invocation, *options); });
  command.add_flag("--quick", options->quick, "Do not read the whole database");
  command.add_flag("--strict", options->strict, "Exit with 1 on a warning too");
  options->bundle =
      command.add_option("--bundle", options->bundle_file, "Also write a support archive, with no secrets")
          ->type_name("[FILE]")
          ->expected(0, 1);

  CLI::App& child =
      commands.add("examine-volume", "The part of doctor that touches the volume", {.hidden = true},
                   [options](Invocation& invocation) {
                     return doctor::examine_volume_here(options->request(invocation), options->goal_serial);
                   });
  child.add_option("goal-serial", options->goal_serial)->required();
  child.add_flag("--quick", options->quick);
}

}  // namespace etcd_agent::cli
