// The two streaming calls: snapshot and watch.
#include <fmt/format.h>

#include <protozero/pbf_writer.hpp>
#include <thread>

#include "channel.hpp"
#include "etcd_agent/base/protobuf.hpp"
#include "etcd_agent/client/etcd.hpp"

namespace etcd_agent::client {
namespace {

Reply<> stream_snapshot(Channel& channel, const std::function<Result<void>(std::string_view)>& sink,
                        Timeout timeout) {
  constexpr std::uint32_t blob_tag = 3;
  Transfer transfer(channel.cancellation());
  TRY(channel.open(transfer, {"Maintenance/Snapshot", ""}));
  while (!transfer.finished()) {
    TRY(transfer.check_cancellation());
    if (!TRY(transfer.receive(now() + timeout))) return transfer.silence();
    while (const auto length = frame_length(transfer.unread())) {
      if (transfer.unread().size() < frame_prefix_bytes + *length) break;
      std::string_view blob;
      const bool parsed =
          for_each_field(transfer.unread().substr(frame_prefix_bytes, *length), [&](const Field& field) {
            if (field.tag == blob_tag) blob = field.bytes;
          });
      if (!parsed) return malformed_answer();
      if (auto taken = sink(blob); !taken) return failure(Failure::server, taken.error().message);
      transfer.consume(frame_prefix_bytes + *length);
    }
  }
  TRY(outcome(transfer));
  if (!transfer.unread().empty()) return malformed_answer();
  return {};
}

// The size of the field that `bytes` starts with, if enough of it is there to tell.
std::optional<std::size_t> leading_field_size(std::string_view bytes) {
  const char* at = bytes.data();
  const char* end = at + bytes.size();
  try {
    const bool delimited = (protozero::decode_varint(&at, end) & 7U) == 2;
    const auto value = protozero::decode_varint(&at, end);
    return static_cast<std::size_t>(at - bytes.data()) + (delimited ? static_cast<std::uint32_t>(value) : 0);
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

}  // namespace

// A catching-up watch sends a thousand revisions in one response, so responses are read field by field.
// etcd's own fragmenting would do too, but costs it time quadratic in the number of events.
struct Watch::State {
  explicit State(const Cancellation* cancellation) : transfer(cancellation) {}

  // Nothing: more bytes are needed.
  Reply<std::optional<Item>> parse() {
    while (true) {
      if (!left) {
        left = frame_length(transfer.unread());
        if (!left) return std::nullopt;
        transfer.consume(frame_prefix_bytes);
      }
      if (*left == 0) return end_response();
      const auto bytes = transfer.unread().substr(0, *left);
      const auto size = leading_field_size(bytes);
      if (!size || *size > bytes.size()) {
        if (bytes.size() == *left) return malformed_answer();
        return std::nullopt;
      }
      Field field;
      if (!for_each_field(bytes.substr(0, *size), [&](const Field& found) { field = found; })) {
        return malformed_answer();
      }
      transfer.consume(*size);
      *left -= *size;
      if (field.tag == 11) return Item{Item::Kind::event, field.bytes};
      note(field);
    }
  }

  void note(const Field& field) {
    if (field.tag == 1 && created_at == 0) {
      for_each_field(field.bytes, [&](const Field& inner) {
        if (inner.tag == 3) created_at = inner.integer();
      });
    }
    if (field.tag == 4) ended = field.number != 0;
    if (field.tag == 5) compacted_at = field.integer();
    if (field.tag == 6) reason = field.bytes;
  }

  Reply<std::optional<Item>> end_response() {
    if (compacted_at != 0) {
      return failure(Failure::compacted,
                     fmt::format("etcd has compacted its history up to revision {}", compacted_at));
    }
    if (ended) return std::unexpected(server_error(0, reason.empty() ? "the watch was cancelled" : reason));
    left.reset();
    return Item{Item::Kind::boundary};
  }

  Transfer transfer;
  std::optional<std::size_t> left;  // of the current response
  std::int64_t created_at = 0;
  std::int64_t compacted_at = 0;
  bool ended = false;
  std::string reason;
};

Watch::Watch(std::unique_ptr<State> state) : state_(std::move(state)) {}
Watch::Watch(Watch&&) noexcept = default;
Watch& Watch::operator=(Watch&&) noexcept = default;
Watch::~Watch() = default;

std::int64_t Watch::created_at() const { return state_->created_at; }

Reply<Watch::Item> Watch::next(Timeout wait, Timeout linger) {
  auto& transfer = state_->transfer;
  std::optional<Instant> deadline;
  while (true) {
    if (const auto item = TRY(state_->parse())) return *item;
    if (transfer.finished()) {
      TRY(outcome(transfer));
      return failure(Failure::unreachable, "etcd ended the watch");
    }
    if (!deadline) {
      deadline = now() + wait;
      if (!state_->left && transfer.unread().empty()) std::this_thread::sleep_for(std::min(linger, wait));
    }
    if (!TRY(transfer.receive(*deadline))) {
      transfer.shrink();
      return Item{};
    }
  }
}

Reply<> Etcd::snapshot(const std::function<Result<void>(std::string_view)>& sink, Timeout timeout) {
  // etcd checks credentials before it sends the first byte, so the sink sees one attempt only.
  return channel_->with_login(now() + timeout, [&] { return stream_snapshot(*channel_, sink, timeout); });
}

Reply<Watch> Etcd::watch(std::int64_t from_revision, Timeout timeout) {
  std::string request;
  {
    protozero::pbf_writer writer(request);
    protozero::pbf_writer create(writer, 1);
    const auto everything = RangeRequest::everything();
    create.add_bytes(1, everything.key);
    create.add_bytes(2, everything.end);
    create.add_int64(3, from_revision);
  }
  return channel_->with_login(now() + timeout, [&]() -> Reply<Watch> {
    auto state = std::make_unique<Watch::State>(channel_->cancellation());
    auto& transfer = state->transfer;
    TRY(channel_->open(transfer, {"Watch/Watch", request}));
    Watch watch(std::move(state));
    const auto first = TRY(watch.next(timeout));
    if (first.kind == Watch::Item::Kind::idle) return transfer.silence();
    if (first.kind == Watch::Item::Kind::event) return malformed_answer();
    return watch;
  });
}

}  // namespace etcd_agent::client
