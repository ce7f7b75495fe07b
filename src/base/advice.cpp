#include "etcd_agent/base/advice.hpp"

namespace etcd_agent {
namespace {

std::string_view advice_for(int number) {
  switch (number) {
    case ENOSPC:
    case EDQUOT:
      return "Free some space on that disk, and try again";
    case EIO:
    case EROFS:
    case EUCLEAN:
      return "Look for errors in the kernel's log, and mount the volume again";
    case ECOMM:
      return "Try again once `etcd-agent status` says that etcd is running";
    default:
      return "";
  }
}

}  // namespace

std::string with_advice(const Error& error) {
  const std::string_view advice = advice_for(error.number);
  const bool has_its_own = error.message.contains(". ");
  return advice.empty() || has_its_own ? error.message : fmt::format("{}. {}", error.message, advice);
}

}  // namespace etcd_agent
