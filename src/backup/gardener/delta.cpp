#include "delta.hpp"

#include <openssl/evp.h>

#include <deque>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/text.hpp"

namespace etcd_agent::backup::gardener {
namespace {

std::optional<std::string> from_base64(std::string_view text) {
  if (text.size() % 4 != 0 || text.size() > INT_MAX) return std::nullopt;
  std::string bytes(text.size() / 4 * 3, '\0');
  const int size =
      ::EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                        reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  if (size != std::ssize(bytes)) return std::nullopt;
  bytes.resize(bytes.size() - (text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0));
  return bytes;
}

// Follows [{"etcdEvent": {"type": 1, "kv": {...}}, "time": "..."}, ...] and skips all else.
class DeltaParser : public Json::json_sax_t {
 public:
  explicit DeltaParser(const ChangeVisitor& visit) : visit_(visit) {}

  Result<> parse(std::string_view text) {
    if (Json::sax_parse(text, this)) hand_over();
    return outcome_;
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override {
    return !in_kv() || refuse("a number is not a 64-bit integer");
  }
  bool number_unsigned(std::uint64_t value) override {
    return number_integer(static_cast<std::int64_t>(value));
  }

  bool number_integer(std::int64_t value) override {
    if (in_event() && path_.back() == "type") event_.deleted = value == 1;
    if (!in_kv()) return true;
    if (path_.back() == "create_revision") event_.item.create_revision = value;
    if (path_.back() == "mod_revision") event_.item.mod_revision = value;
    if (path_.back() == "version") event_.item.version = value;
    if (path_.back() == "lease") event_.item.lease = value;
    return true;
  }

  bool string(std::string& text) override {
    if (path_.size() == element_depth && path_.back() == "time") {
      const auto time = event_time(text);
      if (!time) return refuse("an event's time is not RFC 3339");
      time_ = *time;
    } else if (in_kv() && (path_.back() == "key" || path_.back() == "value")) {
      auto bytes = from_base64(text);
      if (!bytes) return refuse("a key or value is not base64");
      (path_.back() == "key" ? key_ : value_) = std::move(*bytes);
    }
    return true;
  }

  bool key(std::string& name) override {
    path_.back() = name;
    return true;
  }
  bool start_array(std::size_t /*size*/) override { return descend(); }
  bool start_object(std::size_t /*size*/) override {
    return path_.empty() ? refuse("it is not a list of events") : descend();
  }
  bool end_array() override {
    path_.pop_back();
    return true;
  }
  bool end_object() override {
    path_.pop_back();
    return path_.size() != element_depth - 1 || end_element();
  }

  // The library's message would quote the data.
  bool parse_error(std::size_t at, const std::string& /*token*/, const Json::exception& /*error*/) override {
    return refuse(fmt::format("its JSON is malformed at byte {}", at));
  }

 private:
  static constexpr std::size_t element_depth = 2;
  static constexpr std::size_t max_depth = 16;

  bool in_event() const { return path_.size() == element_depth + 1 && path_[1] == "etcdEvent"; }
  bool in_kv() const {
    return path_.size() == element_depth + 2 && path_[1] == "etcdEvent" && path_[2] == "kv";
  }

  // Parsing is slow, and neighbouring events differ only in the fraction of a second.
  Result<Time> event_time(std::string text) {
    Duration fraction{};
    if (const auto point = text.find('.'); point != std::string::npos) {
      const auto digits = text.substr(point + 1, text.find_first_not_of("0123456789", point + 1) - point - 1);
      fraction = Duration(parse_integer((digits + "000").substr(0, 3)).value_or(0));
      text.erase(point, digits.size() + 1);
    }
    if (text != second_text_) {
      second_ = TRY(parse_time(text, {}));
      second_text_ = std::move(text);
    }
    return second_ + fraction;
  }

  bool descend() {
    path_.emplace_back();
    return path_.size() <= max_depth || refuse("its JSON is nested too deeply");
  }

  bool refuse(std::string_view problem) {
    outcome_ = fail("{}", problem);
    return false;
  }

  bool end_element() {
    if (key_.empty() || event_.item.mod_revision <= 0) return refuse("an event has no key or revision");
    if (event_.item.mod_revision < change_.revision) return refuse("its revisions are out of order");
    if (event_.item.mod_revision > change_.revision) {
      if (!hand_over()) return false;
      change_ = {.revision = event_.item.mod_revision, .time = time_};
    }
    event_.item.key = bytes_.emplace_back(std::exchange(key_, {}));
    event_.item.value = bytes_.emplace_back(std::exchange(value_, {}));
    events_.push_back(std::exchange(event_, {}));
    return true;
  }

  bool hand_over() {
    if (events_.empty()) return true;
    change_.events = events_;
    const auto more = visit_(change_);
    if (!more) outcome_ = std::unexpected(more.error());
    events_.clear();
    bytes_.clear();
    return more.value_or(false);
  }

  const ChangeVisitor& visit_;
  Result<> outcome_;
  std::vector<std::string> path_;  // the current key at each level

  Event event_;
  std::string key_;
  std::string value_;
  Time time_;
  std::string second_text_;
  Time second_;

  Change change_;
  std::vector<Event> events_;
  std::deque<std::string> bytes_;  // what the events point into
};

}  // namespace

Result<> parse_delta(std::string_view json, const ChangeVisitor& visit) {
  return DeltaParser(visit).parse(json);
}

}  // namespace etcd_agent::backup::gardener
