// `check` and `flags`: what a start would make of a configuration.
#pragma once

#include "etcd_agent/datadir/binary.hpp"

namespace etcd_agent::operations {

struct Checked {
  datadir::Binary binary;
  Strings warnings;
};

// What loading cannot tell: whether this host's etcd takes the flags. Never touches the volume.
Result<Checked> check_configuration(const config::Config& config);

// The flags of the next start. Where the volume is not there, the data is taken to be where it last was.
Result<Strings> next_flags(const config::Config& config);

}  // namespace etcd_agent::operations
