sources = files('soundness_test.cpp')
