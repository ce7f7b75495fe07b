#include "uses.hpp"
#include "workshop.hpp"

namespace etcd_agent::certs {
namespace {

// With an outside signer, a CA left in tls.dir plays no part.
Result<std::optional<Authority>> authority_in_use(const config::Config& config) {
  return config.tls.issuing.signer.outside() ? std::nullopt : load_authority(config.tls.dir);
}

Result<> require_no_signer(const config::Config& config) {
  if (config.tls.issuing.signer.outside()) {
    return fail(
        "the CA belongs to the outside signer, which each host asks for itself. Run `etcd-agent certs "
        "renew`");
  }
  return {};
}

Result<Authority> own_authority(const config::Config& config) {
  TRY(require_no_signer(config));
  auto authority = TRY(load_authority(config.tls.dir));
  if (!authority) {
    return no_authority(config);
  }
  return std::move(*authority);
}

std::optional<Path> first_certificate_in_dir(const config::Config& config) {
  for (const Leaf& leaf : leaves_of(config)) {
    if (is_present(leaf.cert_file)) {
      return leaf.cert_file;
    }
  }
  return is_present(trust_file(config.tls.dir)) ? std::optional(trust_file(config.tls.dir)) : std::nullopt;
}

std::string quoted_name(const Issuer& issuer) {
  return "\"" + one_line(issuer.certificate.common_name()) + "\"";
}

// Gives what ca.crt then means.
Result<std::string> advance(const config::Config& config, Authority& authority, Stage to) {
  const config::Issuing& issuing = config.tls.issuing;
  const Stage from = authority.stage();
  if (from == Stage::steady && to == Stage::begun) {
    authority.next = TRY(make_ca(issuing.key_type, issuing.ca_validity, wall_now()));
    authority.trusted.push_back(authority.next->certificate);
    return fmt::format("trusts {} beside {}", quoted_name(*authority.next), quoted_name(authority.current));
  }
  if (from == Stage::begun && to == Stage::switched) {
    authority.old = std::exchange(authority.current, *authority.next);
    authority.next.reset();
    return fmt::format("{} signs, and {} is still trusted", quoted_name(authority.current),
                       quoted_name(*authority.old));
  }
  if (from == Stage::switched && to == Stage::steady) {
    const Issuer dropped = *std::exchange(authority.old, std::nullopt);
    std::erase(authority.trusted, dropped.certificate);
    return fmt::format("no longer trusts {}", quoted_name(dropped));
  }
  return fail("{}. The next step is `etcd-agent certs rotate {}`", meaning_of(from), step_after(from));
}

// Files that the configuration names are not the agent's to move to the new CA.
Result<> check_none_needs_old_ca(const config::Config& config, const Authority& authority) {
  const std::vector<Leaf> leaves = leaves_of(config);
  for (const Use& use : all_uses(config)) {
    const bool own_certificate = std::ranges::count(leaves, use.cert_file, &Leaf::cert_file) > 0;
    const bool own_trust = use.ca_file == trust_file(config.tls.dir);
    if (own_certificate == own_trust || use.ca_file.empty() || use.ca_file == use.cert_file) {
      continue;
    }
    Certificates chain = TRY(read_certificates(use.cert_file));
    if (own_certificate) {
      chain = {chain.front()};  // the old CA's signature on the new one goes too
    }
    if (!path_to_trust(chain, own_trust ? authority.trusted : TRY(read_certificates(use.ca_file)))) {
      return fail(
          "without the old CA, {} would not be trusted by {}. Replace {}, or take it out of the "
          "configuration and reload",
          use.cert_file, use.ca_file, own_trust ? use.cert_file : use.ca_file);
    }
  }
  return {};
}

Result<Authority> decode_import(std::string_view text) {
  Authority incoming = TRY(during("cannot import that", decode_authority(text)));
  if (const WallTime end = incoming.current.certificate.expires(); end <= wall_now() && !incoming.next) {
    return fail("that CA expired at {}. Export the current one", format_time(end));
  }
  return incoming;
}

// Whether `incoming` is the same CA, or a later stage of its change.
bool continues(const Authority& incoming, const Authority& here) {
  if (here.next) {
    return contains(incoming.trusted, here.next->certificate);
  }
  return contains(incoming.trusted, here.current.certificate);
}

}  // namespace

Result<Strings> init(const config::Config& config, bool dry_run) {
  const config::Issuing& issuing = config.tls.issuing;
  Workshop workshop = TRY(Workshop::open(config, dry_run, issuing.signer.retry_for));
  auto authority = TRY(authority_in_use(config));
  if (!authority && !issuing.signer.outside()) {
    if (const auto file = first_certificate_in_dir(config)) {
      return fail(
          "{} is from a CA whose key is not here. Bring that with `etcd-agent certs import`, or empty {} to "
          "begin anew",
          *file, config.tls.dir);
    }
    TRY(etcd_account(config));
    const Issuer ca = TRY(make_ca(issuing.key_type, issuing.ca_validity, wall_now()));
    authority.emplace(Certificates{ca.certificate}, ca);
    TRY(workshop.adopt(*authority, "a new CA, until " + format_time(ca.certificate.expires())));
  }
  TRY(workshop.issue(authority, {.only_due = true}));
  return workshop.done;
}

Result<Strings> renew(const config::Config& config, const Renewal& renewal) {
  if (!config.tls.issuing.signer.outside() && !is_present(ca_key_file(config.tls.dir))) {
    return no_authority(config);
  }
  Workshop workshop = TRY(Workshop::open(config, renewal.dry_run));
  const auto authority = TRY(authority_in_use(config));
  TRY(workshop.issue(authority, renewal));
  return workshop.done;
}

Result<Strings> prepare(const config::Config& config, bool new_site) {
  const auto obstacle = [&]() -> Result<> {
    const Survey found = survey(config);
    if (!found.problems.empty() && found.problems.front().severity == Severity::fatal) {
      return fail("{}", found.problems.front().text);
    }
    return {};
  };
  const bool can_issue = config.tls.issuing.signer.outside() || is_present(ca_key_file(config.tls.dir)) ||
                         (new_site && !first_certificate_in_dir(config));
  Strings done;
  if (!obstacle() && uses_leaves(config) && can_issue) {
    done = TRY(init(config, false));
  }
  TRY(obstacle());
  return done;
}

Result<Strings> change_ca(const config::Config& config, Stage to, bool dry_run) {
  TRY(own_authority(config));  // a refusal leaves no directory behind
  Workshop workshop = TRY(Workshop::open(config, dry_run));
  Authority authority = TRY(own_authority(config));
  if (to == Stage::steady && authority.stage() == Stage::switched) {
    TRY(workshop.issue(authority,
                       {.only_due = true}));  // any that an interrupted switch left with the old CA
  }
  const std::string meaning = TRY(advance(config, authority, to));
  if (to == Stage::steady) {
    TRY(check_none_needs_old_ca(config, authority));
  }
  TRY(workshop.adopt(authority, meaning));
  if (to != Stage::begun) {
    TRY(workshop.issue(authority, {}));
  }
  return workshop.done;
}

Result<std::string> export_ca(const config::Config& config) {
  const Authority authority = TRY(own_authority(config));
  return encode_authority(authority);
}

Result<std::optional<std::string>> import_risk(const config::Config& config, std::string_view text) {
  TRY(require_no_signer(config));
  const Authority incoming = TRY(decode_import(text));
  const auto here = load_authority(config.tls.dir).value_or(std::nullopt);
  const Certificates trusted = read_certificates(trust_file(config.tls.dir)).value_or(Certificates());
  const auto stays = [&](const Certificate& ca) { return contains(incoming.trusted, ca); };
  if (here ? continues(incoming, *here) : std::ranges::all_of(trusted, stays)) {
    return std::nullopt;
  }
  return fmt::format(
      "This replaces the CA in {} with {}, which is another one or an older export. Clients of the present "
      "CA will be locked out.",
      config.tls.dir, quoted_name(incoming.current));
}

Result<Strings> import_ca(const config::Config& config, std::string_view text, bool dry_run) {
  const bool replaces = TRY(import_risk(config, text)).has_value();
  const Authority incoming = TRY(decode_import(text));
  TRY(etcd_account(config));
  Workshop workshop = TRY(Workshop::open(config, dry_run));
  const auto here = load_authority(config.tls.dir);
  if (here && *here && encode_authority(**here) == encode_authority(incoming)) {
    TRY(workshop.issue(incoming, {.only_due = true}));
    return workshop.done;
  }
  if (replaces || !here) {
    // In a form that can be imported again.
    const std::string files = read_file(trust_file(config.tls.dir)).value_or("") +
                              read_file(ca_key_file(config.tls.dir)).value_or("");
    TRY(workshop.set_aside(config.tls.dir / "ca", here && *here ? encode_authority(**here) : files));
  }
  TRY(workshop.adopt(incoming, "the imported CA " + quoted_name(incoming.current)));
  if (incoming.current.certificate.expires() > wall_now()) {
    TRY(workshop.issue(incoming, {}));
  }
  return workshop.done;
}

}  // namespace etcd_agent::certs
