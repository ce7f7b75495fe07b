sources = files('bolt_test.cpp', 'wal_test.cpp')
