// Each kind of record has one file in the runtime directory.
#pragma once

#include "etcd_agent/control/runtime.hpp"

namespace etcd_agent::control {

template <class Record>
std::optional<Record> load_record(const Runtime& runtime);

template <class Record>
Result<> save_record(const Runtime& runtime, const Record& record);

Result<> remove_operation_record(const Runtime& runtime);

}  // namespace etcd_agent::control
