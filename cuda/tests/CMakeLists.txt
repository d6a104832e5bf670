set(PIXVEIL_VECTORS "" CACHE PATH "A folder of known-answer vectors in JSON, to test against")

# Shared, so that Python's tests can reach the copy that the extension module uses.
add_library(pixveil_mock_runtime SHARED mock_runtime.cpp mock_kernels.cpp)
target_link_libraries(pixveil_mock_runtime PRIVATE Threads::Threads)
pixveil_cuda_settings(pixveil_mock_runtime)
set_target_properties(pixveil_mock_runtime PROPERTIES CXX_VISIBILITY_PRESET default)
set_source_files_properties(mock_kernels.cpp PROPERTIES COMPILE_OPTIONS -O1)

add_library(test_results OBJECT test_results.cpp)
add_executable(test_runtime test_runtime.cpp)
foreach(target test_results test_runtime)
  pixveil_cuda_settings(${target})
  target_include_directories(${target} PRIVATE ${native}/tests)
  target_compile_options(${target} PRIVATE -O1)
  target_link_libraries(${target} PUBLIC pixveil_cuda_host)
endforeach()
target_link_libraries(test_runtime PRIVATE pixveil_mock_runtime)

# The same checks run against the mock and against the real runtime.
add_executable(test_on_host)
target_link_libraries(test_on_host PRIVATE test_results pixveil_mock_runtime)
add_executable(test_on_gpu)
target_link_libraries(test_on_gpu PRIVATE test_results pixveil::cuda)

add_test(NAME host_results COMMAND test_on_host ${PIXVEIL_VECTORS})
add_test(NAME host_runtime COMMAND test_runtime)
add_test(NAME gpu_results COMMAND test_on_gpu --large ${PIXVEIL_VECTORS})
set_tests_properties(gpu_results PROPERTIES SKIP_RETURN_CODE 77)
