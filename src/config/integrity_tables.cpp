#include "tables.hpp"

namespace etcd_agent::config {

void read_integrity(Reader& in, Config& config) {
  in.read("verify.interval", config.verify.interval);
  in.read("verify.drill_interval", config.verify.drill_interval);
  in.read("repair.allow_loss", config.repair.allow_loss);
}

}  // namespace etcd_agent::config
