// The etcd-agent program: the daemon and the operator's commands.
#pragma once

namespace etcd_agent::cli {

int main(int argc, char** argv);

}  // namespace etcd_agent::cli
