# cmake -S . -B build -DWAI=/path/to/wai && cmake --build build && build/robot
cmake_minimum_required(VERSION 3.18)
project(robot C CXX)

find_program(WAI wai REQUIRED)

add_custom_command(
  OUTPUT brake.c brake.h
  COMMAND ${WAI} build ${CMAKE_CURRENT_SOURCE_DIR}/brake.wai --emit c -o ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS brake.wai
  VERBATIM)

add_executable(robot main.cpp brake.c brake.h)
target_include_directories(robot PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_features(robot PRIVATE c_std_99 cxx_std_11)
target_link_libraries(robot PRIVATE m)
