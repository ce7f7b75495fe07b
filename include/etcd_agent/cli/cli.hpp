#pragma once

namespace etcd_agent::cli {

int main(int argc, char** argv);

}  // namespace etcd_agent::cli
