#include <array>

#include "command.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/operations/doctor.hpp"

namespace etcd_agent::cli {
namespace {

using operations::Finding;
using operations::Grade;

std::vector<Finding> findings_of(const Result<config::Config>& config) {
  if (config) {
    return operations::examine_host(*config);
  }
  std::vector<Finding> findings;
  for (const std::string_view line : lines(config.error().message)) {
    findings.push_back({.grade = Grade::problem, .text = std::string(line), .check = "configuration"});
  }
  return findings;
}

Result<> doctor(Invocation& invocation) {
  constexpr std::array grade_names{"ok", "warning", "problem"};
  const auto config = invocation.config();
  const auto findings = findings_of(config);
  Json report{{"checks", Json::array()}, {"fingerprint", nullptr}, {"fingerprint_parts", nullptr}};
  Strings text;
  for (const Finding& finding : findings) {
    const char* grade = grade_names.at(std::to_underlying(finding.grade));
    report["checks"].push_back({{"check", finding.check}, {"result", grade}, {"text", finding.text}});
    text.push_back(fmt::format("{:<8} {:<14} {}", grade, finding.check, one_line(finding.text)));
  }
  if (config) {
    const auto fingerprint = operations::fingerprint_of(*config);
    report["fingerprint"] = fingerprint.digest;
    report["fingerprint_parts"] = fingerprint.parts;
    text.push_back(
        fmt::format("\nfingerprint {}, which must be the same on both controllers", fingerprint.digest));
    for (const auto& [name, value] : fingerprint.parts) {
      text.push_back(fmt::format("  {:<9} {}", name, value));
    }
  }
  const auto problems = std::ranges::count(findings, Grade::problem, &Finding::grade);
  report["could_take_over"] = problems == 0;
  text.push_back(
      problems == 0 ? "\nThis host could take over."
                    : fmt::format("\nThis host is not fit to take over: {}.", count_of(problems, "problem")));
  invocation.print(report, join(text, "\n"));
  invocation.exit_code = problems == 0 ? 0 : 1;
  return {};
}

}  // namespace

void add_doctor_command(Commands& commands) {
  commands.add("doctor", "Say whether this host could take over, and print what must match on the other",
               {.reports = true, .example = "etcd-agent doctor"}, doctor);
}

}  // namespace etcd_agent::cli
