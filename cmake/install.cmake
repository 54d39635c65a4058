include(CMakePackageConfigHelpers)

# An installation can be moved: the command finds the library, and the library its models, by relative paths.
file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(ddim ddim_library PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set_property(TARGET ddim APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${library_from_command}")

install(TARGETS ddim)
install(TARGETS ddim_library EXPORT ddim-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ddim TYPE INCLUDE)
install(DIRECTORY models DESTINATION ${CMAKE_INSTALL_LIBDIR}/ddim)
install(DIRECTORY scripts/exporting DESTINATION ${CMAKE_INSTALL_DATADIR}/ddim PATTERN __pycache__ EXCLUDE)
install(FILES scripts/export.py DESTINATION ${CMAKE_INSTALL_DATADIR}/ddim)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ddim)
write_basic_package_version_file(ddim-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT ddim-targets NAMESPACE ddim:: DESTINATION ${package_folder})
install(FILES cmake/ddim-config.cmake ${PROJECT_BINARY_DIR}/ddim-config-version.cmake DESTINATION ${package_folder})
