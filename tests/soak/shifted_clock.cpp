// Preloaded in the campaign's container, to give it a wall clock of its own: the kernel has only one.
// libfaketime will not do, since its semaphores outlive a killed process and break one that changes its user.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <ctime>

namespace {

// Mapped, so that a running process sees a change at once.
const volatile std::int64_t* map_offset() {
  const int file = ::open("/etc/clock-offset", O_RDONLY | O_CLOEXEC);
  void* seconds = ::mmap(nullptr, sizeof(std::int64_t), PROT_READ, MAP_SHARED, file, 0);
  ::close(file);
  return static_cast<std::int64_t*>(seconds);
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static const auto real = reinterpret_cast<decltype(&clock_gettime)>(::dlsym(RTLD_NEXT, "clock_gettime"));
  static const volatile std::int64_t* const offset = map_offset();
  const int result = real(clock, time);
  if (result == 0 && clock == CLOCK_REALTIME) {
    time->tv_sec += *offset;
  }
  return result;
}
