// Reading protobuf messages that may be malformed.
#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string_view>

namespace etcd_agent {

// etcd's messages hold only numbers and byte strings; the one that a field is not stays empty.
struct Field {
  std::uint32_t tag = 0;
  std::uint64_t number = 0;
  std::string_view bytes;

  [[nodiscard]] std::int64_t integer() const { return static_cast<std::int64_t>(number); }
};

// A field of any other wire type may be a later etcd's in an answer, but on disk it is damage.
enum class OtherFields : std::uint8_t { skip, refuse };

// False if the message is malformed.
template <class Visit>
bool for_each_field(std::string_view message, const Visit& visit, OtherFields others = OtherFields::skip) {
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    while (reader.next()) {
      Field field{.tag = reader.tag()};
      if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        field.number = reader.get_uint64();
      } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        const auto view = reader.get_view();
        field.bytes = {view.data(), view.size()};
      } else if (others == OtherFields::skip) {
        reader.skip();
      } else {
        return false;
      }
      visit(field);
    }
    return true;
  } catch (const protozero::exception&) {
    return false;
  }
}

template <class Visit>
[[nodiscard]] bool for_each_stored_field(std::string_view message, const Visit& visit) {
  return for_each_field(message, visit, OtherFields::refuse);
}

}  // namespace etcd_agent
