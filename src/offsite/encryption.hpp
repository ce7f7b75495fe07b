// Telling encrypted objects from plain ones, and a wrong passphrase from a damaged object.
#pragma once

#include "remote.hpp"

namespace etcd_agent::offsite {

// Each host stores this small object, so that trying a passphrase costs little.
inline constexpr std::string_view passphrase_check_name = "passphrase-check";

// What a listing has of repositories: at its top, or one host's prefix down.
struct Contents {
  Files plain;
  Files encrypted;  // under the names and sizes that they have once decrypted
};

[[nodiscard]] Contents contents_of(const Files& listing);
[[nodiscard]] backup::StoredFile as_encrypted(const backup::StoredFile& file);

// Brings files, named as in Contents, to `directory`. One that does not decrypt is left out.
Result<> fetch(Remote& remote, const Files& files, bool encrypted, const Path& directory);

// Fails if the remote has encrypted objects and no passphrase, or one that opens none of those tried.
Result<> check_passphrase(Remote& remote, const Contents& contents, const config::Site& site);
// Fails also if it has plain objects and a passphrase.
Result<> check_encryption(Remote& remote, const Contents& contents, const config::Site& site);

}  // namespace etcd_agent::offsite
