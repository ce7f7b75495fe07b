#include "chains.hpp"

#include <future>
#include <thread>

#include "etcd_agent/backup/repository.hpp"

namespace etcd_agent::doctor {

std::vector<backup::Chain> chains_if_at_hand(const Path& repository) {
  std::packaged_task<Result<std::vector<backup::Chain>>()> list(
      [repository] { return backup::Repository(repository).chains(); });
  auto listed = list.get_future();
  std::thread lister(std::move(list));
  if (listed.wait_for(3s) != std::future_status::ready) {
    lister.detach();
    return {};
  }
  lister.join();
  return listed.get().value_or(std::vector<backup::Chain>());
}

}  // namespace etcd_agent::doctor
