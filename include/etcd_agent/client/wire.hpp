// Reading protobuf messages that may be malformed.
#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string_view>

namespace etcd_agent::client {

// A field of an unexpected wire type reads as zero or empty.
struct Field {
  std::uint32_t tag = 0;
  std::uint64_t number = 0;
  std::string_view bytes;

  [[nodiscard]] std::int64_t integer() const { return static_cast<std::int64_t>(number); }
};

// False if the message is malformed.
template <class Visit>
bool for_each_field(std::string_view message, Visit&& visit) {
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    while (reader.next()) {
      Field field{.tag = reader.tag()};
      if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        field.number = reader.get_uint64();
      } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        const auto view = reader.get_view();
        field.bytes = {view.data(), view.size()};
      } else {
        reader.skip();
      }
      visit(field);
    }
    return true;
  } catch (const protozero::exception&) {
    return false;
  }
}

}  // namespace etcd_agent::client
