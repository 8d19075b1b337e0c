# Builds the example plug-in as a user would, against installed headers: as they are, and as a later version's.
foreach(version current future)
  set(folder ${OUTPUT}/${version})
  execute_process(COMMAND ${CMAKE_COMMAND} --install ${BUILD} --prefix ${folder}/prefix --component headers
                  OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  if(version STREQUAL future)
    set(header ${folder}/prefix/include/ptolab/models/plugin.h)
    file(READ ${header} text)
    string(REGEX REPLACE "kPluginVersion = [0-9]+" "kPluginVersion = 999" text "${text}")
    file(WRITE ${header} "${text}")
  endif()
  execute_process(COMMAND ${CMAKE_COMMAND} -S ${SOURCE} -B ${folder} -G ${GENERATOR}
                          -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_PREFIX_PATH=${folder}/prefix
                  OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${CMAKE_COMMAND} --build ${folder} --clean-first OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
endforeach()
