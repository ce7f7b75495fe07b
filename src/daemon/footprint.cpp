#include "footprint.hpp"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <span>

namespace etcd_agent::daemon {
namespace {

// Only whole pages of segments that were never writable, which the file can always supply again.
int unmap_read_only_pages(dl_phdr_info* object, std::size_t /*size*/, void* /*unused*/) {
  const auto page = static_cast<ElfW(Addr)>(::getpagesize());
  for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const ElfW(Addr) start = object->dlpi_addr + segment.p_vaddr;
    const ElfW(Addr) first = (start + page - 1) / page * page;
    const ElfW(Addr) last = (start + segment.p_filesz) / page * page;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) == 0 && first < last) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      ::madvise(reinterpret_cast<void*>(first), last - first, MADV_DONTNEED);
    }
  }
  return 0;
}

}  // namespace

void shed_start_up_memory() {
  ::malloc_trim(0);
  ::dl_iterate_phdr(unmap_read_only_pages, nullptr);
}

}  // namespace etcd_agent::daemon
