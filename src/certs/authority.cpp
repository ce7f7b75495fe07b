#include "authority.hpp"

#include <array>

#include "etcd_agent/base/json.hpp"

namespace etcd_agent::certs {
namespace {

constexpr int export_format = 1;

// Everything in PEM; a key that is not there is empty.
struct StoredAuthority {
  int format = 0;
  std::string trusted;
  std::string key;
  std::string next_key;
  std::string old_key;
};
JSON_FIELDS(StoredAuthority, format, trusted, key, next_key, old_key)

Path next_key_file(const Path& dir) { return dir / "ca-next.key"; }
Path old_key_file(const Path& dir) { return dir / "ca-old.key"; }

Result<std::optional<Issuer>> find_issuer(const Certificates& trusted, const std::string& key_pem) {
  if (key_pem.empty()) {
    return std::nullopt;
  }
  const Key key = TRY(Key::parse(key_pem));
  for (const Certificate& certificate : trusted) {
    if (certificate.belongs_to(key) && certificate.is_ca()) {
      return Issuer{certificate, key};
    }
  }
  return std::nullopt;
}

Result<Authority> authority_from(const StoredAuthority& stored) {
  const Certificates trusted = TRY(parse_certificates(stored.trusted));
  const auto current = TRY(find_issuer(trusted, stored.key));
  if (!current) {
    return fail("the key belongs to no CA among the certificates");
  }
  Authority authority{trusted, *current};
  authority.next = TRY(find_issuer(trusted, stored.next_key));
  authority.old = TRY(find_issuer(trusted, stored.old_key));
  // A crash can leave a key under two names.
  for (std::optional<Issuer>* other : {&authority.next, &authority.old}) {
    if (*other && (*other)->certificate == current->certificate) {
      other->reset();
    }
  }
  return authority;
}

}  // namespace

std::string_view name_of(Stage stage) {
  constexpr std::array names{"none", "begun", "switched"};
  return names.at(std::to_underlying(stage));
}

std::string_view meaning_of(Stage stage) {
  constexpr std::array meanings{"no CA change is under way",
                                "a CA change has begun: both are trusted, and the old one signs",
                                "a CA change has switched: both are trusted, and the new one signs"};
  return meanings.at(std::to_underlying(stage));
}

std::string_view step_after(Stage stage) {
  constexpr std::array steps{"begin", "switch", "finish"};
  return steps.at(std::to_underlying(stage));
}

bool Authority::issued(const Certificate& leaf) const {
  return leaf.signed_by(current.certificate) || (next && leaf.signed_by(next->certificate)) ||
         (old && leaf.signed_by(old->certificate));
}

Result<std::optional<Authority>> load_authority(const Path& dir) {
  if (!is_present(ca_key_file(dir))) {
    return std::nullopt;
  }
  StoredAuthority stored;
  stored.key = TRY(read_file(ca_key_file(dir)));
  stored.trusted = TRY(read_file(trust_file(dir)));
  stored.next_key = TRY(read_if_present(next_key_file(dir))).value_or("");
  stored.old_key = TRY(read_if_present(old_key_file(dir))).value_or("");
  return TRY(during(fmt::format("{} and {}", trust_file(dir), ca_key_file(dir)), authority_from(stored)));
}

Result<> save_authority(const Path& dir, const Authority& authority) {
  const FileOptions open_to_all{.mode = 0644};
  Certificates both = authority.trusted;
  for (const Certificate& earlier : read_certificates(trust_file(dir)).value_or(Certificates())) {
    if (!contains(both, earlier)) {
      both.push_back(earlier);
    }
  }
  TRY(write_if_changed(trust_file(dir), pem_of(both), open_to_all));
  if (authority.next) {
    TRY(write_if_changed(next_key_file(dir), authority.next->key.pem()));
  }
  if (authority.old) {
    TRY(write_if_changed(old_key_file(dir), authority.old->key.pem()));
  }
  TRY(write_if_changed(ca_key_file(dir), authority.current.key.pem()));
  TRY(write_if_changed(trust_file(dir), pem_of(authority.trusted), open_to_all));
  if (!authority.next) {
    TRY(remove_file(next_key_file(dir)));
  }
  if (!authority.old) {
    TRY(remove_file(old_key_file(dir)));
  }
  return sync_directory(dir);
}

std::string encode_authority(const Authority& authority) {
  const StoredAuthority stored{.format = export_format,
                               .trusted = pem_of(authority.trusted),
                               .key = authority.current.key.pem(),
                               .next_key = authority.next ? authority.next->key.pem() : "",
                               .old_key = authority.old ? authority.old->key.pem() : ""};
  return json_text(stored, 2) + "\n";
}

Result<Authority> decode_authority(std::string_view text) {
  text = trim(without_bom(text));
  if (!text.starts_with('{')) {
    return authority_from({.trusted = std::string(text), .key = std::string(text)});
  }
  // The parser's own message would quote the text, keys included.
  const auto document = parse_json(text);
  const auto stored = convert_json<StoredAuthority>(document.value_or(Json()));
  if (!stored || stored->format == 0) {
    return fail("it is damaged, or not from `etcd-agent certs export`");
  }
  if (stored->format > export_format) {
    return fail("it has format {}, from a later etcd-agent. Upgrade this host first", stored->format);
  }
  return authority_from(*stored);
}

}  // namespace etcd_agent::certs
