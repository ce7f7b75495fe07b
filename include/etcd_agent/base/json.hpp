// JSON for stored documents and reports. Costly to compile: headers include json_fwd.hpp instead.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/json_fwd.hpp"
#include "etcd_agent/base/time.hpp"
#include "etcd_agent/base/version.hpp"

// Converts a struct's named fields. A field that a document lacks keeps its default, so fields can be added.
#define JSON_FIELDS(Type, ...) NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Type, __VA_ARGS__)

namespace nlohmann {

template <class T>
struct adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional<T>(in.get<T>());
  }
};

// Durations and times are whole milliseconds.
template <>
struct adl_serializer<etcd_agent::Duration> {
  static void to_json(json& out, etcd_agent::Duration value) { out = value.count(); }
  static void from_json(const json& in, etcd_agent::Duration& value) {
    value = etcd_agent::Duration(in.get<std::int64_t>());
  }
};

template <class Clock>
struct adl_serializer<std::chrono::time_point<Clock, etcd_agent::Duration>> {
  using Point = std::chrono::time_point<Clock, etcd_agent::Duration>;
  static void to_json(json& out, Point value) { out = value.time_since_epoch(); }
  static void from_json(const json& in, Point& value) { value = Point(in.get<etcd_agent::Duration>()); }
};

}  // namespace nlohmann

namespace etcd_agent {

void to_json(Json& out, const Version& version);
void from_json(const Json& in, Version& version);

// Refuses nesting deeper than 64.
Result<Json> parse_json(std::string_view text);
// Bytes that are not UTF-8 are replaced, where Json::dump would throw.
[[nodiscard]] std::string json_text(const Json& value, int indent = -1);

template <class T>
Result<T> convert_json(const Json& value) {
  try {
    return value.get<T>();
  } catch (const std::exception& error) {
    return fail("{}", error.what());
  }
}

// A stored document is an object with a "format" number. One from a later release is refused, not misread.
Result<std::optional<Json>> read_document(const Path& path, int format);
Result<> save_document(const Path& path, int format, Json document, const FileOptions& options = {});

// Its number is EBADMSG.
[[nodiscard]] std::unexpected<Error> damaged_document(const Path& path, std::string_view problem);

// Empty if the file is missing.
template <class T>
Result<std::optional<T>> load_document(const Path& path, int format) {
  const auto document = TRY(read_document(path, format));
  if (!document) {
    return std::nullopt;
  }
  auto converted = convert_json<T>(*document);
  if (!converted) {
    return damaged_document(path, converted.error().message);
  }
  return *std::move(converted);
}

// Adds the next step to the error of a damaged document.
template <class T>
Result<T> if_damaged(std::string_view advice, Result<T> loaded) {
  if (!loaded && loaded.error().number == EBADMSG) {
    loaded.error().message += fmt::format(". {}", advice);
  }
  return loaded;
}

}  // namespace etcd_agent
