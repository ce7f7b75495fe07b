sources = files('bolt_test.cpp', 'labels_test.cpp', 'wal_test.cpp')
