#include "etcd_agent/cli/cli.hpp"

int main(int argc, char** argv) { return etcd_agent::cli::main(argc, argv); }
