# A project as users have them. Configure it with CMAKE_CXX_COMPILER=hipcc.
cmake_minimum_required(VERSION 3.21)
project(sums CXX)
enable_testing()

configure_file(../add.hip add.cpp COPYONLY)
add_executable(add add.cpp)
target_include_directories(add PRIVATE ..)
foreach(count 1 255 1000 4097 65536 100000)
  add_test(NAME add-${count} COMMAND add ${count})
endforeach()
