# Makes page_sources.h, which has each page of src/outputs/pages as one string with its style and scripts inside.

file(GLOB page_files CONFIGURE_DEPENDS src/outputs/pages/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})

set(page_strings "")
foreach(page explain report)
  file(READ src/outputs/pages/${page}.html html)
  file(READ src/outputs/pages/page.css style)
  string(REPLACE "<link rel=\"stylesheet\" href=\"page.css\">" "<style>\n${style}</style>" html "${html}")
  foreach(name widgets ${page})
    file(READ src/outputs/pages/${name}.js script)
    string(REPLACE "<script src=\"${name}.js\">" "<script>\n${script}" html "${html}")
  endforeach()
  string(APPEND page_strings "constexpr const char* ${page} = R\"page(${html})page\";\n")
endforeach()
file(CONFIGURE OUTPUT generated/page_sources.h @ONLY
     CONTENT "#pragma once\nnamespace ddim::page_sources {\n@page_strings@}\n")
