#include "etcd_agent/base/json.hpp"

#include <stdexcept>

namespace etcd_agent {

void to_json(Json& out, const Version& version) { out = version.text(); }

void from_json(const Json& in, Version& version) {
  const auto parsed = parse_version(in.get<std::string>());
  if (!parsed) {
    throw std::invalid_argument(parsed.error().message);
  }
  version = *parsed;
}

Result<Json> parse_json(std::string_view text) {
  static constexpr int deepest = 64;
  try {
    return Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
      if (depth > deepest) {
        throw std::length_error(fmt::format("nested deeper than {} levels", deepest));
      }
      return true;
    });
  } catch (const Json::parse_error& error) {
    // The library's own text quotes the input, which may be secret.
    return fail("not valid JSON at byte {}", error.byte);
  } catch (const std::exception& error) {
    return fail("{}", error.what());
  }
}

std::string json_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::unexpected<Error> damaged_document(const Path& path, std::string_view problem) {
  return std::unexpected(Error{fmt::format("{} is damaged: {}", path, problem), EBADMSG});
}

Result<std::optional<Json>> read_document(const Path& path, int format) {
  const auto text = TRY(read_if_present(path));
  if (!text) {
    return std::nullopt;
  }
  auto parsed = parse_json(*text);
  if (!parsed) {
    return damaged_document(path, parsed.error().message);
  }
  Json& document = *parsed;
  if (!document.contains("format") || !document["format"].is_number_integer()) {
    return damaged_document(path, "it has no format number");
  }
  if (const int stored = document["format"]; stored > format) {
    return fail("{} has format {}, from a later etcd-agent. Upgrade etcd-agent on this host", path, stored);
  }
  return std::optional<Json>(std::in_place, std::move(document));
}

Result<> save_document(const Path& path, int format, Json document, const FileOptions& options) {
  document["format"] = format;
  return write_atomically(path, json_text(document, 2) + "\n", options);
}

}  // namespace etcd_agent
