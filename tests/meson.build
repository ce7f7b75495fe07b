gtest = dependency('gtest', main: true, required: get_option('tests'))
gmock = dependency('gmock', required: get_option('tests'))
if gtest.found() and gmock.found()
  subdir('unit')
endif
subdir('fuzz')
subdir('soak')
