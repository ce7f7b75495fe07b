#include <sys/stat.h>
#include <unistd.h>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/units.hpp"
#include "leaves.hpp"
#include "uses.hpp"

namespace etcd_agent::certs {
namespace {

// A longer file is a system's whole store; of that, only the CAs in use are of interest.
constexpr std::size_t most_cas_listed = 8;

class Surveyor {
 public:
  Surveyor(const config::Config& config, WallTime present)
      : config_(config), present_(present), leaves_(leaves_of(config)) {}

  Survey run(const std::vector<Use>& uses) {
    look_at_authority();
    for (const Use& use : uses) {
      look_at(use);
    }
    for (const Leaf& leaf : leaves_) {
      const auto due =
          config_.tls.issuing.renew ? renewal_time(config_, leaf, authority_, present_) : std::nullopt;
      if (const auto entry = std::ranges::find(found_.entries, leaf.cert_file, &Entry::file);
          entry != found_.entries.end()) {
        entry->renews = due;
      }
      if (due && (!found_.next_renewal || *due < *found_.next_renewal)) {
        found_.next_renewal = due;
      }
    }
    std::ranges::stable_partition(found_.entries, [](const Entry& entry) { return entry.role == "ca"; });
    std::ranges::stable_sort(found_.problems, std::greater(), &Problem::severity);
    return std::move(found_);
  }

 private:
  void note(Severity severity, const Path& file, const std::string& problem) {
    const std::string text = one_line(problem + ". " + remedy_for(file));
    if (const auto same = std::ranges::find(found_.problems, text, &Problem::text);
        same != found_.problems.end()) {
      same->severity = std::max(same->severity, severity);
    } else {
      found_.problems.emplace_back(severity, file, text);
    }
  }

  [[nodiscard]] std::string remedy_for(const Path& file) const {
    const bool outside = config_.tls.issuing.signer.outside();
    const bool is_leaf = std::ranges::any_of(
        leaves_, [&](const Leaf& leaf) { return leaf.cert_file == file || leaf.key_file == file; });
    const bool is_trust = file == trust_file(config_.tls.dir);
    if (is_leaf && (authority_ || outside)) {
      return "Run `etcd-agent certs renew`";
    }
    if (is_trust && authority_) {
      return fmt::format("Change the CA with `etcd-agent certs rotate {}`", step_after(authority_->stage()));
    }
    if ((is_leaf || is_trust) && !outside && !is_present(file)) {
      return "Bring the other controller's CA with `etcd-agent certs import`, or on a new site run "
             "`etcd-agent certs init`";
    }
    return "Replace the file";
  }

  // Empty if it cannot be read. A user who is not root sees no keys, which is as it should be.
  template <class T>
  std::optional<T> readable(Result<T> read, Severity severity, const Path& file) {
    if (!read && (read.error().number != EACCES || ::geteuid() == 0 || !config_.site.under_systemd())) {
      note(severity, file, read.error().message);
    }
    return read ? std::optional(std::move(*read)) : std::nullopt;
  }

  void look_at_authority() {
    const Path key_file = ca_key_file(config_.tls.dir);
    if (!config_.tls.issuing.signer.outside()) {
      authority_ =
          readable(load_authority(config_.tls.dir), Severity::warning, key_file).value_or(std::nullopt);
    }
    if (authority_) {
      found_.stage = authority_->stage();
      check_privacy(key_file);
    }
  }

  void look_at(const Use& use) {
    const auto chain = readable(read_certificates(use.cert_file), use.worst, use.cert_file);
    const auto key = readable(Key::read(use.key_file), use.worst, use.key_file);
    if (use.by_etcd()) {
      check_access(use);
    }
    check_privacy(use.key_file);
    if (!use.etcd_ca_file.empty()) {
      readable(read_certificates(use.etcd_ca_file), use.worst, use.etcd_ca_file);
    }
    if (!chain) {
      return;
    }
    const Certificate& certificate = chain->front();
    const Severity refused = std::min(use.worst, Severity::broken);
    list(use.role, use.cert_file, certificate);
    if (key && !certificate.belongs_to(*key)) {
      note(use.worst, use.cert_file,
           fmt::format("{} does not match the key {}", use.cert_file, use.key_file));
    }
    check_dates(certificate, use.cert_file, use.cert_file.native(), refused);
    check_purpose(use, certificate, refused);
    if (!use.ca_file.empty()) {
      check_trust(use, *chain, refused);
    }
  }

  void check_purpose(const Use& use, const Certificate& certificate, Severity refused) {
    const auto lacks = [&](Severity severity, const std::string& what) {
      note(severity, use.cert_file, fmt::format("{} {}", use.cert_file, what));
    };
    const bool serves = use.role == "server" || use.role == "peer";
    if (serves && !certificate.allows(XKU_SSL_SERVER)) {
      lacks(refused, "lacks the key usage serverAuth");
    }
    if (!certificate.allows(XKU_SSL_CLIENT) && !serves) {
      lacks(refused,
            "lacks the key usage clientAuth, which a client's certificate (tls.agent.cert_file) needs");
    }
    for (const std::string& name : use.names) {
      if (!certificate.covers(name)) {
        lacks(refused, "does not name " + name);
      }
    }
  }

  void check_trust(const Use& use, const Certificates& chain, Severity refused) {
    const auto trusted = readable(read_certificates(use.ca_file), refused, use.ca_file);
    if (!trusted || use.ca_file == use.cert_file) {
      return;
    }
    if (trusted->size() <= most_cas_listed) {
      for (const Certificate& ca : *trusted) {
        list("ca", use.ca_file, ca);
      }
    }
    const auto path = path_to_trust(chain, *trusted);
    if (!path) {
      note(refused, use.cert_file,
           fmt::format("{} is not signed by a CA in {} ({})", use.cert_file, use.ca_file,
                       path.error().message));
      return;
    }
    for (std::size_t index = 1; index < path->size(); ++index) {
      const Certificate& ca = (*path)[index];
      const Path& file = contains(*trusted, ca) ? use.ca_file : use.cert_file;
      list("ca", file, ca);
      check_dates(ca, file, fmt::format("the CA \"{}\" in {}", ca.common_name(), file), refused);
    }
  }

  void check_dates(const Certificate& certificate, const Path& file, const std::string& what,
                   Severity refused) {
    const config::Issuing& issuing = config_.tls.issuing;
    // A CA takes longer to replace, and a short-lived certificate is not in trouble on its first day.
    const Duration lifetime = certificate.expires() - certificate.begins();
    const Duration notice =
        std::min(certificate.is_ca() ? 6 * issuing.warn_before : issuing.warn_before, lifetime / 4);
    if (certificate.expires() <= present_) {
      note(refused, file, fmt::format("{} expired at {}", what, format_time(certificate.expires())));
    } else if (certificate.begins() > present_) {
      note(refused, file,
           fmt::format("{} is not valid until {}, unless this host's clock is behind", what,
                       format_time(certificate.begins())));
    } else if (certificate.expires() - present_ < notice) {
      note(Severity::warning, file,
           fmt::format("{} expires at {}", what, format_time(certificate.expires())));
    }
  }

  void check_privacy(const Path& key_file) {
    struct stat status{};
    const bool known = std::ranges::any_of(found_.problems,
                                           [&](const Problem& problem) { return problem.file == key_file; });
    if (!known && ::stat(key_file.c_str(), &status) == 0 && (status.st_mode & (S_IROTH | S_IWOTH)) != 0) {
      found_.problems.emplace_back(
          Severity::warning, key_file,
          fmt::format("every user has access to the key {}. Give it mode 0600", key_file));
    }
  }

  void check_access(const Use& use) {
    const auto account = etcd_account(config_).value_or(std::nullopt);
    for (const Path& file : {use.cert_file, use.key_file, use.etcd_ca_file}) {
      if (const auto barrier = account && !file.empty() ? barrier_to(file, *account) : std::nullopt) {
        found_.problems.emplace_back(
            Severity::fatal, file,
            fmt::format("etcd runs as {} (service.user), who cannot read {}. Change the owner or mode of {}",
                        config_.service.user, file, *barrier));
        return;
      }
    }
  }

  void list(const std::string& role, const Path& file, const Certificate& certificate) {
    Entry entry{role,
                file,
                certificate.common_name(),
                certificate.fingerprint(),
                certificate.names(),
                certificate.expires()};
    const auto same = [&](const Entry& other) {
      return other.file == file && other.fingerprint == entry.fingerprint;
    };
    if (std::ranges::none_of(found_.entries, same)) {
      found_.entries.push_back(std::move(entry));
    }
  }

  const config::Config& config_;
  WallTime present_;
  std::vector<Leaf> leaves_;
  std::optional<Authority> authority_;
  Survey found_;
};

}  // namespace

Survey survey(const config::Config& config, WallTime present) {
  return Surveyor(config, present).run(all_uses(config));
}

std::optional<std::string> explain_failure(const config::Config& config) {
  const Survey found = Surveyor(config, wall_now()).run(probe_uses(config));
  // A leaf ends with its CA at the latest, and then the CA is what to mend.
  const auto matters = [](const Problem& problem) { return problem.severity != Severity::warning; };
  const auto ca = std::ranges::find_if(found.problems, [&](const Problem& problem) {
    return matters(problem) && problem.file == config.tls.client.ca_file && is_present(problem.file);
  });
  const auto cause = ca != found.problems.end() ? ca : std::ranges::find_if(found.problems, matters);
  return cause == found.problems.end() ? std::nullopt : std::optional(cause->text);
}

void to_json(Json& out, const Survey& survey) {
  constexpr std::array severities{"warning", "broken", "fatal"};
  out = {{"certificates", Json::array()}, {"problems", Json::array()}, {"ca_change", name_of(survey.stage)}};
  for (const Entry& entry : survey.entries) {
    out["certificates"].push_back({{"role", entry.role},
                                   {"file", entry.file.native()},
                                   {"subject", entry.subject},
                                   {"sha256", entry.fingerprint},
                                   {"names", entry.names},
                                   {"expires", format_time(entry.expires)},
                                   {"renews", entry.renews ? Json(format_time(*entry.renews)) : Json()}});
  }
  for (const Problem& problem : survey.problems) {
    out["problems"].push_back({{"severity", severities.at(std::to_underlying(problem.severity))},
                               {"file", problem.file.native()},
                               {"text", problem.text}});
  }
}

}  // namespace etcd_agent::certs
