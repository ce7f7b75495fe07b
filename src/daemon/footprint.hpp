#pragma once

namespace etcd_agent::daemon {

// Gives back the free heap, and unmaps the code that has run so far. Most of that ran once, to set up
// libraries; what is still in use comes back from the page cache with a minor fault.
void shed_start_up_memory();

}  // namespace etcd_agent::daemon
