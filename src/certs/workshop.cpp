#include "workshop.hpp"

#include <sys/stat.h>

#include "signer.hpp"

namespace etcd_agent::certs {

std::unexpected<Error> no_authority(const config::Config& config) {
  if (const Path& named = config.tls.client.cert_file; !named.empty() && !uses_leaves(config)) {
    return fail(
        "{} is maintained by something else, and the agent has no CA. To let it take over, run "
        "`etcd-agent certs import ca.crt ca.key` with the CA that signed it",
        named);
  }
  return fail(
      "this host has no CA: {} is missing. Bring the other controller's with `etcd-agent certs export` and "
      "`etcd-agent certs import`, or on a new site run `etcd-agent certs init`",
      ca_key_file(config.tls.dir));
}

Result<Workshop> Workshop::open(const config::Config& config, bool dry_run, Duration patience) {
  Workshop workshop(config, dry_run, patience);
  if (!dry_run) {
    TRY(make_directories(config.tls.dir));
    auto lock = lock_file(config.tls.dir / ".lock", now() + patience + 1min);
    if (!lock && lock.error().number == EWOULDBLOCK) {
      return fail("another process is changing {}. Try again when it has finished", config.tls.dir);
    }
    workshop.lock_ = TRY(std::move(lock));
  }
  return workshop;
}

Result<> Workshop::adopt(const Authority& authority, std::string_view what) {
  done.push_back(fmt::format("{}: {}", trust_file(config_.tls.dir), what));
  return dry_run_ ? Result<>() : save_authority(config_.tls.dir, authority);
}

Result<> Workshop::set_aside(const Path& file, std::string_view content) {
  const Path copy = fmt::format("{}.replaced-{}", file, wall_now().time_since_epoch().count());
  done.push_back(fmt::format("{}: a copy of what was there", copy));
  return dry_run_ ? Result<>() : write_atomically(copy, content);
}

Result<> Workshop::issue(const std::optional<Authority>& authority, const Renewal& renewal) {
  if (!authority && !config_.tls.issuing.signer.outside()) {
    return no_authority(config_);
  }
  const WallTime present = wall_now();
  for (const Leaf& leaf : leaves_of(config_)) {
    const auto due = renewal_time(config_, leaf, authority, present);
    if (!renewal.only_due || !is_present(leaf.cert_file) || (due && *due <= present)) {
      TRY(issue_leaf(leaf, authority, renewal.new_keys));
    }
    TRY(protect_key(leaf));
  }
  return {};
}

// etcd reads both files for each connection. With the key kept, one rename replaces the pair, so no
// connection can see half of it.
Result<> Workshop::issue_leaf(const Leaf& leaf, const std::optional<Authority>& authority, bool new_key) {
  const bool outside = config_.tls.issuing.signer.outside();
  const auto earlier = TRY(read_if_present(leaf.cert_file));
  const auto earlier_key = TRY(read_if_present(leaf.key_file));
  const auto kept = Key::parse(earlier_key.value_or(""));
  new_key = new_key || !kept;
  const std::string_view what = new_key ? "a new certificate and key" : "a new certificate";
  if (dry_run_) {
    done.push_back(fmt::format("{}: {}", leaf.cert_file, what));
    return {};
  }

  const FileOptions options = TRY(key_options(leaf));
  const Key key = new_key ? TRY(Key::generate(config_.tls.issuing.key_type)) : *kept;
  const Certificates chain = TRY(outside ? sign_outside(leaf, key) : sign_here(leaf, key, *authority));
  if (const auto parsed = parse_certificates(earlier.value_or(""));
      parsed && !outside && !authority->issued(parsed->front())) {
    TRY(set_aside(leaf.cert_file, *earlier + (new_key ? earlier_key.value_or("") : "")));
  }
  TRY(make_directories(leaf.cert_file.parent_path()));
  AtomicFile certificate = TRY(AtomicFile::create(leaf.cert_file, {.mode = 0644}));
  TRY(certificate.write(pem_of(chain)));
  if (new_key) {
    TRY(write_atomically(leaf.key_file, key.pem(), options));
  }
  TRY(certificate.commit());
  done.push_back(fmt::format("{}: {}, until {}", leaf.cert_file, what, format_time(chain.front().expires())));
  return {};
}

Result<Certificates> Workshop::sign_here(const Leaf& leaf, const Key& key, const Authority& authority) const {
  const WallTime present = wall_now();
  if (const WallTime end = authority.current.certificate.expires(); end <= present) {
    return fail("the CA in {} expired at {}. Replace it, beginning with `etcd-agent certs rotate begin`",
                trust_file(config_.tls.dir), format_time(end));
  }
  Certificates chain;
  chain.push_back(
      TRY(sign_leaf(authority.current, leaf.subject(config_), key, config_.tls.issuing.validity, present)));
  // For the client, or the standby's etcd, that has not been given the new CA yet.
  if (authority.old && authority.old->certificate.expires() > present) {
    chain.push_back(TRY(cross_sign(*authority.old, authority.current, present)));
  }
  return chain;
}

// The signer's CA is taken on trust only once. After that, a change of it is the operator's to stage.
Result<Certificates> Workshop::sign_outside(const Leaf& leaf, const Key& key) {
  const Path trust = trust_file(config_.tls.dir);
  const Certificates answer = TRY(ask_signer(config_, leaf, key, now() + patience_));
  const Certificates offered(answer.begin() + 1, answer.end());
  const bool first = !is_present(trust);
  if (first && offered.empty()) {
    return fail("the signer gave no CA. Have it print the CA after the certificate, or put the CA in {}",
                trust);
  }
  const Certificates trusted = first ? offered : TRY(read_certificates(trust));
  auto path = path_to_trust(answer, trusted);
  if (!path && !first && path_to_trust(answer, offered)) {
    const Path proposal = config_.tls.dir / "ca-offered.crt";
    TRY(write_atomically(proposal, pem_of(offered), {.mode = 0644}));
    return fail(
        "the signer now uses a CA that is not in {0}. If that is intended, append {1} to {0} here and at "
        "every client, restart etcd, and run `etcd-agent certs renew`",
        trust, proposal);
  }
  Certificates chain = TRY(during(
      fmt::format("the signer's certificate for {} is not from its CA", leaf.cert_file), std::move(path)));
  if (first) {
    TRY(write_atomically(trust, pem_of(offered), {.mode = 0644}));
    done.push_back(fmt::format("{}: the signer's CA", trust));
  }
  if (chain.size() > 1) {
    chain.pop_back();  // the other side has the CA already
  }
  return chain;
}

Result<FileOptions> Workshop::key_options(const Leaf& leaf) const {
  FileOptions options{.mode = 0600};
  if (leaf.for_etcd()) {
    if (const auto account = TRY(etcd_account(config_))) {
      options.owner = account->owner;
    }
  }
  return options;
}

// As after a copy by hand, or a change of service.user.
Result<> Workshop::protect_key(const Leaf& leaf) {
  const FileOptions options = TRY(key_options(leaf));
  struct stat status{};
  if (::lstat(leaf.key_file.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      ((status.st_mode & (S_IRWXG | S_IRWXO)) == 0 &&
       (!options.owner || status.st_uid == options.owner->user))) {
    return {};
  }
  done.push_back(fmt::format("{}: readable by its user alone", leaf.key_file));
  const std::string key = TRY(read_file(leaf.key_file));
  return dry_run_ ? Result<>() : write_atomically(leaf.key_file, key, options);
}

}  // namespace etcd_agent::certs
