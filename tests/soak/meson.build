shared_module('shifted-clock', 'shifted_clock.cpp', cpp_args: '-fno-threadsafe-statics', build_by_default: false)
